package readers

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// athenaName keeps to a-z, 0-9 and the underscore: Athena creates tables with other names, but may then fail to query them.
func athenaName(name string) string {
	var out strings.Builder
	for _, r := range norm.NFD.String(strings.ToLower(name)) {
		switch {
		case 'a' <= r && r <= 'z' || '0' <= r && r <= '9':
			out.WriteRune(r)
		case unicode.IsLetter(r):
			fmt.Fprintf(&out, "u%04x", r)
		case !unicode.IsMark(r):
			out.WriteByte('_')
		}
	}
	return out.String()
}

func athena(s *script, l lake) error {
	if err := needsFirstProtocol("Athena's CREATE TABLE", l.tables); err != nil {
		return fmt.Errorf("%w\nAthena's queries can read these tables as they are. For that, add an entry with type: glue under catalogs, and no script is needed", err)
	}
	s.line("-- Athena takes one statement at a time, on engine version 3.")
	l.warnOfForeignS3(s)
	names := nameTables(l.tables, func(t Table) objectName {
		return objectName{database: athenaName(l.naming.joined(t)), table: athenaName(t.Table)}
	})
	for i, name := range names {
		s.once("CREATE DATABASE IF NOT EXISTS %s;", backticked(name.database))
		s.begin(l.tables[i], name)
		s.line("CREATE EXTERNAL TABLE IF NOT EXISTS %s.%s\n  LOCATION %s\n  TBLPROPERTIES ('table_type' = 'DELTA');",
			backticked(name.database), backticked(name.table), backslashed(l.uri()+l.relative(l.tables[i])))
	}
	return nil
}
