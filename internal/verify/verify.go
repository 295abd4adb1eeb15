// Package verify compares a target's rows with its source's.
package verify

import (
	"context"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/scratch"
)

// MaxSuspects bounds the differing rows that are kept, to be named or repaired. All are counted.
const MaxSuspects = 100_000

// Rows hands batches to visit, which keeps none. It may be called again.
type Rows func(ctx context.Context, visit func(*change.Batch) error) error

// Sides is what to compare. All have rows of Schema.
type Sides struct {
	Schema         change.Schema
	Source, Target Rows
	// Backlog, if set, is called before Source. Its changes are laid over the target's rows.
	Backlog Rows
	// Changes is called after Source if the sides differ, and has every later
	// change up to then. It is nil if the source tracks none.
	Changes Rows
	// EstimatedRows sizes the work, and Scratch is the folder for it. Only hashes are written there.
	EstimatedRows int64
	Scratch       string
}

// Outcome is the result of a comparison.
type Outcome struct {
	report.Differences
	// Rows counts the source's rows.
	Rows int64

	sides    Sides
	hasher   *hasher
	suspects map[hash]kind
}

// Compare finds the rows that differ. The target is one version and the source
// keeps moving, so a key that changed in between proves nothing either way, and
// is left out. Any other key has had the same row all along.
func Compare(ctx context.Context, sides Sides) (*Outcome, error) {
	o := &Outcome{sides: sides, hasher: newHasher(sides.Schema)}
	s := scratch.NewSpill(sides.Scratch, sides.EstimatedRows)
	defer s.Close()
	read := func(side byte, rows Rows) error {
		return rows(ctx, func(b *change.Batch) error { return o.spillBatch(s, side, b) })
	}
	if err := read(inTarget, sides.Target); err != nil {
		return nil, err
	}
	if sides.Backlog != nil {
		if err := read(inBacklog, sides.Backlog); err != nil {
			return nil, err
		}
	}
	if err := read(inSource, sides.Source); err != nil {
		return nil, err
	}
	if err := o.judgeAll(ctx, s); err != nil || o.Total() == 0 || sides.Changes == nil {
		return o, err
	}
	if err := read(inChanges, sides.Changes); err != nil {
		return nil, err
	}
	return o, o.judgeAll(ctx, s)
}

func (o *Outcome) judgeAll(ctx context.Context, s *scratch.Spill) error {
	o.Differences, o.Rows, o.suspects = report.Differences{Keys: []report.Difference{}}, 0, map[hash]kind{}
	return eachKey(ctx, s, o.judge)
}

func (o *Outcome) spillBatch(s *scratch.Spill, side byte, b *change.Batch) error {
	for row := range b.Len() {
		record := side
		if side == inBacklog && b.Ops[row] == change.Delete {
			record = goneInBacklog
		}
		if err := s.Add(scratch.Record{Side: record, Key: o.hasher.key(b, row), Value: o.hasher.row(b, row)}); err != nil {
			return err
		}
	}
	return nil
}

type kind string

const (
	missing   kind = "missing"
	extra     kind = "extra"
	different kind = "different"
)

func (o *Outcome) judge(key hash, t tally) {
	o.Rows += t.inSource
	keyless := len(o.sides.Schema.Key) == 0
	var found kind
	switch {
	case t.changed:
		o.Pending++
		return
	case t.inSource > t.inTarget && (t.inTarget == 0 || keyless):
		found, o.Missing = missing, o.Missing+t.inSource-t.inTarget
	case t.inTarget > t.inSource && (t.inSource == 0 || keyless):
		found, o.Extra = extra, o.Extra+t.inTarget-t.inSource
	case t.inSource != t.inTarget || t.rows != 0:
		found, o.Different = different, o.Different+1
	default:
		return
	}
	if len(o.suspects) < MaxSuspects {
		o.suspects[key] = found
	}
}
