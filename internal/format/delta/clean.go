package delta

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lakefeed/lakefeed/internal/storage"
)

// keptCheckpoints is about how many old checkpoints span the log's retention.
const keptCheckpoints = 28

// CleanLog deletes what lies before the newest checkpoint that is older than the
// log's retention, and thins out the checkpoints after it. It lists the whole log.
func (s *Snapshot) CleanLog(ctx context.Context, r Retention) (storage.Swept, error) {
	var swept storage.Swept
	if s.version < 0 {
		return swept, nil
	}
	if _, err := s.beginUpkeep(ctx); err != nil {
		return swept, err
	}
	l, err := listAll(ctx, s.store)
	if err != nil {
		return swept, err
	}
	checkpoints := l.checkpoints(s.version)
	start, err := s.newStart(ctx, checkpoints, l.oldest, r.Now.Add(-r.Log))
	if err != nil {
		return swept, err
	}
	var doomed []storage.Object
	if start > l.oldest {
		err := listLog(ctx, s.store, "", func(f logFile) {
			if f.version < start {
				doomed = append(doomed, f.Object)
			}
		})
		if err != nil {
			return swept, err
		}
	}
	slices.SortFunc(doomed, func(a, b storage.Object) int { return strings.Compare(a.Name, b.Name) })
	// The entries after one that is in use stay too: a writer takes an entry without a successor for the newest.
	isEntry := func(name string) bool { return strings.HasSuffix(name, ".json") }
	err = swept.Delete(ctx, s.store, doomed, func(name string) bool { return isEntry(name) && slices.ContainsFunc(swept.InUse, isEntry) })
	if err != nil {
		return swept, err
	}
	checkpoints = slices.DeleteFunc(checkpoints, func(c Checkpoint) bool { return c.Version < start })
	err = swept.Delete(ctx, s.store, surplus(checkpoints, r), nil)
	return swept, err
}

// newStart returns the version that the log may start from. Its checkpoint will
// be the only record of what came before, so it is read through first.
func (s *Snapshot) newStart(ctx context.Context, checkpoints []Checkpoint, oldest int64, cutoff time.Time) (int64, error) {
	own, hasOwn := s.Txn(ownTxn)
	for _, c := range checkpoints {
		// SinceOwn needs every commit after our last.
		if c.Version <= oldest || c.files[0].Modified.After(cutoff) || hasOwn && c.Version > own+1 {
			continue
		}
		if err := c.verify(ctx, s.store); !unreadable(err) {
			return c.Version, err
		}
	}
	return oldest, nil
}

func (c Checkpoint) verify(ctx context.Context, store storage.Store) error {
	if _, err := loadCheckpoint(ctx, store, c); err != nil {
		return err
	}
	return c.read(ctx, store, func(groups []rowGroup) error {
		return new(history).tombstones(groups, func(Remove) error { return nil })
	})
}

// surplus picks the old checkpoints that closely follow another. Each repeats
// the tombstones of the one before, so a week of them would outweigh the data.
// The oldest and the newest two always stay, and so every version stays readable.
func surplus(newestFirst []Checkpoint, r Retention) []storage.Object {
	span := max(r.Log/keptCheckpoints, time.Hour)
	var files []storage.Object
	var kept time.Time
	for i, c := range slices.Backward(newestFirst) {
		written := c.files[0].Modified
		if i < 2 || kept.IsZero() || written.Sub(kept) >= span || r.Now.Sub(written) < span {
			kept = written
		} else {
			files = append(files, c.files...)
		}
	}
	return files
}
