package readers

import (
	"fmt"

	"github.com/lakefeed/lakefeed/internal/names"
)

func athena(s *script, l lake) error {
	if err := needsFirstProtocol("Athena's CREATE TABLE", l.tables); err != nil {
		return fmt.Errorf("%w\nAthena's queries can read these tables as they are. For that, add an entry with type: glue under catalogs, and no script is needed", err)
	}
	s.line("-- Athena takes one statement at a time, on engine version 3.")
	l.warnOfForeignS3(s)
	named := nameTables(l.tables, func(t Table) objectName {
		return objectName{database: names.Athena(l.naming.joined(t)), table: names.Athena(t.name())}
	})
	for i, name := range named {
		s.once("CREATE DATABASE IF NOT EXISTS %s;", backticked(name.database))
		s.begin(l.tables[i], name)
		s.line("CREATE EXTERNAL TABLE IF NOT EXISTS %s.%s\n  LOCATION %s\n  TBLPROPERTIES ('table_type' = 'DELTA');",
			backticked(name.database), backticked(name.table), backslashed(l.uri()+l.relative(l.tables[i])))
	}
	return nil
}
