//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// These take a table and a round's number.
const (
	insertion   = "INSERT %[1]s (id, n) VALUES (1000 + %[2]d, 0)"
	everyChange = insertion + "; UPDATE %[1]s SET n += 1 WHERE id %% 50 = %[2]d %% 50; DELETE %[1]s WHERE id = %[2]d"
)

// sparkDoesUpkeep has Spark compact, checkpoint and vacuum two tables while the agent merges
// into them. Under on_gap: hold, lakefeed can't hide a wrong row by loading again.
func sparkDoesUpkeep(t *testing.T, e *engine) {
	db, names := newDatabase(t), []string{"Fast", "Compatible"}
	db.AllowSnapshots()
	for _, name := range names {
		db.Exec("CREATE TABLE " + name + ` (id int PRIMARY KEY, n int, at datetime DEFAULT '1753-01-01', instant datetimeoffset DEFAULT '0001-01-01',
			day date DEFAULT '1582-10-10', price money DEFAULT 1234567890123.4567, text nvarchar(9) DEFAULT N'表😀')`)
		db.Exec("INSERT " + name + " (id, n) SELECT value, 0 FROM GENERATE_SERIES(1, 300)")
		db.EnableCT(name)
	}
	l := newLake(t, db, "{name: dbo.Fast, on_gap: hold}", "{name: dbo.Compatible, on_gap: hold, delta_profile: compatible, target_latency: 500ms}")
	l.lakefeed(t, "sync")
	l.start(t, "Spark beside it")
	round := 0
	change := func(table, sql string) error {
		round++
		return db.Try(fmt.Sprintf(sql, table, round))
	}
	// Spark writes timestamps as INT96. ClickHouse can't read the year 1 in that, and DuckDB takes it for its session's time.
	duckDB, settled := startDuckDB(t), map[string]*testrig.Table{}
	duckDB.run(t, "SET TimeZone = 'UTC'")
	settle := func() {
		for _, name := range names {
			testrig.Check(t, change(name, everyChange))
			want := selected(t, db, "SELECT * FROM "+name)
			eventually(t, func() (err error) {
				if settled[name], err = duckDB.query(t.Context(), "SELECT * FROM "+duckDB.delta(t, l.folder("delta", name), newest)); err != nil {
					return err
				}
				return difference(settled[name], want)
			})
		}
	}
	// beside runs a statement while a few changes flow. Spark gives up a compaction if another
	// commit touches its files, as an endless stream would always do.
	beside := func(table, changes, sql string) {
		var flowing errgroup.Group
		flowing.Go(func() (err error) {
			for i := 0; i < 3 && err == nil; i++ {
				err = change(table, changes)
				time.Sleep(time.Second)
			}
			return err
		})
		_, err := e.query(t.Context(), fmt.Sprintf(sql, e.delta(t, l.folder("delta", table), newest)))
		if testrig.Check(t, flowing.Wait()); err != nil && !strings.Contains(err.Error(), "DELTA_CONCURRENT") {
			t.Fatalf("%s: %v", sql, err)
		}
	}

	// Spark refuses to write old dates until it is told their calendar.
	e.run(t, "SET spark.sql.parquet.datetimeRebaseModeInWrite=CORRECTED")
	e.run(t, "SET spark.sql.parquet.int96RebaseModeInWrite=CORRECTED")
	for _, name := range names {
		beside(name, everyChange, "ALTER TABLE %s SET TBLPROPERTIES (delta.checkpointInterval = 1)") // at each of Spark's commits
		within(t, 5*patience, func() error {
			beside(name, insertion, "OPTIMIZE %s")
			return optimizedBySpark(t, l.folder("delta", name))
		})
	}
	settle()
	for _, name := range names {
		age(t, l.folder("delta", name))
		beside(name, everyChange, "VACUUM %s")
	}
	settle()
	l.lakefeed(t, "maintain")
	// Without a retention it would also take staged files, so this one runs while there are none.
	e.run(t, "SET spark.databricks.delta.retentionDurationCheck.enabled=false")
	for _, name := range names {
		files := filepath.Join(l.folder("delta", name), "*.parquet")
		before, _ := filepath.Glob(files)
		e.run(t, "VACUUM "+e.delta(t, l.folder("delta", name), newest)+" RETAIN 0 HOURS")
		if after, _ := filepath.Glob(files); len(after) >= len(before) {
			t.Errorf("VACUUM left %d of the %d files of %s", len(after), len(before), name)
		}
	}
	settle()
	l.lakefeed(t, "verify")
	for _, name := range names {
		e.reads(t, exhibit{folder: l.folder("delta", name), rows: settled[name]})
	}
}

// optimizedBySpark demands a commit that adds one of Spark's files, and its checkpoint.
func optimizedBySpark(t *testing.T, folder string) error {
	for entry, err := range delta.Entries(t.Context(), storage.NewLocal(folder), 0, openLog(t, folder).Version()) {
		if testrig.Check(t, err); slices.ContainsFunc(entry.Adds, func(a delta.Add) bool { return strings.HasSuffix(a.Path, ".snappy.parquet") }) {
			_, err := os.Stat(logFile(folder, entry.Version, "checkpoint.parquet"))
			return err
		}
	}
	return fmt.Errorf("no compaction by Spark is in %s", folder)
}

// age makes the live files and their deletion vectors old enough for a vacuum, which must yet know to keep them.
func age(t *testing.T, folder string) {
	then := time.Now().AddDate(0, -1, 0)
	for add := range openLog(t, folder).Files() {
		testrig.Check(t, os.Chtimes(filepath.Join(folder, add.Path), then, then))
		if add.DeletionVector != nil {
			name, err := add.DeletionVector.FileName(storage.NewLocal(folder))
			testrig.Check(t, err)
			testrig.Check(t, os.Chtimes(filepath.Join(folder, name), then, then))
		}
	}
}
