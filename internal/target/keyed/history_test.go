package keyed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/history"
	"github.com/lakefeed/lakefeed/internal/testing/memstore"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// keeping is what Journal and Timeline have in common.
type keeping interface {
	Begin(change.Epoch)
	Head() change.Head
	Obstacle(change.Schema) string
	NewLoad(context.Context, change.Schema) change.LoadWriter
	Stage(context.Context, change.Schema, *change.Batch) (change.Piece, error)
	Prepare(context.Context, change.Plan) (*change.Commit, error)
	Scan(context.Context, func(*change.Batch) error) error
}

// saga is a history table of pairs, and a model that takes one transaction at a time.
type saga struct {
	*rig
	mode   history.Mode
	random *rand.Rand
	epoch  change.Epoch
	// now is the source's clock, which can go back, and latest is the model's.
	now, latest int64
	source      map[int64]string
	// since is when each current row began. past has the other rows, as lines.
	since map[int64]int64
	past  []string
}

func newSaga(t *testing.T, store storage.Store, mode history.Mode, seed uint64) *saga {
	limits := SharedOptions{IndexBytes: []int64{1, 0}[seed%2], WriterBytes: []int64{0, 300, 1}[seed%3]}
	r := newRig(t, store, pairs, limits, retained(Options{Compatible: seed%3 == 2, Compression: "snappy"}))
	// The source's clock is ahead of ours, so that a load's time is known too.
	start := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	return &saga{rig: r, mode: mode, random: rand.New(rand.NewPCG(seed, 2)), now: start, source: map[int64]string{}, since: map[int64]int64{}}
}

func (s *saga) target() keeping {
	var k keeping = NewJournal(s.Table)
	if s.mode != history.Append {
		k = NewTimeline(s.Table, s.mode)
	}
	k.Begin(s.epoch)
	return k
}

func moment(micros int64) string { return time.UnixMicro(micros).UTC().Format(testrig.TimestampLayout) }

// transact makes up a transaction, and applies it to rows.
func (s *saga) transact(b *change.Batch, rows map[int64]string) {
	s.now += s.random.Int64N(5)*1000 - 1000
	at := s.tick()
	for order := range 1 + s.random.IntN(6) {
		id, op, text := s.random.Int64N(12), change.Update, fmt.Sprint("v", s.random.IntN(3))
		if rows[id] = text; s.random.IntN(3) == 0 {
			op, text = change.Delete, ""
			delete(rows, id)
		}
		b.AppendRow(span(op, id, id+1, 1, text), 0)
		stamp := change.Stamp{Position: at, Order: uint32(order), Time: s.now}
		if b.Stamps = append(b.Stamps, stamp); s.mode == history.Append {
			name := map[change.Op]string{change.Update: "update", change.Delete: "delete"}[op]
			s.past = append(s.past, testrig.Line(id, text, name, stamp.Text(s.epoch), moment(s.now)))
		}
	}
}

// become moves the model to the source's next state.
func (s *saga) become(rows map[int64]string, at int64) {
	s.latest = max(at, s.latest+1)
	for id, text := range s.source {
		next, stays := rows[id]
		if s.mode == history.SCD2 && next != text {
			s.past = append(s.past, testrig.Line(id, text, moment(s.since[id]), moment(s.latest), false))
		} else if s.mode == history.Soft && !stays {
			s.past = append(s.past, testrig.Line(id, text, true, moment(s.latest)))
		}
	}
	for id, text := range rows {
		if s.source[id] != text {
			s.since[id] = s.latest
		}
		if s.mode == history.Soft {
			s.past = slices.DeleteFunc(s.past, func(line string) bool { return strings.HasPrefix(line, fmt.Sprint(id, "\t")) })
		}
	}
	s.source = rows
}

// commit stages the changes in pieces that end anywhere, even inside a transaction.
func (s *saga) commit(k keeping, plan change.Plan, b *change.Batch) {
	for row := 0; row < b.Len(); {
		part := change.NewBatch(pairs)
		for end := min(row+1+s.random.IntN(8), b.Len()); row < end; row++ {
			part.AppendRow(b, row)
		}
		piece, err := k.Stage(s.tb.Context(), pairs, part)
		check(s.tb, err)
		plan.Changes = append(plan.Changes, piece)
	}
	var c *change.Commit
	for range 1 + s.random.IntN(2) {
		var err error
		c, err = k.Prepare(s.tb.Context(), plan)
		check(s.tb, err)
	}
	s.write(c)
}

