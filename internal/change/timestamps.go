package change

import (
	"slices"
	"strings"
)

// WallClock reports whether the column holds times without a zone, as datetime does.
// They are stored as TimestampNTZ, or as the Timestamp that shows the same time in UTC.
func (c Column) WallClock() bool {
	base, _, _ := strings.Cut(c.SourceType, "(")
	return (c.Type.Kind == Timestamp || c.Type.Kind == TimestampNTZ) && (base == "datetime" || base == "smalldatetime" || base == "datetime2")
}

// Shifts reports whether an engine moves the column's times into the session's zone, though they have none.
func (c Column) Shifts() bool { return c.WallClock() && c.Type.Kind == Timestamp }

// WithWallClock returns the schema with its wall-clock columns of one kind. Both kinds hold the same numbers.
func (s Schema) WithWallClock(kind Kind) Schema {
	other := func(c Column) bool { return c.WallClock() && c.Type.Kind != kind }
	if !slices.ContainsFunc(s.Columns, other) {
		return s
	}
	s.Columns = slices.Clone(s.Columns)
	for i, c := range s.Columns {
		if other(c) {
			s.Columns[i].Type.Kind = kind
		}
	}
	return s
}

// WallClock returns the kind of the table's wall-clock columns, or of any that it gains.
func (h Head) WallClock() Kind {
	if i := slices.IndexFunc(h.Schema.Columns, Column.WallClock); i >= 0 {
		return h.Schema.Columns[i].Type.Kind
	} else if h.NTZ {
		return TimestampNTZ
	}
	return Timestamp
}
