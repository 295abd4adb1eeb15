package testrig

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Null is the cell of a NULL. No string has this text, since a backslash is doubled.
const Null = `\N`

// TimestampLayout spells a timestamp cell, in UTC.
const TimestampLayout = "2006-01-02 15:04:05.000000"

// Table is what a reader saw. Every reader spells cells alike:
//
//	NULL            \N
//	boolean         true
//	integers        -9223372036854775808
//	float, double   the shortest text that reads back: 0.1, 1e+21, NaN, +Inf
//	decimal(p,s)    all s digits: -0.50
//	date            0001-01-01
//	timestamp       9999-12-31 23:59:59.999999, and so is timestamp_ntz
//	string          as it is, but for \\, \t, \n and \r
//	binary          lower-case hex: 00ff
type Table struct {
	Columns []string
	Types   []string   // Delta's names: long, decimal(19,4), binary
	Rows    [][]string // sorted by their cells as text
}

// Lines returns each row as tab-separated cells, of all columns or of those
// named, sorted as text. It panics on a name that the table lacks.
func (t *Table) Lines(columns ...string) []string {
	picked := make([]int, len(columns))
	for i, name := range columns {
		if picked[i] = slices.Index(t.Columns, name); picked[i] < 0 {
			panic(fmt.Sprintf("no column %q among %q", name, t.Columns))
		}
	}
	lines := make([]string, len(t.Rows))
	for i, row := range t.Rows {
		if len(picked) > 0 {
			row = make([]string, len(picked))
			for j, c := range picked {
				row[j] = t.Rows[i][c]
			}
		}
		lines[i] = strings.Join(row, "\t")
	}
	slices.Sort(lines)
	return lines
}

// Diff describes the first difference between two tables, or returns "".
func (t *Table) Diff(other *Table) string {
	if !slices.Equal(t.Columns, other.Columns) || !slices.Equal(t.Types, other.Types) {
		return fmt.Sprintf("columns %q %q, against %q %q", t.Columns, t.Types, other.Columns, other.Types)
	}
	for i := range max(len(t.Rows), len(other.Rows)) {
		if a, b := rowAt(t, i), rowAt(other, i); !slices.Equal(a, b) {
			return fmt.Sprintf("%d rows against %d; row %d is %.200q against %.200q", len(t.Rows), len(other.Rows), i, a, b)
		}
	}
	return ""
}

func rowAt(t *Table, i int) []string {
	if i < len(t.Rows) {
		return t.Rows[i]
	}
	return nil
}

var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")
)

// Cell spells a Go value as a Table would. A time.Time is a timestamp; give a
// date or a decimal as a string.
func Cell(value any) string {
	switch v := value.(type) {
	case nil:
		return Null
	case string:
		return escaper.Replace(v)
	case []byte:
		return hex.EncodeToString(v)
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case time.Time:
		return v.UTC().Format(TimestampLayout)
	default:
		return fmt.Sprint(v)
	}
}

// Line spells a row of Go values as Table.Lines would.
func Line(values ...any) string {
	cells := make([]string, len(values))
	for i, v := range values {
		cells[i] = Cell(v)
	}
	return strings.Join(cells, "\t")
}

const secondsPerDay = 24 * 60 * 60

func dateCell(days int64) string {
	return time.Unix(days*secondsPerDay, 0).UTC().Format(time.DateOnly)
}
