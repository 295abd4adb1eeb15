// Package simulation runs the real planner, table loop, actor, committer, Delta writer and local
// store in one process, on the clock of testing/synctest. The source, the queue, the state file,
// the group and the disk are models. Each call to one takes a time that follows from the seed,
// which settles the order of events, and is a point at which a fault can strike.
//
// A judge reads every version as soon as it is in the log, and fails the test unless it equals the model.
package simulation

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
	"github.com/lakefeed/lakefeed/internal/testing/memfs"
)

const (
	lakeRoot    = "/lake"
	tableFolder = "Shop.dbo.Orders"
)

var tableName = change.Table{Database: "Shop", Schema: "dbo", Name: "Orders"}

// World is one source table, one lake, and the agents between them. It lives in a synctest bubble.
type World struct {
	// Settings, Keyed and Source are the config, which an agent reads when it starts or is reconfigured.
	Settings config.Table
	Keyed    keyed.Options
	Shared   keyed.SharedOptions
	Source   *Server
	// Random belongs to the test's own goroutine.
	Random *rand.Rand
	Judge  *Judge
	Log    zerolog.Logger

	t     testing.TB
	seed  uint64
	disk  *memfs.Disk
	group *group
	// background has all goroutines that outlive the call which began them.
	background sync.WaitGroup

	mu     sync.Mutex
	agents []*Agent
	trap   *Trap
	// events are those that began at an instant.
	instant time.Time
	events  string
}

// NewWorld returns a world with default settings, a table of a few rows, and no agent.
func NewWorld(t testing.TB, seed uint64, tracking change.Tracking) *World {
	// Two collections empty every sync.Pool. A pooled zstd coder has a channel of the bubble that made it.
	runtime.GC()
	runtime.GC()
	w := &World{t: t, seed: seed, disk: memfs.New(), Random: rand.New(rand.NewPCG(seed, 1)), Log: zerolog.Nop()}
	w.Settings = config.Table{
		Named: true, Folder: tableFolder, SyncMode: config.SyncAuto, WriteStrategy: config.WriteMerge, Format: config.FormatDelta,
		OnDrift: config.DriftMigrate, OnGap: config.GapReload, TargetLatency: time.Second, FullRefreshInterval: 12 * time.Hour,
	}
	w.Keyed = keyed.Options{LogRetention: 7 * Day, VacuumRetention: 7 * Day}
	w.Source = NewServer("primary", tracking, w.Random)
	w.Judge = newJudge(w)
	t.Cleanup(func() {
		w.Disarm()
		for _, a := range w.agents {
			a.Kill()
		}
		w.background.Wait()
		w.Judge.close()
	})
	return w
}

// Day is 24 hours.
const Day = 24 * time.Hour

// Trap strikes at calls to the models. A call is named by its model and its kind, as "disk link _delta_log" or "source read".
type Trap struct {
	// Calls is the start of the names that count. The first Skip of them pass, and the next Times are struck.
	Calls       string
	Skip, Times int
	// Strike returns the call's error, if it is to have one.
	Strike func(*Agent) error

	sprung bool
}

// Arm sets a trap in place of any other.
func (w *World) Arm(t Trap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap = &t
}

// Disarm takes the trap away.
func (w *World) Disarm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap = nil
}

// Sprung reports whether the trap has struck.
func (w *World) Sprung() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trap != nil && w.trap.sprung
}

func (w *World) strike(a *Agent, call string) error {
	w.mu.Lock()
	t := w.trap
	due := t != nil && t.Times > 0 && strings.HasPrefix(call, t.Calls)
	if due && t.Skip > 0 {
		t.Skip, due = t.Skip-1, false
	} else if due {
		t.Times, t.sprung = t.Times-1, true
	}
	w.mu.Unlock()
	if !due {
		return nil
	}
	w.Log.Info().Str("agent", a.name).Str("call", call).Msg("== the trap strikes")
	return t.Strike(a)
}

// draw returns a number below n for an event of this moment. A shared generator would not do: its
// numbers would go to goroutines in the order in which the runtime happens to run them.
func (w *World) draw(event string, n int64) int64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(event))
	var p rand.PCG
	p.Seed(w.seed^h.Sum64(), uint64(time.Now().UnixNano()))
	return int64(p.Uint64() % uint64(n))
}

// latency is mostly below a millisecond, and now and then long enough for anything else to overtake.
func (w *World) latency(event string) time.Duration {
	w.mu.Lock()
	if now := time.Now(); !now.Equal(w.instant) {
		w.instant, w.events = now, ""
	}
	twins := strings.Count(w.events, event) // which would otherwise end at one instant, in random order
	w.events += event
	w.mu.Unlock()
	d := time.Duration(1 + w.draw(event+strconv.Itoa(twins), int64(time.Millisecond)))
	if d%64 == 0 {
		return 200 * d
	}
	return d
}

// PowerCut kills all agents, and loses some of what the disk was not told to keep.
func (w *World) PowerCut() {
	w.mu.Lock()
	agents := w.agents
	w.mu.Unlock()
	for _, a := range agents {
		a.Kill()
	}
	w.disk.PowerCut(rand.New(rand.NewPCG(w.seed, uint64(time.Now().UnixNano()))))
	w.Judge.reopen()
}

// Idle lets time pass in which only other tables change, and the source cleans up after its retention.
func (w *World) Idle(d time.Duration) {
	for ; d > 0; d -= 6 * time.Hour {
		w.Source.Elsewhere()
		time.Sleep(min(d, 6*time.Hour))
		w.disk.Flush()
		w.Source.CleanUp(retention)
		for _, a := range w.agents {
			a.saveIdle()
		}
	}
}

func (w *World) fail(format string, args ...any) {
	if !w.t.Failed() {
		w.t.Errorf("%s at %s: %s", Wrong, time.Now().Format("Jan 2 15:04:05.000000"), fmt.Sprintf(format, args...))
	}
}

// Wrong begins each complaint of the judge.
const Wrong = "wrong table"

func sleep(ctx context.Context, d time.Duration) error {
	if ctx.Done() == nil {
		time.Sleep(d)
		return nil
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// broadcast wakes all who wait for the next event. Its owner's mutex guards it.
type broadcast struct{ next chan struct{} }

func (b *broadcast) wait() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) fire() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