func (s *saga) stream() {
	b := change.NewBatch(pairs)
	for range 1 + s.random.IntN(5) {
		rows := maps.Clone(s.source)
		s.transact(b, rows)
		s.become(rows, s.now)
	}
	s.commit(s.target(), change.Plan{Operation: change.Merge, Position: s.tick()}, b)
}

// reload follows changes that were never reported, and overlaps some that are.
func (s *saga) reload() {
	plan, rows, overlap := s.replacing(nil), maps.Clone(s.source), change.NewBatch(pairs)
	s.epoch = plan.Origin.Epoch
	k := s.target()
	rows[s.random.Int64N(12)] = "unseen"
	delete(rows, s.random.Int64N(12))
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(rows)), 5) {
		w := k.NewLoad(s.tb.Context(), pairs)
		for _, id := range ids {
			b := span(change.Load, id, id+1, 1, rows[id])
			b.Stamps = []change.Stamp{{Position: plan.Position, Time: s.now}}
			if check(s.tb, w.Write(b)); s.mode == history.Append {
				s.past = append(s.past, testrig.Line(id, rows[id], "load", b.Stamps[0].Text(s.epoch), moment(s.now)))
			}
		}
		pieces, err := w.Finish()
		check(s.tb, err)
		plan.Loaded = append(plan.Loaded, pieces...)
	}
	var at int64
	for n := s.random.IntN(3); n > 0 || s.latest == 0 && at == 0; n-- {
		s.transact(overlap, rows)
		at = max(at, s.now)
	}
	s.become(rows, at)
	s.commit(k, plan, overlap)
}

func (s *saga) want() []string {
	all := slices.Clone(s.past)
	for id, text := range s.source {
		if s.mode == history.Soft {
			all = append(all, testrig.Line(id, text, false, nil))
		}
		if s.mode == history.SCD2 {
			all = append(all, testrig.Line(id, text, moment(s.since[id]), nil, true))
		}
	}
	return all
}

func (s *saga) play(steps int) {
	s.reload()
	for range steps {
		switch n := s.random.IntN(10); n {
		case 0:
			s.reload()
		case 1:
			s.restart()
		case 2:
			s.maintain(s.random.IntN(2) == 0)
		default:
			s.stream()
		}
		s.schema = s.Table.Head().Schema
		s.expect(s.want())
		s.schema = pairs
		s.expectCurrent()
	}
	s.schema = s.Table.Head().Schema
}

func (s *saga) expectCurrent() {
	k := s.target()
	if head := k.Head(); !head.Schema.Equal(pairs) || s.mode != history.Append && head.Rows != int64(len(s.source)) {
		s.tb.Fatalf("head %+v, want %d rows", head, len(s.source))
	}
	var got, want []string
	err := k.Scan(s.tb.Context(), func(b *change.Batch) error {
		got = append(got, lines(pairs, b)...)
		return nil
	})
	if s.mode == history.Append && err != nil {
		return
	}
	check(s.tb, err)
	for id, text := range s.source {
		want = append(want, testrig.Line(id, text))
	}
	sameLines(s.tb, "current rows", got, want)
}

var modes = []history.Mode{history.Soft, history.Append, history.SCD2}

func TestHistoriesMatchAModel(t *testing.T) {
	for _, mode := range modes {
		for seed := range *seeds / 3 {
			t.Run(fmt.Sprint(string(mode), "/seed", seed), func(t *testing.T) {
				s := newSaga(t, memstore.New(), mode, seed)
				s.play(25)
				if s.maintain(true); len(s.staging.claims)+len(s.staging.pieces) > 0 {
					t.Fatalf("%d claims and %d pieces are left", len(s.staging.claims), len(s.staging.pieces))
				}
			})
		}
	}
}

func TestOtherEnginesReadHistories(t *testing.T) {
	for i, mode := range modes {
		dir := t.TempDir()
		s := newSaga(t, storage.NewLocal(dir), mode, uint64(i+1))
		s.dir = dir
		s.play(12)
		s.judge(s.want())
	}
}

