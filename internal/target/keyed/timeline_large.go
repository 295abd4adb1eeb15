package keyed

import (
	"bytes"
	"errors"
	"slices"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/largerow"
)

var errTooManyStates = errors.New("the rows that the changes end don't fit in memory")

// applyInParts applies changes in as many parts as the rows that they end need. A few
// bytes of deletes can end gigabytes, which a history must read and write again.
func (e *edit) applyInParts(b *change.Batch, rows []int) error {
	states, err := e.statesBefore(b, rows)
	if errors.Is(err, errTooManyStates) {
		if err := e.applyInParts(b, rows[:len(rows)/2]); err != nil {
			return err
		}
		return e.applyInParts(b, rows[len(rows)/2:])
	} else if err != nil {
		return err
	}
	largerow.Dropped(b.Size())
	out := e.t.newSink(e.ctx, e.stored)
	return e.keep(out, out.write(e.apply(b, rows, states)))
}

// checkStates is called as the old rows of some changes are read.
func (e *edit) checkStates(old *change.Batch, changes int) error {
	if int64(old.Size()) <= e.t.shared.writerBytes/4 {
		return nil
	}
	if err := e.enterLargeRows(); err != nil || changes == 1 {
		return err
	}
	return errTooManyStates
}

// enterLargeRows takes the turn for large rows, for the rest of the edit.
func (e *edit) enterLargeRows() (err error) {
	if e.leave == nil {
		e.leave, err = largerow.Enter(e.ctx)
	}
	return err
}

func (e *edit) leaveLargeRows() {
	if e.leave != nil {
		e.leave()
		e.leave = nil
	}
}

// withKeyBytesOnly returns a view of a batch in which all bytes but the key's are empty.
func withKeyBytesOnly(s change.Schema, b *change.Batch) *change.Batch {
	view, empty := *b, make([]uint32, b.Len())
	view.Columns = slices.Clone(b.Columns)
	for i := range s.Columns {
		if v := &view.Columns[i]; v.HeldAsBytes && !slices.ContainsFunc(s.Key, func(p change.KeyPart) bool { return p.Column == i }) {
			v.Bytes, v.Ends = nil, empty
		}
	}
	return &view
}

// sameValues reports whether two rows have the same values in the source's columns.
func (e *edit) sameValues(a *change.Batch, i int, b *change.Batch, j int) bool {
	for c := range e.source.Columns {
		switch v, w := &a.Columns[c], &b.Columns[c]; {
		case v.Nulls[i] != w.Nulls[j]:
			return false
		case v.Nulls[i]:
		case v.HeldAsBytes && !bytes.Equal(v.BytesAt(i), w.BytesAt(j)), !v.HeldAsBytes && v.Ints[i] != w.Ints[j]:
			return false
		}
	}
	return true
}
