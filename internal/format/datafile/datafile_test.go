package datafile

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func column(name string, kind change.Kind, digits ...uint8) change.Column {
	c := change.Column{Name: name, Type: change.Type{Kind: kind}}
	if kind == change.Decimal {
		c.Type.Precision, c.Type.Scale = digits[0], digits[1]
	}
	return c
}

func readAll(data []byte, columns ...change.Column) (*change.Batch, error) {
	r, err := Open(bytes.NewReader(data), int64(len(data)), columns)
	if err != nil {
		return nil, err
	}
	all := change.NewBatch(change.Schema{Columns: columns})
	return all, r.Scan(func(b *change.Batch) error {
		AppendRows(all, b, 0, b.Len())
		return nil
	})
}

func written(t *testing.T, b *change.Batch, columns ...change.Column) (data []byte, stats string) {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, columns, &parquet.Snappy, func() int { return 1 })
	if err := w.Write(b); err != nil {
		t.Fatal(err)
	}
	if size, err := w.Close(); err != nil || size != int64(out.Len()) {
		t.Fatalf("size %d of %d: %v", size, out.Len(), err)
	}
	return out.Bytes(), w.Stats(nil)
}

func TestStringBoundsEncloseTheValue(t *testing.T) {
	runes := rapid.SampledFrom([]rune{0, 'a', 0x7F, 'é', 0xD7FF, 0xFFFD, 0xFFFF, utf8.MaxRune})
	rapid.Check(t, func(t *rapid.T) {
		s := []byte(rapid.StringOfN(runes, 8, 60, -1).Draw(t, "s"))
		low, high := cutString(s), raiseString(s)
		if bytes.Compare(low, s) > 0 || high != nil && bytes.Compare(high, s) < 0 || !utf8.Valid(low) || !utf8.Valid(high) || len(high) > maxBoundBytes+1 {
			t.Fatalf("%q to %q", low, high)
		}
	})
}

func TestStatisticsSpanRowGroups(t *testing.T) {
	columns := []change.Column{column("n", change.Decimal, 10, 3), column("s", change.String), column("at", change.Timestamp)}
	b := change.NewBatch(change.Schema{Columns: columns})
	for i := range 3 * stride {
		b.Ops = append(b.Ops, change.Load)
		b.Columns[0].AppendInt(int64(5 - i))
		b.Columns[1].AppendString(strings.Repeat("x", min(i, 3)))
		if i < stride {
			b.Columns[2].AppendNull()
		} else {
			b.Columns[2].AppendInt(int64(i - 5000))
		}
	}
	data, stats := written(t, b, columns...)
	const want = `{"numRecords":12288,"minValues":{"at":"1969-12-31T23:59:59.999Z","n":-12.282,"s":""},` +
		`"maxValues":{"at":"1970-01-01T00:00:00.008Z","n":0.005,"s":"xxx"},"nullCount":{"at":4096,"n":0,"s":0}}`
	if stats != want {
		t.Errorf("got  %s\nwant %s", stats, want)
	}
	if got, err := readAll(data, columns...); err != nil || !bytes.Equal(got.Encode(nil), b.Encode(nil)) {
		t.Errorf("the rows differ: %v", err)
	}
}

func TestDecimalBoundsSurviveADouble(t *testing.T) {
	const loose, tight = `{"tightBounds":false,"numRecords":1,`, `{"numRecords":1,`
	for _, c := range []struct {
		scale            uint8
		unscaled         int64
		start, low, high string
	}{
		{4, 123456789012345, tight, "12345678901.2345", "12345678901.2345"},
		{4, 12345678901234500, tight, "1234567890123.45", "1234567890123.45"},
		{4, 12345678901234567, loose, "1234567890123.45", "1234567890123.46"},
		{4, -12345678901234567, loose, "-1234567890123.46", "-1234567890123.45"},
		{4, 99999999999999999, loose, "9999999999999.99", "10000000000000.00"},
		{18, -1234567890123456, loose, "-0.00123456789012346", "-0.00123456789012345"},
		{1, 123456789012345678, loose, "12345678901234567", "12345678901234568"},
		{0, 999999999999999999, tight, "999999999999999999", "999999999999999999"},
		{4, 999999999999999999, tight, "", ""},
		{4, -999999999999999999, tight, "", ""},
	} {
		n := column("n", change.Decimal, 18, c.scale)
		b := change.NewBatch(change.Schema{Columns: []change.Column{n}})
		b.Ops = append(b.Ops, change.Load)
		b.Columns[0].AppendInt(c.unscaled)
		want := c.start
		if c.low != "" {
			want += `"minValues":{"n":` + c.low + `},"maxValues":{"n":` + c.high + `},`
		}
		if _, got := written(t, b, n); got != want+`"nullCount":{"n":0}}` {
			t.Errorf("%d at scale %d: got %s, want %s", c.unscaled, c.scale, got, want)
		}
	}
}

