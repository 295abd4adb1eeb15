package datafile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakefeed/lakefeed/internal/change"
)

// julian1970 is the Julian day of 1970-01-01, from which INT96 timestamps count.
const julian1970 = 2440588

var errTooLarge = errors.New("a page of the Parquet file holds too much to be read at once")

// source is where a column's values come from. After another engine's OPTIMIZE
// the same type may be stored in another way.
type source struct {
	target change.Type
	// leaf is the column's number in the file, or -1.
	leaf   int
	stored parquet.Kind
	// unit is that of a timestamp that is stored as INT64.
	unit time.Duration
}

func newSource(c change.Column, leaf *parquet.Column) (source, error) {
	s := source{target: c.Type, leaf: -1, unit: time.Microsecond}
	if leaf == nil {
		return s, nil
	}
	if !leaf.Leaf() || leaf.Repeated() {
		return s, fmt.Errorf("column %s is nested in the file, but %s in the table", c.Name, c.Type)
	}
	s.leaf, s.stored = leaf.Index(), leaf.Type().Kind()
	scale := 0
	if logical := leaf.Type().LogicalType(); logical != nil {
		switch t := logical.Value.(type) {
		case *format.DecimalType:
			scale = int(t.Scale)
		case *format.TimestampType:
			s.unit = t.Unit.Value.Duration()
		}
	}
	if !s.fits() || scale != int(c.Type.Scale) {
		return s, fmt.Errorf("column %s is %s in the file, but %s in the table", c.Name, leaf.Type(), c.Type)
	}
	return s, nil
}

func (s source) fits() bool {
	switch s.target.Kind {
	case change.Decimal:
		return s.stored == parquet.Int32 || s.stored == parquet.Int64 || s.stored == parquet.ByteArray || s.stored == parquet.FixedLenByteArray
	case change.Timestamp, change.TimestampNTZ:
		return s.stored == parquet.Int64 || s.stored == parquet.Int96
	default:
		return format.Type(s.stored) == physical(s.target)
	}
}

func (s source) reset(v *change.Vector) {
	*v = change.Vector{HeldAsBytes: s.target.HeldAsBytes(), Nulls: v.Nulls[:0], Ints: v.Ints[:0], Bytes: v.Bytes[:0], Ends: v.Ends[:0]}
}

// decode replaces the content of v with the first n values of a page.
func (s source) decode(v *change.Vector, data encoding.Values, n int) error {
	s.reset(v)
	if n == 0 {
		return nil
	}
	v.Nulls = append(v.Nulls, make([]bool, n)...)
	switch {
	case s.stored != parquet.ByteArray && s.stored != parquet.FixedLenByteArray:
		v.Ints = s.appendNumbers(v.Ints, data, n)
		if v.HeldAsBytes {
			for _, number := range v.Ints {
				appendWide(v, number>>63, number)
			}
			v.Ints = v.Ints[:0]
		}
	case s.target.Kind == change.Decimal:
		return s.decodeDecimals(v, data, n)
	default:
		values, offsets := data.ByteArray()
		v.Bytes = append(v.Bytes, values[offsets[0]:offsets[n]]...)
		for _, end := range offsets[1 : n+1] {
			v.Ends = append(v.Ends, end-offsets[0])
		}
	}
	return nil
}

func (s source) appendNumbers(dst []int64, data encoding.Values, n int) []int64 {
	switch s.stored {
	case parquet.Boolean:
		packed := data.Boolean()
		for i := range n {
			dst = append(dst, int64(packed[i/8]>>(i%8)&1))
		}
	case parquet.Int32:
		for _, value := range data.Int32()[:n] {
			dst = append(dst, int64(value))
		}
	case parquet.Int96:
		for _, value := range data.Int96()[:n] {
			nanos := int64(value[1])<<32 | int64(value[0])
			dst = append(dst, (int64(value[2])-julian1970)*(24*time.Hour).Microseconds()+nanos/1000)
		}
	case parquet.Float:
		for _, value := range data.Float()[:n] {
			dst = append(dst, int64(math.Float64bits(float64(value))))
		}
	case parquet.Double:
		for _, value := range data.Double()[:n] {
			dst = append(dst, int64(math.Float64bits(value)))
		}
	default:
		dst = append(dst, data.Int64()[:n]...)
		for i := 0; s.unit != time.Microsecond && i < n; i++ {
			if s.unit == time.Millisecond {
				dst[i] *= 1000
			} else {
				dst[i] = time.Unix(0, dst[i]).UnixMicro()
			}
		}
	}
	return dst
}

// decodeDecimals reads big-endian two's complement numbers of any length.
func (s source) decodeDecimals(v *change.Vector, data encoding.Values, n int) error {
	for i := range n {
		var value []byte
		if s.stored == parquet.ByteArray {
			values, offsets := data.ByteArray()
			value = values[offsets[i]:offsets[i+1]]
		} else {
			values, size := data.FixedLenByteArray()
			value = values[i*size : (i+1)*size]
		}
		if len(value) == 0 || len(value) > wideBytes {
			return errDamaged
		}
		high := int64(int8(value[0])) >> 7
		low := high
		for _, b := range value {
			high, low = high<<8|int64(uint64(low)>>56), low<<8|int64(b)
		}
		if v.HeldAsBytes {
			appendWide(v, high, low)
		} else {
			v.Ints = append(v.Ints, low)
		}
	}
	return nil
}

func appendWide(v *change.Vector, high, low int64) {
	v.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Bytes, uint64(high)), uint64(low))
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
}
