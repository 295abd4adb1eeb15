package replica_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/iceberg"
	"github.com/lakefeed/lakefeed/internal/testing/simulation"
)

// Each round strikes one call later, until an erase gets through. The judge reads every version meanwhile, and allows no reload.
func TestEraseFinishesAfterAFaultAtEveryStep(t *testing.T) {
	kinds := map[string]func(*simulation.World){
		"merge":   func(w *simulation.World) { w.Keyed.CRC = true },
		"scd2":    func(w *simulation.World) { w.Settings.WriteStrategy = config.WriteSCD2 },
		"append":  func(w *simulation.World) { w.Settings.WriteStrategy, w.Keyed.Compatible = config.WriteAppend, true },
		"iceberg": func(w *simulation.World) { w.Keyed.Iceberg = &iceberg.Options{Retention: simulation.Day} },
	}
	faults := []func(rig) error{
		func(r rig) error { r.Kill(); return nil },
		func(r rig) error { r.PowerCut(); return nil },
		func(rig) error { return errDown },
	}
	for name, choose := range kinds {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := simulation.NewWorld(t, 1, change.CDC)
				r := rig{w, w.NewAgent("a"), t}
				choose(w)
				// Every write and every delete ends with a sync of its folder.
				for _, calls := range []string{"disk sync", "disk remove", "queue"} {
					steps := 0
					for r.eraseThrough(calls, steps, faults[steps%len(faults)]) {
						steps++
					}
					if t.Log(calls, steps); steps < 3 {
						t.Errorf("only %d calls of %q", steps, calls)
					}
				}
			})
		})
	}
}

// eraseThrough reports whether the fault struck.
func (r rig) eraseThrough(calls string, skip int, fault func(rig) error) (struck bool) {
	const key = 7
	r.Start()
	where := []change.Condition{r.Source.Personal(key)}
	time.Sleep(10 * time.Second)
	r.Source.Transact(1)
	if places := r.Holding(where[0].Value); !slices.ContainsFunc(places, func(p string) bool { return strings.HasSuffix(p, ".parquet") }) {
		r.t.Fatalf("before the erase the value is only in %q", places)
	}
	r.Source.Delete(key)
	r.Judge.AllowErasing(key)
	r.Arm(simulation.Trap{Calls: calls, Skip: skip, Times: 1, Strike: func(*simulation.Agent) error { return fault(r) }})
	_, err := r.Table().Erase(r.t.Context(), where)
	struck = r.Sprung()
	if r.Disarm(); err != nil && struck {
		r.Start()
		_, err = r.Table().Erase(r.t.Context(), where)
	}
	r.check(err)
	r.PowerCut()
	r.Start()
	r.expectEqual()
	if places := r.Holding(where[0].Value); len(places) > 0 {
		r.t.Fatalf("after a fault at call %d of %q, the value is still in %q", skip, calls, places)
	}
	return struck && !r.t.Failed()
}
