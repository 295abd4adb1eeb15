package keyed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/history"
	"github.com/lakefeed/lakefeed/internal/testing/faultstore"
	"github.com/lakefeed/lakefeed/internal/testing/memstore"
)

var refreshCount = flag.Int("refreshes", 150, "how many refreshes the test of their upkeep makes")

// refreshing is what a refresh needs of each kind of table.
type refreshing interface {
	NewRefresh(context.Context, change.Schema) change.LoadWriter
	Prepare(context.Context, change.Plan) (*change.Commit, error)
}

// withDisk lets a table keep rows and sums on the local disk.
func withDisk(tb testing.TB) SharedOptions {
	return SharedOptions{CacheDir: tb.TempDir(), Scratch: tb.TempDir()}
}

// stageRefresh writes each batch as a key range.
func (r *rig) stageRefresh(to refreshing, batches ...*change.Batch) change.Plan {
	r.tb.Helper()
	plan := r.replacing(nil)
	for _, b := range batches {
		w := to.NewRefresh(r.tb.Context(), r.schema)
		check(r.tb, w.Write(b))
		done, err := w.Finish()
		check(r.tb, err)
		plan.Loaded = append(plan.Loaded, done...)
	}
	return plan
}

func (r *rig) refresh(batches ...*change.Batch) *change.Commit {
	r.tb.Helper()
	return r.write(r.prepare(r.stageRefresh(r.Table, batches...)))
}

// oddRow numbers the values of a row. There are so few that rows and keys repeat.
type oddRow struct{ name, number, text int }

var (
	oddColumns = []change.Column{column("name", change.String), column("number", change.Float64), column("text", change.String)}
	// The key holds the first three equal. -1 stands for NULL in each column.
	oddNames   = []string{"a", "A", "a ", "b", "é", "É", ""}
	oddNumbers = []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1}
	oddTexts   = []string{"", "x"}
)

func oddBatch(rows []oddRow) *change.Batch {
	b := change.NewBatch(change.Schema{Columns: oddColumns})
	for _, r := range rows {
		b.Ops = append(b.Ops, change.Load)
		for i, n := range []int{r.name, r.number, r.text} {
			switch v := &b.Columns[i]; {
			case n < 0:
				v.AppendNull()
			case i == 1:
				v.AppendFloat(oddNumbers[n])
			default:
				v.AppendString([][]string{0: oddNames, 2: oddTexts}[i][n])
			}
		}
	}
	return b
}

func oddRowAt(b *change.Batch, row int) oddRow {
	find := func(i, values int, is func(n int, v *change.Vector) bool) int {
		for n := range values {
			if v := &b.Columns[i]; !v.Nulls[row] && is(n, v) {
				return n
			}
		}
		return -1
	}
	return oddRow{
		find(0, len(oddNames), func(n int, v *change.Vector) bool { return oddNames[n] == string(v.BytesAt(row)) }),
		find(1, len(oddNumbers), func(n int, v *change.Vector) bool { return math.Float64bits(oddNumbers[n]) == uint64(v.Ints[row]) }),
		find(2, len(oddTexts), func(n int, v *change.Vector) bool { return oddTexts[n] == string(v.BytesAt(row)) }),
	}
}

// view is a table that is refreshed, and a model that counts its rows.
type view struct {
	*world
	mode           history.Mode
	source         []oddRow
	current, ended map[oddRow]int64
}

func newView(t *testing.T, seed uint64) *view {
	random := rand.New(rand.NewPCG(seed, 3))
	v := &view{mode: []history.Mode{history.None, history.Soft, history.None, history.SCD2}[seed%4], ended: map[oddRow]int64{}}
	s, limits := change.Schema{Columns: oddColumns}, SharedOptions{}
	if v.mode == history.SCD2 || seed/4%2 == 0 {
		s.Key = []change.KeyPart{{Fold: change.FoldCase}}
	}
	if seed%3 > 0 {
		limits = withDisk(t)
	}
	v.world = &world{rig: newRig(t, memstore.New(), s, limits, retained(Options{Compatible: seed%5 == 4, Compression: "none"})), random: random}
	return v
}

func (v *view) target() refreshing {
	if v.mode == history.None {
		return v.Table
	}
	return NewTimeline(v.Table, v.mode)
}

