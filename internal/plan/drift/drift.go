// Package drift compares a target table's schema with its source's.
package drift

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
)

// Drift is how a source differs from its target, and what can be made of that.
type Drift struct {
	// Changes describes each difference that a reader of the target would see.
	Changes []string
	// Added lists the source's ids of the new columns.
	Added []int32
	// Renamed means that only a new schema can carry the source's names.
	Renamed bool
	// Incompatible means that the target's schema can't hold the source's rows.
	Incompatible bool
	// Revalued means that values may have changed in rows that report no change.
	Revalued bool
	// Kept is the target's columns, tied to the source as it is now.
	Kept change.Schema
	// Extended is Kept with the new columns. It is void if Renamed or Incompatible.
	Extended change.Schema
}

// String lists the changes.
func (d Drift) String() string { return strings.Join(d.Changes, "; ") }

// Compare matches columns by source name, and what is left over by id.
func Compare(target, source change.Schema) Drift {
	return compare(target, source, matchColumns(target, source, true))
}

// Describe says what became of each column, by its id, where names have passed from one column to another.
func Describe(target, source change.Schema) string {
	return compare(target, source, matchColumns(target, source, false)).String()
}

func compare(target, source change.Schema, match []int) Drift {
	d := Drift{Kept: change.Schema{Columns: slices.Clone(target.Columns), Key: target.Key}}
	taken := make([]bool, len(source.Columns))
	for i, j := range match {
		column := &d.Kept.Columns[i]
		if j >= 0 {
			taken[j] = true
			d.compareColumn(column, source.Columns[j])
		} else if !column.Dropped {
			column.Dropped = true
			d.notef("column %s was dropped", column.Source)
		}
	}
	d.Extended = change.Schema{Columns: slices.Clone(d.Kept.Columns), Key: target.Key}
	names := map[string]bool{}
	for _, column := range target.Columns {
		names[strings.ToLower(column.Name)] = true
	}
	for j, column := range source.Columns {
		if !taken[j] {
			d.notef("column %s was added", column.Source)
			d.Added = append(d.Added, column.ID)
			d.Extended.Columns = append(d.Extended.Columns, column)
			d.Renamed = d.Renamed || names[strings.ToLower(column.Name)]
		}
	}
	if !slices.EqualFunc(target.Key, source.Key, func(t, s change.KeyPart) bool { return match[t.Column] == s.Column && t.Fold == s.Fold }) {
		d.notef("the key changed")
		d.Incompatible = true
	}
	return d
}

// matchColumns returns, for each target column, its source column or -1.
func matchColumns(target, source change.Schema, namesFirst bool) []int {
	type identity struct {
		name      string
		id        int32
		companion bool
	}
	match := slices.Repeat([]int{-1}, len(target.Columns))
	taken := make([]bool, len(source.Columns))
	for _, byName := range []bool{namesFirst, !namesFirst} {
		identify := func(c change.Column) identity {
			if byName {
				return identity{name: c.Source, companion: c.Companion}
			}
			return identity{id: c.ID, companion: c.Companion}
		}
		free := map[identity]int{}
		for j, column := range source.Columns {
			if !taken[j] {
				free[identify(column)] = j
			}
		}
		for i, column := range target.Columns {
			if j, ok := free[identify(column)]; ok && match[i] < 0 && !taken[j] && (byName || !column.Dropped) {
				match[i], taken[j] = j, true
			}
		}
	}
	return match
}

func (d *Drift) compareColumn(kept *change.Column, now change.Column) {
	switch {
	case kept.Source != now.Source:
		d.notef("column %s was renamed to %s", kept.Source, now.Source)
		d.Renamed = true
	case kept.Dropped:
		d.notef("column %s was added again", now.Source)
		d.Revalued = true
	case kept.ID != now.ID:
		d.Revalued = true // the same name on another column, which readers can't tell
	}
	if kept.Type != now.Type || !KeepsValues(kept.SourceType, now.SourceType) {
		d.notef("column %s changed from %s to %s", now.Source, kept.SourceType, now.SourceType)
		d.Revalued = true
		d.Incompatible = d.Incompatible || kept.Type != now.Type
	}
	kept.ID, kept.SourceType, kept.Dropped = now.ID, now.SourceType, false
}

// KeepsValues reports whether ALTER COLUMN between two types that map alike is
// known to leave every value as it was. Only widening is. The server pads, rounds and
// transcodes without reporting any row as changed, and it cuts trailing spaces off a
// value that is too long, or anything at all under SET ANSI_WARNINGS OFF.
func KeepsValues(from, to string) bool {
	fromBase, fromSize, _ := strings.Cut(from, "(")
	toBase, toSize, _ := strings.Cut(to, "(")
	switch fromBase + ">" + toBase {
	case "varchar>varchar", "nvarchar>nvarchar", "varchar>nvarchar", "varbinary>varbinary":
		return length(fromSize) <= length(toSize)
	case "tinyint>smallint":
		return true
	case "decimal>numeric", "numeric>decimal":
		return fromSize == toSize // a hashed column's target type doesn't show them
	}
	return from == to
}

// length reads what follows the bracket in varchar(9) or varchar(max).
func length(size string) int {
	n, err := strconv.Atoi(strings.TrimSuffix(size, ")"))
	if err != nil {
		return math.MaxInt
	}
	return n
}

func (d *Drift) notef(format string, names ...any) {
	d.Changes = append(d.Changes, fmt.Sprintf(format, names...))
}
