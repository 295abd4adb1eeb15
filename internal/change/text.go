package change

import (
	"encoding/hex"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// AppendText appends a value that is not NULL as text that reads back exactly:
// a string as it is, binary as 0x and hex, and times as in ISO 8601.
func (v *Vector) AppendText(dst []byte, t Type, row int) []byte {
	switch t.Kind {
	case String:
		return append(dst, v.BytesAt(row)...)
	case Binary:
		return hex.AppendEncode(append(dst, "0x"...), v.BytesAt(row))
	case Bool:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case Float32:
		return strconv.AppendFloat(dst, v.FloatAt(row), 'g', -1, 32)
	case Float64:
		return strconv.AppendFloat(dst, v.FloatAt(row), 'g', -1, 64)
	case Date:
		return time.Unix(v.Ints[row]*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
	case Timestamp:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000Z")
	case TimestampNTZ:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000")
	case Decimal:
		return v.appendDecimal(dst, int(t.Scale), row)
	default:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	}
}

func (v *Vector) appendDecimal(dst []byte, scale, row int) []byte {
	first := len(dst)
	if v.HeldAsBytes {
		raw := v.BytesAt(row)
		n := new(big.Int).SetBytes(raw)
		if raw[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		dst = n.Append(dst, 10)
	} else {
		dst = strconv.AppendInt(dst, v.Ints[row], 10)
	}
	if scale == 0 {
		return dst
	}
	if dst[first] == '-' {
		first++
	}
	for len(dst)-first <= scale {
		dst = slices.Insert(dst, first, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
