package capture

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lakefeed/lakefeed/internal/change"
)

// maxTypedBytes fits every type of parameter that a value is sent as.
const maxTypedBytes = 4000

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// declaredAs reverses column.declared.
func declaredAs(stored change.Column) column {
	base, rest, _ := strings.Cut(strings.TrimSuffix(stored.SourceType, ")"), "(")
	before, after, _ := strings.Cut(rest, ",")
	first, _ := strconv.Atoi(before) // 0 for max, and for none
	second, _ := strconv.Atoi(after)
	c := column{id: stored.ID, name: stored.Source, base: base}
	switch base {
	case "decimal", "numeric":
		c.precision, c.scale = uint8(first), uint8(second)
	case "time", "datetime2", "datetimeoffset":
		c.scale = uint8(first)
	case "char", "varchar", "binary", "varbinary":
		c.length = first
	case "nchar", "nvarchar":
		c.length = 2 * first
	case "rowversion":
		c.base = "timestamp"
	}
	return c
}

// typed returns a person's text as the driver would deliver that value of the column. The server
// is not asked to, since it rounds, cuts off, and takes an empty text for 0. No error has the text.
func (c column) typed(text string) (driver.Value, error) {
	value, example := c.parse(text)
	switch {
	case example == "":
		return nil, fmt.Errorf("column %s is a %s, which can't be compared. Name the rows by another column", c.name, c.declared())
	case len(text) > maxTypedBytes:
		return nil, fmt.Errorf("the value for column %s has over %d bytes. Name the rows by another column", c.name, maxTypedBytes)
	case value == nil:
		return nil, fmt.Errorf("the value for column %s is no %s. Write it like %s", c.name, c.declared(), example)
	}
	return value, nil
}

// parse returns nil for a text that is no such value, and no example for a type that it can't take.
func (c column) parse(text string) (_ driver.Value, example string) {
	switch target, convert := c.mapping(); c.base {
	case "bit":
		return orNil(strconv.ParseBool(text)), "1"
	case "tinyint":
		n, err := strconv.ParseUint(text, 10, 8)
		return orNil(int64(n), err), "42"
	case "smallint", "int", "bigint":
		return orNil(strconv.ParseInt(text, 10, map[string]int{"smallint": 16, "int": 32, "bigint": 64}[c.base])), "42"
	case "real", "float":
		return orNil(strconv.ParseFloat(text, map[string]int{"real": 32, "float": 64}[c.base])), "1.5"
	case "decimal", "numeric", "money", "smallmoney":
		digits := withScale(text, int(target.Scale))
		if !convert(&change.Vector{}, row{digits}) {
			return nil, "12.5"
		}
		return digits, "12.5"
	case "date":
		return c.parseTime(text, time.DateOnly), "2024-02-29"
	case "time":
		return c.parseTime(text, time.TimeOnly), "23:59:59"
	case "datetime", "smalldatetime", "datetime2":
		return c.parseTime(text, "2006-01-02T15:04:05", time.DateTime, time.DateOnly), "2024-02-29T23:59:00"
	case "datetimeoffset":
		return c.parseTime(text, time.RFC3339, time.DateTime+" Z07:00"), "2024-02-29T23:59:59+01:00"
	case "uniqueidentifier":
		id, err := uuid.Parse(text)
		for _, group := range [][]byte{id[:4], id[4:6], id[6:8]} {
			slices.Reverse(group)
		}
		return orNil(id[:], err), "6F9619FF-8B86-D011-B42D-00C04FC964FF"
	case "binary", "varbinary", "timestamp":
		value, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
		if c.base == "binary" {
			value = append(value, make([]byte, max(c.length-len(value), 0))...)
		}
		return orNil(value, err), "0x1F2E"
	case "char", "nchar":
		width := map[string]int{"char": c.length, "nchar": c.length / 2}[c.base]
		return text + strings.Repeat(" ", max(width-utf8.RuneCountInString(text), 0)), "text"
	case "varchar", "nvarchar", "hierarchyid":
		return text, "text"
	}
	return nil, ""
}

func orNil[T bool | int64 | float64 | []byte](value T, err error) driver.Value {
	if err != nil {
		return nil
	}
	return value
}

// withScale spells a number with so many decimals, or returns nil if that would round it.
func withScale(text string, scale int) []byte {
	if !plainNumber.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	if needed, _ := number.FloatPrec(); needed > scale {
		return nil
	}
	return []byte(number.FloatString(scale))
}

// parseTime takes a fraction after the seconds of any layout.
func (c column) parseTime(text string, layouts ...string) driver.Value {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil && c.holdsTime(t) {
			return t
		}
	}
	return nil
}

// holdsTime reports whether the column has a time without rounding it. The source would find a rounded one, and the target none.
func (c column) holdsTime(t time.Time) bool {
	switch nanos := t.Nanosecond(); c.base {
	case "smalldatetime":
		return t.Second() == 0 && nanos == 0
	case "datetime":
		return slices.Contains([]int{0, 3e6, 7e6}, nanos%1e7)
	default:
		return nanos%int(math.Pow10(9-int(c.scale))) == 0
	}
}
