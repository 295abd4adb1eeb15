package capture

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
)

func TestStoredValuesHashAsTheSourcesDo(t *testing.T) {
	t.Parallel()
	cases := [][2]string{
		{"datetime2(6)", "'1969-12-31 23:59:59.999999'"}, {"datetimeoffset(3)", "'2024-03-10 02:30:00.123 -05:30'"}, {"datetime", "'2024-02-29T23:59:59.997'"},
		{"decimal(9,3)", "10"}, {"real", "1e20"}, {"bit", "0"}, {"int", "NULL"}, {"nvarchar(9)" + caseless, "N'Straße '"}, {"varbinary(4)", "0x0100"},
	}
	for _, c := range typeCases {
		if !slices.Contains([]string{"datetime2", "datetimeoffset", "sql_variant"}, c.declared) {
			cases = append(cases, [2]string{c.declared, c.literal})
		}
	}
	columns, literals, names := "", "", []string{"id"}
	for i, c := range cases {
		columns, literals, names = columns+fmt.Sprintf(", c%d %s NULL", i, c[0]), literals+", "+c[1], append(names, fmt.Sprint("c", i))
	}
	r := newRig(t, "CREATE TABLE t (id varchar(9)"+caseless+" PRIMARY KEY"+columns+"); INSERT t VALUES ('Key '"+literals+")")
	read := func(s *Source) *change.Batch {
		all := change.NewBatch(s.Schema)
		err := s.Read(t.Context(), change.Range{}, func(b *change.Batch) error {
			for row := range b.Len() {
				all.AppendRow(b, row)
			}
			return nil
		})
		if err != nil || all.Len() != 1 {
			t.Fatalf("read %d rows: %v", all.Len(), err)
		}
		return all
	}
	plain, hashed := r.table("t", Selection{}), r.table("t", Selection{HashColumns: names})
	stored, want := read(plain), read(hashed)
	for i, c := range hashed.Schema.Columns {
		once, twice := change.Vector{HeldAsBytes: true}, change.Vector{HeldAsBytes: true}
		if err := must(hashed.Hasher(plain.Schema.Columns[i], c, false))(t.Context(), &once, &stored.Columns[i]); err != nil {
			t.Fatal(err)
		}
		if err := must(hashed.Hasher(c, c, true))(t.Context(), &twice, &once); err != nil {
			t.Fatal(err)
		}
		for _, got := range []change.Vector{once, twice} {
			if !slices.Equal(got.Bytes, want.Columns[i].Bytes) || !slices.Equal(got.Nulls, want.Columns[i].Nulls) {
				t.Errorf("%s: got %s, and a load %s", c.SourceType, got.Bytes, want.Columns[i].Bytes)
			}
		}
	}
}
