package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// deleteAtOnce is how many deletes overlap.
const deleteAtOnce = 16

// Swept says what a sweep has deleted.
type Swept struct {
	Files int
	Bytes int64
	// InUse names the objects that it passed over, since another program had them open.
	InUse []string
}

// Delete goes through the objects in order, a few at a time. It spares those
// that keep, which may be nil, claims just before their turn.
func (w *Swept) Delete(ctx context.Context, store Store, objects []Object, keep func(name string) bool) error {
	for batch := range slices.Chunk(objects, deleteAtOnce) {
		batch = slices.DeleteFunc(slices.Clone(batch), func(o Object) bool { return keep != nil && keep(o.Name) })
		results := make([]error, len(batch))
		var deletes sync.WaitGroup
		for i, o := range batch {
			deletes.Go(func() { results[i] = store.Delete(ctx, o.Name) })
		}
		deletes.Wait()
		var failure error
		for i, o := range batch {
			switch err := results[i]; {
			case err == nil:
				w.Files, w.Bytes = w.Files+1, w.Bytes+o.Size
			case errors.Is(err, ErrInUse):
				w.InUse = append(w.InUse, o.Name)
			default:
				failure = fmt.Errorf("delete %s: %w", o.Name, err)
			}
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

// WarnOfUse logs the objects that were passed over, if any.
func (w Swept) WarnOfUse(log zerolog.Logger) {
	if len(w.InUse) > 0 {
		log.Warn().Int("files", len(w.InUse)).Str("first", w.InUse[0]).
			Msg("expired files are left for the next sweep: another program has them open, or this account may not delete them")
	}
}

// DeleteUnlessInUse deletes an object that does no harm if it stays.
func DeleteUnlessInUse(ctx context.Context, store Store, name string) error {
	if err := store.Delete(ctx, name); !errors.Is(err, ErrInUse) {
		return err
	}
	return nil
}
