package keyed

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/history"
	"github.com/lakefeed/lakefeed/internal/testing/memstore"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// storedRows is a model of all the rows that a table stores: cells by column.
type storedRows []map[string]string

func (r *rig) storedRows() (all storedRows) {
	r.tb.Helper()
	s := r.Head().Schema
	check(r.tb, r.Scan(r.tb.Context(), func(b *change.Batch) error {
		for row := range b.Len() {
			cells := map[string]string{}
			for i, c := range s.Columns {
				cells[c.Name] = cell(c.Type, &b.Columns[i], row)
			}
			all = append(all, cells)
		}
		return nil
	}))
	return all
}

func (all storedRows) lines() (lines []string) {
	for _, cells := range all {
		lines = append(lines, fmt.Sprint(cells))
	}
	return lines
}

// current reports whether a row is the one that its key has now.
func (all storedRows) current(row map[string]string, key string) bool {
	later := func(other map[string]string) bool {
		return other[key] == row[key] && other["_position"] > row["_position"]
	}
	return row["_deleted"] != "true" && row["_is_current"] != "false" && row["_op"] != "delete" && !slices.ContainsFunc(all, later)
}

// reshaper makes up shapes, and does to a model what each should do.
type reshaper struct {
	random *rand.Rand
	mode   history.Mode
	shape  change.Shape
	rows   storedRows
	names  int
}

func (m *reshaper) each(do func(row map[string]string)) {
	for _, row := range m.rows {
		do(row)
	}
}

// alter changes each column in at most one way, and may add one and drop rows.
func (m *reshaper) alter(head change.Head) {
	m.shape = shapeWith(head, map[string]change.Values{})
	if m.random.IntN(4) == 0 {
		m.shape.Rewrites = !head.Rewrites
	}
	if key, id := head.Schema.Columns[0], fmt.Sprint(m.random.IntN(12)); m.random.IntN(3) == 0 {
		m.rows = slices.DeleteFunc(m.rows, func(row map[string]string) bool { return strings.TrimLeft(row[key.Name], "#") == id })
		m.shape.Drop = &change.Filter{Columns: []change.Column{key}, Matches: func(_ context.Context, b *change.Batch) (rows []int, _ error) {
			for row := range b.Len() {
				if strings.TrimLeft(cell(key.Type, &b.Columns[0], row), "#") == id {
					rows = append(rows, row)
				}
			}
			return rows, nil
		}}
	}
	for i, c := range head.Schema.Columns {
		old := c.Name
		switch n := m.random.IntN(8); {
		case n == 0:
			m.names++
			c.Name = fmt.Sprint("c", m.names)
			m.shape.Values[c.Name] = change.Values{From: old}
			m.each(func(row map[string]string) { row[c.Name] = row[old]; delete(row, old) })
		case n == 1:
			m.shape.Values[old], c.Type = change.Values{From: old, Hash: marked(c.Type)}, change.Type{Kind: change.String}
			m.each(func(row map[string]string) {
				if row[old] != testrig.Null {
					row[old] = "#" + row[old]
				}
			})
		case n == 2 && i > 0:
			if m.mode == history.None || m.random.IntN(2) == 0 {
				m.shape.Removed = append(m.shape.Removed, old)
				m.each(func(row map[string]string) { delete(row, old) })
			}
			continue
		case n == 3 && i > 0:
			m.shape.Values[old], m.shape.Removed = change.Values{}, append(m.shape.Removed, old)
			m.each(func(row map[string]string) { row[old] = testrig.Null })
		}
		m.shape.Schema.Columns = append(m.shape.Schema.Columns, c)
	}
	if m.random.IntN(2) == 0 {
		m.addColumn(m.random.IntN(3) > 0)
	}
}

func (m *reshaper) addColumn(filled bool) {
	m.names++
	key, added, values := m.shape.Schema.Columns[0], column(fmt.Sprint("c", m.names), change.Int32), map[string]int64{}
	m.shape.Schema.Columns, m.shape.Values[added.Name] = append(m.shape.Schema.Columns, added), change.Values{Filled: filled}
	m.each(func(row map[string]string) {
		if values[row[key.Name]] == 0 {
			values[row[key.Name]] = 1 + m.random.Int64N(1000)
		}
		if row[added.Name] = testrig.Null; filled && m.rows.current(row, key.Name) {
			row[added.Name] = fmt.Sprint(values[row[key.Name]])
		}
	})
	m.shape.Fill = func(_ context.Context, visit func(*change.Batch) error) error {
		b := change.NewBatch(m.shape.FillSchema())
		for _, text := range slices.Sorted(maps.Keys(values)) {
			appendKey(b, change.Load, text)
			b.Columns[1].AppendInt(values[text])
		}
		return visit(b)
	}
}

