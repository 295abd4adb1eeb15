package simulation

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
)

// erase forgets a person while the source goes on changing, and a fault may stop the first try.
func (s *story) erase() bool {
	time.Sleep(longestFreeze) // a frozen process may yet write what it had read
	if s.settle(); len(s.Settings.ExcludeColumns) > 0 || !s.Judge.last.hasSecret() || s.Judge.Head().Schema.Columns[1].Source != s.Source.SecretColumn() {
		return false
	}
	key := 1 + s.Random.Int32N(maxKeys-1)
	where := []change.Condition{s.Source.Personal(key)}
	if s.oneIn(2) {
		s.settle()
	}
	s.Source.Delete(key)
	s.Judge.AllowErasing(key)
	s.Arm(Trap{Calls: pick(s, "", "disk", "disk remove", "queue", "source"), Skip: s.Random.IntN(200), Times: 1,
		Strike: pick(s, kill, s.cutPower, func(*Agent) error { return syscall.EIO })})
	var erasing sync.WaitGroup
	var err error
	r := s.owner.Table()
	erasing.Go(func() { _, err = r.Erase(context.Background(), where) })
	for range 4 {
		s.work(20 * time.Millisecond)
	}
	erasing.Wait()
	if s.Disarm(); err != nil {
		s.settle()
		s.Judge.AllowErasing(key)
		_, err = s.owner.Table().Erase(context.Background(), where)
	}
	s.settle()
	if places := s.Holding(where[0].Value); err != nil || len(places) > 0 {
		s.fail("the erased value is in %q: %v", places, err)
	}
	return true
}
