package keyed

import (
	"context"
	"fmt"
	"io"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/storage"
)

// copyBytes is how much of a file one request reads.
const copyBytes = 4 << 20

// CopyTo copies the newest version's files, as they are, into a folder that has no table. It
// returns the commit that makes them one, and that table's id. Files that are there already are kept.
func (t *Table) CopyTo(ctx context.Context, folder storage.Store, copied func(rows int)) (*change.Commit, string, error) {
	if !t.ours() {
		return nil, "", errAltered
	}
	for _, f := range t.oldestFirst() {
		name, err := f.add.Name()
		if err == nil {
			err = copyFile(ctx, t.store, folder, name, copied)
		}
		if vector := f.add.DeletionVector; err == nil && vector != nil {
			if name, err = vector.FileName(t.store); err == nil && name != "" {
				err = copyFile(ctx, t.store, folder, name, copied)
			}
		}
		if err != nil {
			return nil, "", fmt.Errorf("copy %s: %w", t.store.URI(name), err)
		}
		copied(int(f.liveRows()))
	}
	head := t.Head()
	entry, err := t.snapshot.EncodeCopy(delta.Commit{
		Operation: "WRITE", Info: describe(change.Reshape, head), Metrics: map[string]int64{"numRowsAdded": head.Rows, "numRowsRemoved": 0},
	})
	if err != nil {
		return nil, "", err
	}
	return &change.Commit{Name: entry.Name, Body: entry.Data, Counts: change.Counts{Added: head.Rows}}, entry.Metadata.ID, nil
}

func copyFile(ctx context.Context, from, to storage.Store, name string, copied func(rows int)) error {
	if _, err := to.Stat(ctx, name); err == nil {
		return nil
	}
	object, err := from.Stat(ctx, name)
	if err != nil {
		return err
	}
	in, err := from.Open(ctx, name, object.Size)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := to.Upload(ctx, name)
	if err != nil {
		return err
	}
	defer out.Abort()
	buffer := make([]byte, min(object.Size, copyBytes))
	for at := int64(0); at < object.Size; at += copyBytes {
		part := buffer[:min(object.Size-at, copyBytes)]
		if _, err := io.ReadFull(io.NewSectionReader(in, at, int64(len(part))), part); err != nil {
			return err
		}
		if _, err := out.Write(part); err != nil {
			return err
		}
		copied(0)
	}
	return out.Finish()
}
