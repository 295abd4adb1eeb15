//go:build interop

package interop

import (
	"regexp"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/ops/readers"
	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
	"github.com/lakefeed/lakefeed/internal/testing/sqlsim/sqltest"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// sparkRunsTheDatabricksScript runs it twice, without what only Unity Catalog has, on a table that stores times as UTC.
func sparkRunsTheDatabricksScript(t *testing.T, e *engine) {
	// In the session's zone the second is skipped by the clocks, and the next two are shown alike.
	times := []string{"0001-01-01 00:00:00", "2024-03-10 02:30:00", "2024-11-03 08:30:00", "2024-11-03 09:30:00", "9999-12-31 23:59:59.999999"}
	db := sqltest.Start(t).NewDatabase(t, "Shop")
	db.Exec("CREATE TABLE T (at datetime2(6) PRIMARY KEY, sent datetimeoffset(6))")
	for _, at := range times {
		db.Exec("INSERT T VALUES ('" + at + "', '" + at + " +00:00')")
	}
	l := newLake(t, db, "{name: dbo.T, timestamp_type: utc}")
	l.lakefeed(t, "sync")
	stored, err := keyed.Open(t.Context(), storage.NewLocal(l.folder("delta", "T")), keyed.NewShared(keyed.SharedOptions{}), keyed.Options{})
	testrig.Check(t, err)
	defer stored.Close()

	script, err := readers.Script(readers.Databricks, config.Storage{Type: config.StorageS3, S3Bucket: "lake"}, readers.Naming{Database: "spark_catalog"},
		[]readers.Table{{Name: report.Name{Database: "Shop", Schema: "dbo", Table: "T"}, Folder: "T", Schema: stored.Head().Schema}})
	testrig.Check(t, err)
	script = regexp.MustCompile(`--.*|CREATE (EXTERNAL LOCATION|CATALOG)[^;]*;`).ReplaceAllString(script, "")
	for statement := range strings.SplitSeq(strings.Repeat(strings.ReplaceAll(script, "s3://lake/T", l.folder("delta", "T")), 2), ";") {
		if strings.TrimSpace(statement) != "" {
			e.run(t, statement)
		}
	}
	for _, at := range times {
		got := e.run(t, "SELECT CAST(at AS STRING) AS at FROM dbo.t_wall_clock WHERE sent = TIMESTAMP '"+at+"Z' AND at = TIMESTAMP_NTZ '"+at+"'").Lines()
		if len(got) != 1 || got[0] != at {
			t.Errorf("the view shows %s as %q", at, got)
		}
	}
}
