package capture

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
)

// The server judges each text, and the stored value must be found just when the server finds the row.
func TestSeekAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	cases := []struct{ declared, literal, equal, other, bad string }{
		{"bit", "1", "true", "0", "yes"},
		{"tinyint", "200", "200", "2", "256"},
		{"bigint", "-9000000000", "-9000000000", "0", ""},
		{"real", "0.1", "0.1", "0.2", "1e99"},
		{"float", "1e100", "1E+100", "1", "x1"},
		{"decimal(9,2)", "-0.5", "-0.500", "0.5", "-0.504"},
		{"decimal(30,0)", "123456789012345678901", "123456789012345678901", "1", "1e3"},
		{"money", "12.5", "12.5", "12", "$12.5"},
		{"date", "'0001-02-03'", "0001-02-03", "2001-02-03", "03/02/0001"},
		{"time(3)", "'01:02:03.5'", "01:02:03.5", "01:02:03", "1 am"},
		{"datetime", "'2024-02-29T23:59:59.997'", "2024-02-29 23:59:59.997", "2024-02-29", "2023-02-29"},
		{"datetime2(7)", "'2024-02-29T01:02:03.1234567'", "2024-02-29T01:02:03.1234567", "2024-02-29T01:02:03", "2024-02-29T01:02:03Z"},
		{"datetimeoffset(0)", "'2024-02-29T01:00:00+01:00'", "2024-02-29T00:00:00Z", "2024-02-29T01:00:00Z", "2024-02-29T01:00:00"},
		{"uniqueidentifier", "'6F9619FF-8B86-D011-B42D-00C04FC964FF'", "6f9619ff-8b86-d011-b42d-00c04fc964ff", "ff19966f-868b-11d0-b42d-00c04fc964ff", "6f96"},
		{"binary(3)", "0x1F2E", "0x1f2e", "0x1f", "0x1g"},
		{"varbinary(3)", "0x1F00", "0x1f", "0x", "0x7"},
		{"char(5)", "'Ann'", "ANN", "An", strings.Repeat("a", 4001)},
		{"varchar(3)", "'Ann'", "ann  ", "Anne", strings.Repeat("a", 4001)},
		{"nvarchar(max)", "N'it''s ]--'", "IT'S ]--", "' OR 1=1 --", strings.Repeat("a", 4001)},
		{"nvarchar(9) COLLATE Latin1_General_CI_AS", "N'Straße'", "STRASSE", "Strase", strings.Repeat("a", 4001)},
		{"nvarchar(9) COLLATE Latin1_General_CI_AI", "N'Rene'", "rené", "renée", strings.Repeat("a", 4001)},
		{"nvarchar(9) COLLATE Latin1_General_CS_AS", "N'Ann'", "Ann ", "ann", strings.Repeat("a", 4001)},
		{"datetime", "'2024-02-29T01:02:03.003'", "2024-02-29T01:02:03.003", "2024-02-29T01:02:03.01", "2024-02-29T01:02:03.004"},
		{"smalldatetime", "'2024-02-29T01:02:00'", "2024-02-29T01:02:00", "2024-02-29", "2024-02-29T01:02:03"},
		{"datetime2(1)", "'2024-02-29T01:02:03.5'", "2024-02-29T01:02:03.50", "2024-02-29", "2024-02-29T01:02:03.51"},
	}
	var columns, literals, names []string
	for i, c := range cases {
		name := fmt.Sprint("c", i)
		columns, literals, names = append(columns, name+" "+c.declared), append(literals, c.literal), append(names, name)
	}
	r := newRig(t, fmt.Sprintf("CREATE TABLE T (%s, x xml); INSERT T VALUES (%s, NULL)", strings.Join(columns, ", "), strings.Join(literals, ", ")))
	for _, hashed := range [][]string{nil, names} {
		s := r.table("T", Selection{Mode: Full, HashColumns: hashed})
		stored := change.NewBatch(s.Schema)
		if err := s.Read(t.Context(), change.Range{}, func(b *change.Batch) error { stored.AppendRow(b, 0); return nil }); err != nil {
			t.Fatal(err)
		}
		for i, c := range cases {
			column := s.Schema.Columns[i]
			for text, want := range map[string]bool{c.equal: true, c.other: false} {
				inSource := must(s.HasRows(t.Context(), []change.Column{column}, []string{text}))
				inTarget := must(must(s.Seek(t.Context(), column, text)).Matcher(t.Context())(&stored.Columns[i], 0))
				if inSource != want || inTarget != want {
					t.Errorf("%s = %q, hashed %t: the source finds it: %t, the target: %t", c.declared, text, hashed != nil, inSource, inTarget)
				}
			}
			if _, err := s.Seek(t.Context(), column, c.bad); err == nil || c.bad != "" && strings.Contains(err.Error(), c.bad) {
				t.Errorf("%s = %.20q gives %v", c.declared, c.bad, err)
			}
		}
		_, err := s.Seek(t.Context(), s.Schema.Columns[len(cases)], "<a/>")
		expectError(t, err, "xml, which can't be compared")
		if text := 18; hashed != nil && must(must(s.Seek(t.Context(), s.Schema.Columns[text], string(stored.Columns[text].Bytes))).Matcher(t.Context())(&stored.Columns[text], 0)) {
			t.Error("a hash is found in the target, though the source can't be asked for it")
		}
	}
}
