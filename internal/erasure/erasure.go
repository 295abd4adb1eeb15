// Package erasure finds the stored rows that a request to be forgotten means.
//
// Those are the rows with the given values. In a history they take the other states of their keys
// with them, unless a key lives on with other values: an earlier address is the same person's, and
// a journal that lost only a key's delete would show the row again.
package erasure

import (
	"context"
	"slices"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/history"
)

// Term is a stored column, and the value that a row must have in it.
type Term struct {
	Column change.Column
	change.Sought
}

// Scan visits some columns of all stored rows.
type Scan func(ctx context.Context, columns []change.Column, visit func(*change.Batch) error) error

// Found is the rows to erase.
type Found struct {
	// Current counts those that the table takes the source to have, and History the others.
	Current, History int64
	Filter           change.Filter
}

// finder reads batches of the key's columns, then the terms' others, then the mode's.
type finder struct {
	mode   history.Mode
	schema change.Schema
	terms  []matcher
	// keys has those of the matching rows, in a table with several rows for a key.
	keys    map[string]*states
	scratch []byte
}

type matcher struct {
	column  int
	matches func(*change.Vector, int) (bool, error)
}

// states sums up the rows of one key.
type states struct {
	rows, matching int64
	// latest is the position of a journal's last row.
	latest string
	// lives means that the last row has not ended, and doomed that it matches.
	lives, doomed bool
}

func (s *states) goWhole() bool { return !s.lives || s.doomed }

// Find reads a table once, or twice if it has matching rows whose keys may have others.
func Find(ctx context.Context, head change.Head, terms []Term, scan Scan) (Found, error) {
	f := newFinder(ctx, head, terms)
	found := Found{Filter: change.Filter{Columns: f.schema.Columns, Matches: f.pick}}
	err := scan(ctx, f.schema.Columns, f.eachRow(func(b *change.Batch, row int, matches bool) {
		switch {
		case !matches:
		case len(f.schema.Key) > 0:
			f.keys[string(f.key(b, row))] = &states{}
		case f.ended(b, row):
			found.History++
		default:
			found.Current++
		}
	}))
	if err == nil && len(f.keys) > 0 {
		err = scan(ctx, f.schema.Columns, f.eachRow(f.noteState))
	}
	for _, s := range f.keys {
		switch {
		case !s.goWhole():
			found.History += s.matching
		case s.lives:
			found.Current, found.History = found.Current+1, found.History+s.rows-1
		default:
			found.History += s.rows
		}
	}
	return found, err
}

func newFinder(ctx context.Context, head change.Head, terms []Term) *finder {
	f := &finder{mode: history.Mode(head.History.Mode), keys: map[string]*states{}}
	place := func(c change.Column) int {
		if at := slices.IndexFunc(f.schema.Columns, func(placed change.Column) bool { return placed.Name == c.Name }); at >= 0 {
			return at
		}
		f.schema.Columns = append(f.schema.Columns, c)
		return len(f.schema.Columns) - 1
	}
	if f.mode == history.SCD2 || f.mode == history.Append {
		for _, part := range head.Schema.Key {
			f.schema.Key = append(f.schema.Key, change.KeyPart{Column: place(head.Schema.Columns[part.Column]), Fold: part.Fold})
		}
	}
	for _, term := range terms {
		f.terms = append(f.terms, matcher{place(term.Column), term.Matcher(ctx)})
	}
	f.schema.Columns = append(f.schema.Columns, f.mode.Columns()...)
	return f
}

func (f *finder) eachRow(visit func(b *change.Batch, row int, matches bool)) func(*change.Batch) error {
	return func(b *change.Batch) (err error) {
		for row := range b.Len() {
			matches := true
			for i := 0; matches && i < len(f.terms); i++ {
				if matches, err = f.terms[i].matches(&b.Columns[f.terms[i].column], row); err != nil {
					return err
				}
			}
			visit(b, row, matches)
		}
		return nil
	}
}

func (f *finder) key(b *change.Batch, row int) []byte {
	f.scratch = f.schema.AppendKey(f.scratch[:0], b, row)
	return f.scratch
}

func (f *finder) ended(b *change.Batch, row int) bool {
	switch f.mode {
	case history.None:
		return false
	case history.Append:
		return history.ReadEntry(b, row).Deletes
	}
	return f.mode.Marks().Read(b.Columns[len(b.Columns)-len(f.mode.Columns()):], row).Ended
}

func (f *finder) noteState(b *change.Batch, row int, matches bool) {
	s := f.keys[string(f.key(b, row))]
	if s == nil {
		return
	}
	if s.rows++; matches {
		s.matching++
	}
	last := !f.ended(b, row)
	if f.mode == history.Append {
		position := history.ReadEntry(b, row).Position
		last, s.latest = position >= s.latest, max(position, s.latest)
	}
	if last {
		s.lives, s.doomed = !f.ended(b, row), matches
	}
}

func (f *finder) pick(_ context.Context, b *change.Batch) (rows []int, err error) {
	err = f.eachRow(func(b *change.Batch, row int, matches bool) {
		if s := f.keys[string(f.key(b, row))]; matches || s != nil && s.goWhole() {
			rows = append(rows, row)
		}
	})(b)
	return rows, err
}
