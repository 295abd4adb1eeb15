package testrig

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// deltaTypes names ClickHouse's types as Delta does.
var deltaTypes = map[string]string{
	"Bool": "boolean", "Int8": "byte", "Int16": "short", "Int32": "integer", "Int64": "long",
	"Float32": "float", "Float64": "double", "String": "string", "Date32": "date",
	"DateTime64(6)": "timestamp", "DateTime64(6, 'UTC')": "timestamp",
}

// rowBinary is the unread rest of ClickHouse's RowBinary output. Its text
// formats clamp timestamps to the years 1900 to 2299.
type rowBinary []byte

func (b *rowBinary) take(n int) []byte {
	head := (*b)[:n]
	*b = (*b)[n:]
	return head
}

func (b *rowBinary) length() int {
	n, size := binary.Uvarint(*b)
	b.take(size)
	return int(n)
}

func (b *rowBinary) bytes() []byte { return b.take(b.length()) }

func (b *rowBinary) integer(size int) int64 {
	var wide [8]byte
	copy(wide[8-size:], b.take(size))
	return int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*size)
}

func (b *rowBinary) decimal(precision, scale int) string {
	size := 16
	if precision <= 9 {
		size = 4
	} else if precision <= 18 {
		size = 8
	}
	digits := b.take(size)
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(n, unit).FloatString(scale)
}

// decoder returns a function that takes one value of a Delta type, or nil.
func (b *rowBinary) decoder(deltaType string) func() string {
	var precision, scale int
	if _, err := fmt.Sscanf(deltaType, "decimal(%d,%d)", &precision, &scale); err == nil {
		return func() string { return b.decimal(precision, scale) }
	}
	integer := func(size int) func() string {
		return func() string { return strconv.FormatInt(b.integer(size), 10) }
	}
	micros := func() string { return Cell(time.UnixMicro(b.integer(8))) }
	return map[string]func() string{
		"byte": integer(1), "short": integer(2), "integer": integer(4), "long": integer(8),
		"boolean":   func() string { return Cell(b.integer(1) != 0) },
		"float":     func() string { return Cell(math.Float32frombits(uint32(b.integer(4)))) },
		"double":    func() string { return Cell(math.Float64frombits(uint64(b.integer(8)))) },
		"string":    func() string { return Cell(string(b.bytes())) },
		"binary":    func() string { return Cell(b.bytes()) },
		"date":      func() string { return dateCell(b.integer(4)) },
		"timestamp": micros, "timestamp_ntz": micros,
	}[deltaType]
}

// deltaTypeOf names a ClickHouse type. The declared type settles only what
// ClickHouse cannot tell: binary from string, a date read as a number, and a time without a zone.
func deltaTypeOf(name, declared string) string {
	switch {
	case name == "String" && declared == "binary", name == "Int32" && declared == "date", name == "DateTime64(6)" && declared == "timestamp_ntz":
		return declared
	case strings.HasPrefix(name, "Decimal("):
		return strings.ToLower(strings.ReplaceAll(name, " ", ""))
	}
	return deltaTypes[name]
}

func decodeRowBinary(b rowBinary, declared map[string]string) (*Table, error) {
	count := b.length()
	t := &Table{}
	for range count {
		t.Columns = append(t.Columns, string(b.bytes()))
	}
	decoders, nullable := make([]func() string, count), make([]bool, count)
	for i, column := range t.Columns {
		name := string(b.bytes())
		if name, nullable[i] = strings.CutPrefix(name, "Nullable("); nullable[i] {
			name = strings.TrimSuffix(name, ")")
		}
		t.Types = append(t.Types, deltaTypeOf(name, declared[column]))
		if decoders[i] = b.decoder(t.Types[i]); decoders[i] == nil {
			return nil, fmt.Errorf("column %s has the unsupported type %s", column, name)
		}
	}
	for len(b) > 0 {
		row := make([]string, count)
		for i := range row {
			if nullable[i] && b.integer(1) != 0 {
				row[i] = Null
			} else {
				row[i] = decoders[i]()
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return t, nil
}