func TestADamagedPageIsAnError(t *testing.T) {
	c := column("s", change.Binary)
	b := change.NewBatch(change.Schema{Columns: []change.Column{c}})
	b.Ops = append(b.Ops, change.Load)
	b.Columns[0].AppendString("a value")
	data, _ := written(t, b, c)
	for _, damaged := range [][]byte{bytes.Replace(data, []byte("value"), []byte("valve"), 1), data[:len(data)-1], data[20:]} {
		if _, err := readAll(damaged, c); err == nil {
			t.Errorf("%q was read", damaged)
		}
	}
}

func TestReadsHowOtherWritersStoreTheSameTypes(t *testing.T) {
	dir := t.TempDir()
	testrig.Python(t, testrig.Local(dir), `
import pyarrow.parquet as pq
D = decimal.Decimal
def table(unit):
    return pa.table({
        "AT": pa.array([-1000, None, 86400001000], pa.timestamp("us", "UTC")).cast(pa.timestamp(unit, "UTC")),
        "narrow": pa.array([D("-0.01"), None, D("999.99")], pa.decimal128(5, 2)),
        "wide": pa.array([D("-0.01"), None, D("999.99")], pa.decimal128(20, 2)),
        "text": ["a", None, ""], "flag": [True, None, False]})
pq.write_table(table("us"), args[0] + "/int96", use_deprecated_int96_timestamps=True)
pq.write_table(table("ms"), args[0] + "/millis", data_page_version="2.0", use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"})
pq.write_table(table("ns"), args[0] + "/nanos", store_decimal_as_integer=True, row_group_size=1)`, dir)
	columns := []change.Column{
		column("at", change.Timestamp), column("narrow", change.Decimal, 5, 2), column("wide", change.Decimal, 20, 2),
		column("text", change.String), column("flag", change.Bool), column("absent", change.Int32),
	}
	nulls := []bool{false, true, false}
	want := &change.Batch{Ops: make([]change.Op, 3), Columns: []change.Vector{
		{Nulls: nulls, Ints: []int64{-1000, 0, 86400001000}},
		{Nulls: nulls, Ints: []int64{-1, 0, 99999}},
		{HeldAsBytes: true, Nulls: nulls, Ends: []uint32{16, 16, 32}, Bytes: slices.Concat(bytes.Repeat([]byte{255}, 16), make([]byte, 13), []byte{1, 0x86, 0x9F})},
		{HeldAsBytes: true, Nulls: nulls, Ends: []uint32{1, 1, 1}, Bytes: []byte("a")},
		{Nulls: nulls, Ints: []int64{1, 0, 0}},
		{Nulls: []bool{true, true, true}, Ints: make([]int64, 3)},
	}}
	for _, name := range []string{"int96", "millis", "nanos"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(data, columns...); err != nil || !bytes.Equal(got.Encode(nil), want.Encode(nil)) {
			t.Errorf("%s: %v: %+v", name, err, got)
		}
		for _, wrong := range []change.Column{column("text", change.Int64), column("narrow", change.Decimal, 5, 1)} {
			if _, err := readAll(data, wrong); err == nil || !strings.Contains(err.Error(), wrong.Name) {
				t.Errorf("%s as %s: %v", wrong.Name, wrong.Type, err)
			}
		}
	}
}