// More rows than one batch or one row group holds.
func TestALargeReloadEndsOnlyWhatDiffers(t *testing.T) {
	const rows = 151_072
	r := newRig(t, memstore.New(), pairs, SharedOptions{WriterBytes: 1}, Options{Compression: "none"})
	l := NewTimeline(r.Table, history.SCD2)
	commit := func(plan change.Plan, want change.Counts) {
		t.Helper()
		c, err := l.Prepare(t.Context(), plan)
		if check(t, err); r.write(c).Counts != want {
			t.Fatalf("counts %+v, want %+v", c.Counts, want)
		}
	}
	l.Begin(change.Epoch{})
	commit(r.replacing(r.stageLoad(span(change.Load, 0, rows, 1, "a"))), change.Counts{Added: rows})
	commit(r.replacing(r.stageLoad(span(change.Load, 100_010, rows+5, 1, "a"), span(change.Load, 3, 100_000, 1, "a"), span(change.Load, 100_000, 100_010, 1, "b"))),
		change.Counts{Added: 3 + 2*10 + 5, Removed: 3 + 10})
	b := span(change.Update, 10, rows, 50_000, "c")
	b.AppendRow(span(change.Update, 70_000, 70_001, 1, "a"), 0)
	piece, err := l.Stage(t.Context(), pairs, b)
	check(t, err)
	commit(change.Plan{Operation: change.Merge, Changes: []change.Piece{piece}}, change.Counts{Added: 8, Removed: 4})
	if got := l.Head().Rows; got != rows+2 {
		t.Fatalf("%d current rows", got)
	}
}

func TestAReplaceDropsHistoryOnlyWithConsent(t *testing.T) {
	type preparer interface {
		Prepare(context.Context, change.Plan) (*change.Commit, error)
	}
	for name, obstruct := range map[string]func(*saga, *change.Plan) preparer{
		"a retyped column": func(s *saga, plan *change.Plan) preparer {
			plan.Schema = change.Schema{Columns: []change.Column{pairs.Columns[0], column("text", change.Binary)}, Key: pairs.Key}
			return s.target()
		},
		"a strategy without history": func(s *saga, _ *change.Plan) preparer { return s.Table },
		"a column that another engine added during the reload": func(s *saga, _ *change.Plan) preparer {
			k := s.target()
			deltaRS(s.tb.(*testing.T), s.dir, `deltalake.DeltaTable(uri).alter.add_columns([deltalake.Field("more", "long")])`)
			check(s.tb, s.Refresh(s.tb.Context()))
			return k
		},
	} {
		for _, mode := range []history.Mode{history.SCD2, history.Soft, history.Append} {
			t.Run(string(mode)+"/"+name, func(t *testing.T) {
				s := newSaga(t, memstore.New(), mode, 0)
				s.rig = onDisk(t, t.TempDir(), pairs, Options{Compatible: true})
				s.reload()
				s.stream()
				rows, plan := s.Table.Head().Rows, s.replacing(nil)
				s.epoch = plan.Origin.Epoch
				target := obstruct(s, &plan)
				if _, err := target.Prepare(t.Context(), plan); !errors.Is(err, change.ErrHistory) {
					t.Fatalf("without consent: %v", err)
				}
				if s.restart(); rows == 0 || s.Table.Head().Rows != rows {
					t.Fatalf("%d of %d rows are left", s.Table.Head().Rows, rows)
				}
				plan.DropHistory = true
				c, err := s.target().Prepare(t.Context(), plan)
				if check(t, err); c.Counts.Removed != rows {
					t.Errorf("with consent, %d of %d rows go", c.Counts.Removed, rows)
				}
			})
		}
	}
}

func TestAHistoryTableTakesNoMergeInAnotherMode(t *testing.T) {
	s := newSaga(t, memstore.New(), history.SCD2, 0)
	s.reload()
	merge := change.Plan{Operation: change.Merge}
	_, plain := s.Prepare(t.Context(), merge)
	_, journal := NewJournal(s.Table).Prepare(t.Context(), merge)
	_, soft := NewTimeline(s.Table, history.Soft).Prepare(t.Context(), merge)
	for _, err := range []error{plain, journal, soft} {
		if err == nil || !strings.Contains(err.Error(), "write_strategy scd2") {
			t.Errorf("got %v", err)
		}
	}
	id, text := pairs.Columns[0], pairs.Columns[1]
	for want, next := range map[string]change.Schema{
		"": {Columns: []change.Column{column("new", change.Bool), id}, Key: []change.KeyPart{{Column: 1}}},
		"column text changed from string to binary": {Columns: []change.Column{id, column("text", change.Binary)}, Key: pairs.Key},
		"column text is now spelled Text":           {Columns: []change.Column{id, column("Text", change.String)}, Key: pairs.Key},
		"the key changed":                           {Columns: []change.Column{text, id}, Key: pairs.Key},
	} {
		if got := s.target().Obstacle(next); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
