package simulation

import (
	"context"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/iceberg"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
)

// erase forgets a person while the source goes on changing, and a fault may stop the first try.
func (s *story) erase() bool {
	time.Sleep(longestFreeze) // a frozen process may yet write what it had read
	if s.settle(); len(s.Settings.ExcludeColumns) > 0 || !s.storesSecret() {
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
	synctest.Wait() // for a power cut to end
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

func (s *story) storesSecret() bool {
	name := s.Source.SecretColumn()
	return slices.ContainsFunc(s.Judge.Head().Schema.Columns, func(c change.Column) bool { return c.Source == name && !c.Dropped })
}

// Each round strikes one call later, until an erase gets through. The judge reads every
// version meanwhile, and allows no reload. An ordinary run takes only the first kind, and only syncs.
func TestEraseFinishesAfterAFaultAtEveryStep(t *testing.T) {
	type kind struct {
		strategy config.WriteStrategy
		keyed    keyed.Options
	}
	kinds := []kind{
		{config.WriteMerge, keyed.Options{}},
		{config.WriteSCD2, keyed.Options{CRC: true, Iceberg: &iceberg.Options{Retention: Day}}},
		{config.WriteAppend, keyed.Options{Compatible: true}},
	}
	// Every write and every delete ends with a sync of its folder.
	struck := []string{"disk sync", "disk write", "disk remove", "queue", "source"}
	if *faultsFlag <= ordinaryFaults {
		kinds, struck = kinds[:1], struck[:1]
	}
	for _, k := range kinds {
		synctest.Test(t, func(t *testing.T) {
			s := &story{World: NewWorld(t, 1, change.CDC), t: t}
			k.keyed.LogRetention, k.keyed.VacuumRetention = Day, Day
			s.Settings.WriteStrategy, s.Keyed, s.owner = k.strategy, k.keyed, s.NewAgent("a")
			strikes := []func(*Agent) error{kill, s.cutPower, func(*Agent) error { return syscall.EIO }}
			for _, calls := range struck {
				steps := 0
				for s.eraseThrough(Trap{Calls: calls, Skip: steps, Times: 1, Strike: strikes[steps%len(strikes)]}) {
					steps++
				}
				if t.Log(k.strategy, calls, steps); steps < 3 {
					t.Errorf("an erase made only %d calls of %q", steps, calls)
				}
			}
		})
	}
}

// eraseThrough reports whether the trap struck.
func (s *story) eraseThrough(trap Trap) (struck bool) {
	const key = 7
	s.start()
	where := []change.Condition{s.Source.Personal(key)}
	time.Sleep(10 * time.Second)
	if places := s.Holding(where[0].Value); !slices.ContainsFunc(places, func(p string) bool { return strings.HasSuffix(p, ".parquet") }) {
		s.t.Fatalf("before the erase the value is only in %q", places)
	}
	s.Source.Delete(key)
	s.Judge.AllowErasing(key)
	s.Arm(trap)
	_, err := s.owner.Table().Erase(s.t.Context(), where)
	synctest.Wait()
	struck = s.Sprung()
	if s.Disarm(); err != nil && struck {
		s.start()
		_, err = s.owner.Table().Erase(s.t.Context(), where)
	}
	s.PowerCut()
	s.start()
	time.Sleep(10 * time.Second)
	if places := s.Holding(where[0].Value); err != nil || len(places) > 0 || s.Judge.Behind() != nil {
		s.t.Fatalf("after a fault at call %d of %q: %v, %v; the value is in %q", trap.Skip, trap.Calls, err, s.Judge.Behind(), places)
	}
	return struck && !s.t.Failed()
}

func TestEraseWhileChangesWaitInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{World: NewWorld(t, 1, change.CT), t: t}
		s.owner = s.NewAgent("a")
		s.start()
		for key := range int32(10) {
			where := []change.Condition{s.Source.Personal(key + 1)}
			for range 40 + key {
				s.Source.Transact(1)
				time.Sleep(50 * time.Millisecond)
			}
			s.Source.Delete(key + 1)
			s.Judge.AllowErasing(key + 1)
			if _, err := s.owner.Table().Erase(t.Context(), where); err != nil {
				t.Fatal(err)
			}
		}
	})
}