func appendKey(b *change.Batch, op change.Op, text string) {
	if b.Ops = append(b.Ops, op); b.Columns[0].HeldAsBytes {
		b.Columns[0].AppendString(text)
		return
	}
	var id int64
	_, _ = fmt.Sscan(text, &id)
	b.Columns[0].AppendInt(id)
}

func (plain) Obstacle(change.Schema) string { return "" }

func TestReshapesMatchAModel(t *testing.T) {
	for _, mode := range append([]history.Mode{history.None}, modes...) {
		for seed := range *seeds / 3 {
			t.Run(fmt.Sprint(string(mode), "/seed", seed), func(t *testing.T) { playReshapes(t, mode, seed) })
		}
	}
}

func playReshapes(t *testing.T, mode history.Mode, seed uint64) {
	s := newSaga(t, memstore.New(), mode, seed)
	s.limits.CacheDir = t.TempDir()
	s.restart()
	target := s.target
	if mode == history.None {
		target = func() keeping { return plain{s.Table} }
		s.load(span(change.Load, 0, 6, 1, "a"), span(change.Load, 6, 12, 1, "b"))
		s.merge(span(change.Update, 0, 12, 5, "c"), span(change.Delete, 1, 12, 6, ""))
	} else {
		s.play(6)
	}
	m := &reshaper{random: s.random, mode: mode, rows: s.storedRows()}
	for range 6 {
		k := target()
		m.alter(k.Head())
		plan := s.rewriting(m.shape)
		key, deleted := m.shape.Schema.Columns[0].Name, map[string]string(nil)
		if at := slices.IndexFunc(m.rows, func(row map[string]string) bool { return m.rows.current(row, key) }); at >= 0 && s.random.IntN(2) == 0 {
			// A change that was kept meanwhile must find its row by the new key.
			b := change.NewBatch(m.shape.Schema)
			deleted, plan.Position = m.rows[at], s.tick()
			appendKey(b, change.Delete, deleted[key])
			for i := range b.Columns[1:] {
				b.Columns[i+1].AppendNull()
			}
			b.Stamps = []change.Stamp{{Position: plan.Position, Time: s.now}}
			piece, err := k.Stage(t.Context(), m.shape.Schema, b)
			check(t, err)
			plan.Changes = []change.Piece{piece}
		}
		for try := range 2 { // as after a conflict
			c, err := k.Prepare(t.Context(), plan)
			if check(t, err); try == 1 {
				s.write(c)
			}
		}
		if s.random.IntN(2) == 0 {
			s.restart()
		}
		got := s.storedRows()
		if deleted != nil {
			ofKey := func(row map[string]string) bool { return row[key] == deleted[key] }
			if slices.ContainsFunc(got, func(row map[string]string) bool { return ofKey(row) && got.current(row, key) }) {
				t.Fatalf("%v was not deleted", deleted)
			}
			m.rows = append(slices.DeleteFunc(m.rows, ofKey), slices.DeleteFunc(slices.Clone(got), func(row map[string]string) bool { return !ofKey(row) })...)
		}
		sameLines(t, "stored rows", got.lines(), m.rows.lines())
		current := slices.DeleteFunc(slices.Clone(got), func(row map[string]string) bool { return !got.current(row, key) })
		if head := target().Head(); !head.Schema.Equal(m.shape.Schema) || head.Rewrites != m.shape.Rewrites || head.Altered || head.Position != plan.Position ||
			mode != history.Append && head.Rows != int64(len(current)) {
			t.Fatalf("head %+v, want %d rows and %+v", head, len(current), m.shape)
		}
		s.maintain(s.random.IntN(3) == 0)
	}
	if len(s.staging.claims)+len(s.staging.pieces) > 0 {
		t.Fatalf("%d claims and %d pieces are left", len(s.staging.claims), len(s.staging.pieces))
	}
}
