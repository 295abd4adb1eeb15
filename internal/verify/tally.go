package verify

import (
	"context"

	"github.com/lakefeed/lakefeed/internal/scratch"
)

// The sides, in the order in which they are read.
const (
	inTarget = iota
	inBacklog
	goneInBacklog
	inSource
	inChanges
)

// tally is what the sides hold of one key. rows is the source's row hashes less the target's.
type tally struct {
	inSource, inTarget int64
	rows               uint64
	changed            bool
}

func (t tally) with(r scratch.Record) tally {
	switch r.Side {
	case inSource:
		t.inSource, t.rows = t.inSource+1, t.rows+r.Value
	case inTarget:
		t.inTarget, t.rows = t.inTarget+1, t.rows-r.Value
	case inBacklog:
		t.inTarget, t.rows = 1, -r.Value
	case goneInBacklog:
		t.inTarget, t.rows = 0, 0
	default:
		t.changed = true
	}
	return t
}

func eachKey(ctx context.Context, s *scratch.Spill, visit func(hash, tally)) error {
	tallies := map[hash]tally{}
	for part := range s.Parts() {
		clear(tallies)
		if err := s.Read(ctx, part, func(r scratch.Record) { tallies[r.Key] = tallies[r.Key].with(r) }); err != nil {
			return err
		}
		for key, t := range tallies {
			visit(key, t)
		}
	}
	return nil
}
