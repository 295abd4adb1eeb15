package datafile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
)

// statsColumns is how many leading columns get statistics, as in Spark.
const statsColumns = 32

type fileStats struct {
	NumRecords int64                      `json:"numRecords"`
	MinValues  map[string]json.RawMessage `json:"minValues,omitempty"`
	MaxValues  map[string]json.RawMessage `json:"maxValues,omitempty"`
	NullCount  map[string]int64           `json:"nullCount"`
}

// Stats returns Delta's statistics of a closed file, for the first columns and the key.
//
// If one column can have no bounds, as with a NaN, no column has any: delta-rs's
// to_pyarrow_table takes a gap among them for NULL, and its filters skip the file.
func (w *Writer) Stats(key []change.KeyPart) string {
	s, complete := fileStats{w.rows, map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]int64{}}, true
	for i, c := range w.columns {
		if i >= statsColumns && !slices.ContainsFunc(key, func(p change.KeyPart) bool { return p.Column == i }) {
			continue
		}
		low, high, nulls := w.columnBounds(i)
		if s.NullCount[c.Name] = nulls; nulls == w.rows || c.Type.Kind == change.Bool || c.Type.Kind == change.Binary {
			continue
		}
		if high != nil {
			s.MinValues[c.Name], s.MaxValues[c.Name] = spell(c.Type, low, false), spell(c.Type, high, true)
		}
		complete = complete && s.MinValues[c.Name] != nil && s.MaxValues[c.Name] != nil
	}
	if !complete {
		s.MinValues, s.MaxValues = nil, nil
	}
	text, _ := json.Marshal(s) // spell writes only valid JSON
	return string(text)
}

// columnBounds joins the row groups' bounds. One group without any leaves the file without.
func (w *Writer) columnBounds(column int) (low, high []byte, nulls int64) {
	t, known := w.columns[column].Type, true
	for _, g := range w.groups {
		s := &g.Columns[column].MetaData.Statistics
		nulls += s.NullCount
		if len(s.MaxValue) == 0 {
			known = known && s.NullCount == g.NumRows
			continue
		}
		if high == nil || compareBounds(t, s.MinValue, low) < 0 {
			low = s.MinValue
		}
		if high == nil || compareBounds(t, s.MaxValue, high) > 0 {
			high = s.MaxValue
		}
	}
	if !known {
		return nil, nil, nulls
	}
	return low, high, nulls
}

func compareBounds(t change.Type, a, b []byte) int {
	switch {
	case t.Kind == change.String:
		return bytes.Compare(a, b)
	case t.HeldAsBytes():
		return compareWide(a, b)
	case t.Kind == change.Float32 || t.Kind == change.Float64:
		return cmp.Compare(plainFloat(a), plainFloat(b))
	}
	return cmp.Compare(plainInt(a), plainInt(b))
}

func plainInt(b []byte) int64 {
	if len(b) == 4 {
		return int64(int32(le.Uint32(b)))
	}
	return int64(le.Uint64(b))
}

func plainFloat(b []byte) float64 {
	if len(b) == 4 {
		return float64(math.Float32frombits(le.Uint32(b)))
	}
	return math.Float64frombits(le.Uint64(b))
}

// spell returns a bound as JSON, or nil if not every reader would read it right.
func spell(t change.Type, bound []byte, upper bool) []byte {
	switch t.Kind {
	case change.String:
		text, _ := json.Marshal(string(bound))
		return text
	case change.Float32, change.Float64:
		// With all of a double's digits, it is exact at whichever width it is parsed.
		return strconv.AppendFloat(nil, plainFloat(bound), 'e', -1, 64)
	case change.Decimal:
		return spellDecimal(t, bound)
	case change.Date:
		return spellTime(time.Unix(plainInt(bound)*24*60*60, 0), `"2006-01-02"`)
	case change.Timestamp, change.TimestampNTZ:
		at, end := time.UnixMicro(plainInt(bound)), `Z"`
		if t.Kind == change.TimestampNTZ {
			end = `"`
		}
		if upper {
			ceiling := at.Add(time.Millisecond - time.Microsecond)
			if ceiling.UTC().Year() > 9999 { // a common way to say "for ever"
				return spellTime(at, `"2006-01-02T15:04:05.000000`+end)
			}
			at = ceiling
		}
		return spellTime(at, `"2006-01-02T15:04:05.000`+end)
	default:
		return strconv.AppendInt(nil, plainInt(bound), 10)
	}
}

func spellTime(at time.Time, layout string) []byte {
	if at = at.UTC(); at.Year() < 1 || at.Year() > 9999 {
		return nil
	}
	return at.AppendFormat(nil, layout)
}

func spellDecimal(t change.Type, bound []byte) []byte {
	n := new(big.Int)
	if !t.HeldAsBytes() {
		n.SetInt64(plainInt(bound))
	} else if n.SetBytes(bound); int8(bound[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*wideBytes))
	}
	sign, scale := "", int(t.Scale)
	if n.Sign() < 0 {
		sign = "-"
	}
	digits := n.Abs(n).String()
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	return []byte(sign + digits)
}
