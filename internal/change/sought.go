package change

import (
	"bytes"
	"context"
)

// Condition is a column and a value for it, as a person typed them.
type Condition struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Sought is a value to be found in one of a target's columns.
type Sought struct {
	// Forms has each way in which the column may hold it, the plain one first.
	Forms Vector
	Fold  Fold
	// Collation is nil if the Fold joins all that the source does.
	Collation Collation
}

// Matcher returns what tells whether the source takes a stored value for the sought one.
func (s Sought) Matcher(ctx context.Context) func(v *Vector, row int) (bool, error) {
	if !s.Forms.HeldAsBytes {
		return func(v *Vector, row int) (bool, error) { return !v.Nulls[row] && v.Ints[row] == s.Forms.Ints[0], nil }
	}
	folded := map[string]bool{}
	for i := range s.Forms.Ends {
		folded[string(s.Fold.AppendKey(nil, s.Forms.BytesAt(i)))] = true
	}
	foldSuffices := s.Collation == nil || s.Collation.FoldsASCII() && IsASCII(s.Forms.BytesAt(0))
	collates := s.collator(ctx)
	var scratch []byte
	return func(v *Vector, row int) (bool, error) {
		if v.Nulls[row] {
			return false, nil
		}
		value := v.BytesAt(row)
		if scratch = s.Fold.AppendKey(scratch[:0], value); folded[string(scratch)] {
			return true, nil
		}
		if s.Collation == nil || foldSuffices && IsASCII(value) {
			return false, nil
		}
		return collates(value)
	}
}

// collator asks the server about each spelling that has the sought text's sketch, once.
func (s Sought) collator(ctx context.Context) func(text []byte) (bool, error) {
	var sketch func(dst, text []byte) []byte
	var wanted, scratch []byte
	answers := map[string]bool{}
	return func(text []byte) (_ bool, err error) {
		if sketch == nil {
			if sketch, err = s.Collation.Sketcher(ctx); err != nil {
				return false, err
			}
			wanted = sketch(nil, s.Forms.BytesAt(0))
		}
		if scratch = sketch(scratch[:0], text); !bytes.Equal(scratch, wanted) {
			return false, nil
		}
		if _, asked := answers[string(text)]; !asked {
			classes, err := s.Collation.Classes(ctx, []string{string(s.Forms.BytesAt(0)), string(text)})
			if err != nil {
				return false, err
			}
			answers[string(text)] = classes[1] == 0
		}
		return answers[string(text)], nil
	}
}
