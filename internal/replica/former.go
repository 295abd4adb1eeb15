package replica

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target"
)

// former is what a table's earlier folders still have, which a purge of its own doesn't reach.
type former struct {
	folders []string
	// stale are the places that only its old files are in, and taken those that another table has now.
	stale, taken []string
}

// findFormer looks into each folder that the source of a target has fed, whatever its output_format was.
func (r *Replica) findFormer(ctx context.Context, own change.Head) (f former, err error) {
	key := r.notes.Get().FedBy(own).Key()
	record, err := r.opts.Registry.Get(ctx, key)
	if err != nil {
		return f, err
	}
	if r.inputs().source == nil { // it may live on under another name
		record.Folder = ""
	}
	f.folders = record.Former(r.settings.Folder)
	listing := r.inputs().listing
	for _, name := range f.folders {
		other, files := r.inFolder(name), 0
		if err := other.store.List(ctx, "", func(storage.Object) error { files++; return nil }); err != nil {
			return f, err
		} else if files == 0 {
			continue
		}
		t, _, err := other.openApart(ctx, false)
		if errors.Is(err, target.ErrUnsupported) {
			f.taken = append(f.taken, other.store.URI(""))
			continue
		} else if err != nil {
			return f, err
		}
		head := t.Head()
		t.Close()
		switch {
		case head.Origin.Epoch.TableID == own.Origin.Epoch.TableID: // on a disk that ignores letter case, two names may be one folder
		case listing != nil && listing.Folders[name]:
			f.taken = append(f.taken, other.store.URI(""))
		case head.Version < 0 || other.notes.Get().FedBy(head).Key() == key:
			f.stale = append(f.stale, other.store.URI(""))
		default:
			f.taken = append(f.taken, other.store.URI(""))
		}
	}
	return f, nil
}

// obstacle leaves it to a person to delete a stale folder, since readers may use it, and it may have a history that no other has.
func (f former) obstacle() error {
	if len(f.stale) == 0 {
		return nil
	}
	return fmt.Errorf("its earlier rows are also in %s, where it was written before. Move any readers from there, and delete that first", strings.Join(f.stale, " and "))
}

func (f former) outOfReach() (sentences []string) {
	for _, place := range f.taken {
		sentences = append(sentences, fmt.Sprintf("%s, which the table had before and another has now. Do the same for that table.", place))
	}
	return sentences
}

// purgeFormer erases what the index cache and the queue have of the table under its earlier folders and names.
func (r *Replica) purgeFormer(ctx context.Context, f former) error {
	for _, folder := range f.folders {
		name, err := r.opts.Registry.NameIn(ctx, folder)
		if err == nil && name != (change.Table{}) {
			err = r.opts.Queue.Topic(name).Purge(ctx) // a table that has the name now reads its changes again
		}
		if err = errors.Join(err, r.inFolder(folder).ForgetIndexes()); err != nil {
			return err
		}
	}
	return nil
}
