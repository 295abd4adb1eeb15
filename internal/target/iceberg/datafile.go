package iceberg

import (
	"encoding/binary"
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakefeed/lakefeed/internal/format/delta"
)

// ownFile matches the names of lakefeed's data files. Only their bounds are taken
// over: other writers cut a maximum short, which Delta allows and Iceberg doesn't.
var ownFile = regexp.MustCompile(`^part-[0-9a-f-]{36}\.parquet$`)

type deltaStats struct {
	MinValues, MaxValues map[string]json.RawMessage
	NullCount            map[string]int64
}

func newFile(content ice.ManifestEntryContent, uri string, rows, size int64) (*ice.DataFileBuilder, error) {
	return ice.NewDataFileBuilder(*ice.UnpartitionedSpec, content, uri, ice.ParquetFile, nil, nil, nil, rows, size)
}

// describeData takes a file's statistics from the Delta log, where they count deleted rows too.
func describeData(f File, uri string, schema *ice.Schema) (ice.DataFile, error) {
	b, err := newFile(ice.EntryContentData, uri, f.Rows, f.Add.Size)
	if err != nil {
		return nil, err
	}
	var stats deltaStats
	if usable := ownFile.MatchString(f.Add.Path) && json.Unmarshal([]byte(f.Add.Stats), &stats) == nil; !usable {
		return b.Build(), nil
	}
	values, nulls, lower, upper := map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}
	for _, field := range schema.Fields() {
		if n, counted := stats.NullCount[field.Name]; counted {
			values[field.ID], nulls[field.ID] = f.Rows, n
		}
		if low, high := bound(field.Type, stats.MinValues[field.Name]), bound(field.Type, stats.MaxValues[field.Name]); low != nil && high != nil {
			lower[field.ID], upper[field.ID] = low, high
		}
	}
	return b.ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper).Build(), nil
}

// bound turns a Delta bound into Iceberg's binary form, or returns nil. Floats
// get none, since the two formats order NaN and the zeros differently.
func bound(t ice.Type, value json.RawMessage) []byte {
	le := binary.LittleEndian
	var text string
	quoted := len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil
	switch t := t.(type) {
	case ice.StringType:
		if quoted {
			return []byte(text)
		}
	case ice.Int32Type:
		if n, err := strconv.ParseInt(string(value), 10, 32); err == nil {
			return le.AppendUint32(nil, uint32(n))
		}
	case ice.Int64Type:
		if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return le.AppendUint64(nil, uint64(n))
		}
	case ice.DateType:
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return le.AppendUint32(nil, uint32(day.Unix()/(24*60*60)))
		}
	case ice.TimestampTzType:
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return le.AppendUint64(nil, uint64(at.UnixMicro()))
		}
	case ice.TimestampType:
		if at, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
			return le.AppendUint64(nil, uint64(at.UnixMicro()))
		}
	case ice.DecimalType:
		return decimalBound(string(value), t.Scale())
	}
	return nil
}

// maxDecimalBits keeps a bound to 7 bytes. ClickHouse misreads a negative one of 8, and skips the file.
const maxDecimalBits = 55

// decimalBound is the unscaled value in two's complement, big-endian, in as few bytes as hold it.
func decimalBound(text string, scale int) []byte {
	value, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	if !value.Mul(value, new(big.Rat).SetInt(unit)).IsInt() {
		return nil
	}
	n := value.Num()
	if n.BitLen() > maxDecimalBits {
		return nil
	}
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	inverted := n.Not(n).FillBytes(make([]byte, n.BitLen()/8+1))
	for i := range inverted {
		inverted[i] ^= 0xff
	}
	return inverted
}

// File is a live data file. Rows counts its deleted rows too.
type File struct {
	Add  delta.Add
	Rows int64
}
