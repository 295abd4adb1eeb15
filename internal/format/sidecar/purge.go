package sidecar

import (
	"context"

	"github.com/lakefeed/lakefeed/internal/storage"
)

// PurgeLoad deletes the row values that any unfinished load has left: the bounds of its ranges, and its files' statistics.
func (n *NotesFile) PurgeLoad(ctx context.Context) error {
	if err := n.Edit(ctx, func(all *Notes) { all.Load = nil }); err != nil {
		return err
	}
	return n.store.List(ctx, rangesFolder, func(o storage.Object) error { return n.store.Delete(ctx, o.Name) })
}