func (v *view) mutate() {
	for range v.random.IntN(6) {
		pick := func(n int) int { return v.random.IntN(n+1) - 1 }
		switch at := v.random.IntN(len(v.source) + 1); {
		case at == len(v.source) || v.random.IntN(3) == 0:
			v.source = append(v.source, oddRow{pick(len(oddNames)), pick(len(oddNumbers)), pick(len(oddTexts))})
		case v.random.IntN(3) == 0:
			v.source = append(v.source, v.source[at])
		default:
			v.source = slices.Delete(v.source, at, at+1)
		}
	}
	if v.random.IntN(40) == 0 {
		v.source = nil
	}
	v.random.Shuffle(len(v.source), func(i, j int) { v.source[i], v.source[j] = v.source[j], v.source[i] })
}

// follow moves the model to the source, and returns the least that a commit must do for that.
func (v *view) follow() (want change.Counts) {
	next, freshKeys := map[oddRow]int64{}, map[string]bool{}
	key := func(r oddRow) string { return string(v.schema.AppendKey(nil, oddBatch([]oddRow{r}), 0)) }
	for _, r := range v.source {
		if next[r]++; next[r] > v.current[r] {
			want.Added, freshKeys[key(r)] = want.Added+1, true
		}
	}
	for r, n := range v.current {
		gone := max(n-next[r], 0)
		if want.Removed += gone; v.mode == history.SCD2 || v.mode == history.Soft && len(v.schema.Key) > 0 && !freshKeys[key(r)] {
			want.Added, v.ended[r] = want.Added+gone, v.ended[r]+gone
		}
	}
	for r, n := range v.ended {
		if v.mode == history.Soft && freshKeys[key(r)] {
			want.Removed, v.ended[r] = want.Removed+n, 0
		}
	}
	v.current = next
	return want
}

func (v *view) refresh() {
	v.mutate()
	var ranges []*change.Batch
	for rows := range slices.Chunk(v.source, 7) {
		ranges = append(ranges, oddBatch(rows))
	}
	plan := v.stageRefresh(v.target(), ranges...)
	prepare := func() *change.Commit {
		c, err := v.target().Prepare(v.tb.Context(), plan)
		check(v.tb, err)
		return c
	}
	switch v.random.IntN(12) {
	case 0: // killed before the commit
		prepare()
		v.crash()
		return
	case 1: // upkeep takes the version, and moves the rows
		prepare()
		v.step(&v.ran)
	}
	if got, want := v.write(prepare()).Counts, v.follow(); got != want {
		v.tb.Fatalf("counts %+v, want %+v", got, want)
	}
}

func (v *view) compare() {
	type state struct {
		oddRow
		ended bool
	}
	surplus := map[state]int64{}
	check(v.tb, v.Scan(v.tb.Context(), func(b *change.Batch) error {
		for row := range b.Len() {
			surplus[state{oddRowAt(b, row), v.mode != history.None && v.mode.Marks().Read(b.Columns[len(oddColumns):], row).Ended}]++
		}
		return nil
	}))
	for ended, rows := range map[bool]map[oddRow]int64{false: v.current, true: v.ended} {
		for r, n := range rows {
			surplus[state{r, ended}] -= n
		}
	}
	for s, n := range surplus {
		if n != 0 {
			v.tb.Fatalf("the table has %+v %d times too often", s, n)
		}
	}
}

func TestRandomRefreshesWriteJustTheDifference(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			v := newView(t, seed)
			for range 60 {
				switch n := v.random.IntN(10); {
				case n < 6:
					v.refresh()
				case n < 8:
					if job := v.Upkeep(n == 6); job != nil {
						v.waiting = append(v.waiting, job)
					}
					v.step(&v.waiting)
				default:
					v.step(&v.ran)
				}
				v.compare()
			}
			for len(v.waiting)+len(v.ran) > 0 {
				v.step(&v.waiting)
				v.step(&v.ran)
			}
			v.maintain(true)
			if v.compare(); len(v.staging.claims) > 0 || v.shared.writers.Load() != 0 {
				t.Fatalf("left over: %d claims, %d writers", len(v.staging.claims), v.shared.writers.Load())
			}
		})
	}
}

var keylessPairs = change.Schema{Columns: pairs.Columns}

// aged returns rows of pairs whose texts don't compress, and depend on the ages alone.
func aged(ages []int) *change.Batch {
	b := change.NewBatch(pairs)
	for id, age := range ages {
		b.Ops = append(b.Ops, change.Load)
		b.Columns[0].AppendInt(int64(id))
		b.Columns[1].AppendString(shortHash(fmt.Sprint(id, " ", age)))
	}
	return b
}

func (r *rig) needDisk() {
	if !r.shared.hasRoomForRows(0) {
		r.tb.Fatalf("%s has under %d bytes free", r.shared.scratch, int64(spareDisk))
	}
}

