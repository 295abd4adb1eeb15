package delta

import (
	"context"
	"fmt"
	"time"
)

// Retention says how far back a table's versions stay readable. A zero duration
// keeps only the present one.
type Retention struct {
	// Log is how long commits are kept, and Files how long removed files are.
	Log, Files time.Duration
	// Now is the time that they count back from.
	Now time.Time
}

// Properties returns the table properties that tell other engines the same.
func (r Retention) Properties() map[string]string {
	return map[string]string{PropLogRetention: interval(r.Log), PropFileRetention: interval(r.Files)}
}

// interval rounds up to seconds.
func interval(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return fmt.Sprintf("interval %d days", int64(d/day))
	case d%time.Hour == 0:
		return fmt.Sprintf("interval %d hours", int64(d/time.Hour))
	}
	return fmt.Sprintf("interval %d seconds", int64((d+time.Second-1)/time.Second))
}

// beginUpkeep makes sure that the snapshot is still one of the table in the
// folder, and returns when its version was written, on the store's clock.
func (s *Snapshot) beginUpkeep(ctx context.Context) (time.Time, error) {
	if err := s.CheckWritable(); err != nil {
		return time.Time{}, err
	}
	name := commitName(s.version)
	if s.head == 0 {
		name = s.base.files[0].Name
	} else if err := s.checkEntry(ctx); err != nil {
		return time.Time{}, err
	}
	o, err := s.store.Stat(ctx, name)
	if err != nil {
		return time.Time{}, fmt.Errorf("read Delta version %d: %w", s.version, err)
	}
	return o.Modified, nil
}