func TestARefreshWritesLittleAndFetchesNoFileTwice(t *testing.T) {
	faults := faultstore.New(memstore.New(), 1)
	store, ages := &meter{Store: faults}, make([]int, 60_000)
	r := newRig(t, store, keylessPairs, withDisk(t), Options{})
	r.needDisk()
	r.load(aged(ages))
	size, first := store.bytes.Load(), r.dataFiles()[0]

	if r.Discard(t.Context(), r.stageRefresh(r.Table, aged(ages)).Loaded); store.bytes.Load() != size {
		t.Errorf("a refresh that is discarded wrote %d bytes", store.bytes.Load()-size)
	}
	for round := range 2 {
		for id := round; id < len(ages); id += 1000 {
			ages[id]++
		}
		store.bytes.Store(0)
		if c := r.refresh(aged(ages)); c.Counts != (change.Counts{Added: 60, Removed: 60}) || store.bytes.Load() > size/100 {
			t.Errorf("counts %+v, and %d bytes written to a table of %d", c.Counts, store.bytes.Load(), size)
		}
		r.restart()
		faults.Inject(faultstore.Faults{Fail: 1, Match: func(op faultstore.Op, name string) bool { return name == first && op != faultstore.Stat }})
	}
	faults.Heal()
	r.expect(lines(pairs, aged(ages)))
}

func TestUpkeepKeepsARefreshedTableTidy(t *testing.T) {
	const rows, changed = 1000, 2
	random, ages := rand.New(rand.NewPCG(1, 4)), make([]int, rows)
	r := newRig(t, memstore.New(), keylessPairs, withDisk(t), Options{Compression: "none"})
	r.load(aged(ages))
	var written int64
	seen := map[*file]bool{}
	for range *refreshCount {
		for range changed {
			ages[random.IntN(rows)]++
		}
		r.refresh(aged(ages))
		r.maintain(false)
		var stored int64
		for _, f := range r.files {
			if stored += f.rows; !seen[f] {
				seen[f], written = true, written+f.rows
			}
		}
		if len(r.files) > 2*fanIn || stored > 3*rows {
			t.Fatalf("%d files hold %d rows", len(r.files), stored)
		}
	}
	sums, _ := filepath.Glob(filepath.Join(r.limits.CacheDir, "*", "*"))
	if written > int64(*refreshCount*rows/10) || len(sums) > len(r.files) {
		t.Errorf("%d rows were written in all, and %d files are cached for %d", written, len(sums), len(r.files))
	}
	r.expect(lines(pairs, aged(ages)))
}

func TestARefreshOfWhatCannotBeComparedReplacesAll(t *testing.T) {
	overwrite := func(r *rig, pattern string) {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			old, err := os.ReadFile(name)
			check(r.tb, errors.Join(err, os.WriteFile(name, []byte(strings.Repeat("?", len(old))), 0o600), os.Chtimes(name, time.Time{}, time.Unix(1, 0))))
		}
	}
	for name, c := range map[string]struct {
		harm func(*rig)
		want int64
	}{
		"damaged sums":        {func(r *rig) { overwrite(r, filepath.Join(r.limits.CacheDir, "*", "*")) }, 1},
		"a damaged data file": {func(r *rig) { overwrite(r, filepath.Join(r.dir, "*.parquet")) }, 12},
		"a damaged vector":    {func(r *rig) { overwrite(r, filepath.Join(r.dir, "*.bin")) }, 12},
		"another schema":      {func(r *rig) { r.schema = keylessPairs }, 12},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			r := newRig(t, storage.NewLocal(dir), pairs, withDisk(t), Options{})
			r.dir = dir
			r.load(span(change.Load, -1, 10, 1, "a"))
			r.refresh(span(change.Load, 0, 11, 1, "a"))
			r.restart()
			c.harm(r)
			all := span(change.Load, 0, 12, 1, "a")
			if got := r.refresh(all).Counts.Added; got != c.want {
				t.Errorf("%d rows were written, want %d", got, c.want)
			}
			r.expect(lines(pairs, all))
		})
	}
}

func TestARefreshReportsAFileThatIsGone(t *testing.T) {
	r := newRig(t, memstore.New(), pairs, withDisk(t), Options{})
	r.load(span(change.Load, 0, 10, 1, "a"))
	first := r.dataFiles()[0]
	r.refresh(span(change.Load, 0, 11, 1, "a"))
	check(t, r.store.Delete(t.Context(), first))
	if _, err := r.Prepare(t.Context(), r.stageRefresh(r.Table, span(change.Load, 0, 12, 1, "a"))); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
