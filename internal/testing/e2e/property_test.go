package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// TestProperty changes a table's rows, schema and settings at random, while the agent is
// killed, stopped and run as a pass. The target must end equal to the source,
// also when only a checkpoint is left of its log. It needs no simulator.
func TestProperty(t *testing.T) {
	seed, runs := seed(t), uint64(1)
	if long() {
		runs = 5
	}
	for run := range runs {
		for _, tracking := range []string{ct, cdc} {
			t.Run(fmt.Sprint(tracking, "_", run), func(t *testing.T) {
				t.Parallel()
				s := newShifting(newWorld(t, t.TempDir(), tracking, local), rand.New(rand.NewPCG(seed, run)))
				for range 4 {
					for range 6 {
						s.step()
					}
					s.check()
				}
				s.checkFromCheckpoint()
			})
		}
	}
}

// columnTypes gives each type a random literal, and a type that it can become.
var columnTypes = []struct {
	name, wider string
	literal     func(n int) string
}{
	{"int", "bigint", func(n int) string { return fmt.Sprint(n - 500) }},
	{"tinyint", "smallint", func(n int) string { return fmt.Sprint(n % 256) }},
	{"decimal(9,2)", "decimal(20,4)", func(n int) string { return fmt.Sprintf("%d.%02d", n-500, n%100) }},
	{"decimal(9,2)", "decimal(20,2)", func(n int) string { return fmt.Sprintf("%d.%02d", n-500, n%100) }},
	{"real", "float", func(n int) string { return fmt.Sprintf("%d.1", n) }},
	{"varchar(20)", "nvarchar(50)", func(n int) string { return fmt.Sprintf("'it''s %d '", n) }},
	{"nvarchar(20)", "nvarchar(max)", func(n int) string { return fmt.Sprintf("N'表%d'", n) }},
	{"date", "datetime2(3)", func(n int) string { return fmt.Sprintf("'%d-02-28'", 1500+n) }},
	{"varbinary(8)", "varbinary(max)", func(n int) string { return fmt.Sprintf("0x%04x", n) }},
	{"bit", "int", func(n int) string { return fmt.Sprint(n % 2) }},
}

type shiftingColumn struct {
	name string
	kind int // in columnTypes
}

// shifting is the table Things, whose key is a case-insensitive string and a number.
type shifting struct {
	*world
	random   *rand.Rand
	columns  []shiftingColumn
	instance int // under CDC, the number of its capture instance
	story    []string
}

func newShifting(w *world, random *rand.Rand) *shifting {
	s := &shifting{world: w, random: random, columns: []shiftingColumn{{"a", 0}, {"b", 6}}}
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Log("\n" + strings.Join(s.story, "\n"))
		}
	})
	w.set("data_retrieval.fetch_batch_size", 20)
	w.db.AllowSnapshots()
	s.exec("CREATE TABLE Things (shelf nvarchar(10) NOT NULL, id int NOT NULL, a int, b nvarchar(20), at datetime2(3) DEFAULT '2026-03-01T12:00:00.5', PRIMARY KEY (shelf, id))")
	if w.tracking == cdc {
		w.db.EnableCDC()
		s.newInstance()
	} else {
		w.track("Things")
	}
	s.writeRows(40)
	w.sync()
	return s
}

func (s *shifting) exec(format string, args ...any) {
	sql := fmt.Sprintf(format, args...)
	s.story = append(s.story, sql)
	s.db.Exec(sql)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s *shifting) value(c shiftingColumn) string {
	if s.random.IntN(6) == 0 {
		return "NULL"
	}
	return columnTypes[c.kind].literal(s.random.IntN(1000))
}

func (s *shifting) step() {
	s.writeRows(1 + s.random.IntN(8))
	for s.random.IntN(5) < 2 {
		s.alter()
		s.writeRows(s.random.IntN(3))
	}
	if s.agent == nil && s.random.IntN(3) == 0 {
		s.reconfigure()
	}
	time.Sleep(time.Duration(s.random.IntN(100)) * time.Millisecond)
	move := s.random.IntN(6)
	switch {
	case s.agent == nil && move == 0:
		s.story = append(s.story, "-- sync")
		s.sync()
	case s.agent == nil && move > 1:
		s.story = append(s.story, "-- start")
		s.start()
	case s.agent != nil && move == 0:
		s.story = append(s.story, "-- stop")
		s.stop()
	case s.agent != nil && move == 1:
		s.story = append(s.story, "-- kill")
		s.kill()
	}
}

// writeRows runs one transaction, and now and then rolls it back.
func (s *shifting) writeRows(statements int) {
	sql := "BEGIN TRANSACTION;"
	for range statements {
		sql += "\n" + s.statement() + ";"
	}
	s.exec("%s\n%s", sql, oneOf(s.random, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
}

func (s *shifting) statement() string {
	shelf := func() string { return oneOf(s.random, "N'a'", "N'A'", "N'a '", "N'é'", "N'É'", "N''") }
	to, id, c := shelf(), s.random.IntN(30), oneOf(s.random, s.columns...)
	vacant := fmt.Sprintf("IF NOT EXISTS (SELECT 1 FROM Things WHERE shelf = %s AND id = %d) ", to, id)
	switch s.random.IntN(10) {
	case 0:
		return fmt.Sprintf("DELETE Things WHERE id = %d", id)
	case 1, 2:
		return fmt.Sprintf("UPDATE Things SET %s = %s WHERE id %% 5 = %d", c.name, s.value(c), id%5)
	case 3:
		return vacant + fmt.Sprintf("UPDATE Things SET shelf = %s, id = %d WHERE shelf = %s AND id = %d", to, id, shelf(), s.random.IntN(30))
	case 4: // another spelling of the same key
		return fmt.Sprintf("UPDATE Things SET shelf = %s WHERE shelf = %[1]s AND id < %d", to, id)
	case 5: // keys that move onto each other
		return fmt.Sprintf("UPDATE Things SET id = (id + 1) %% 30 WHERE shelf = %s", to)
	}
	names, values := "shelf, id", fmt.Sprint(to, ", ", id)
	for _, c := range s.columns {
		names, values = names+", "+c.name, values+", "+s.value(c)
	}
	return vacant + fmt.Sprintf("INSERT Things (%s) VALUES (%s)", names, values)
}

// alter draws on few names, so that a dropped column comes back, often with another type.
func (s *shifting) alter() {
	free := slices.DeleteFunc([]string{"a", "b", "c", "d", "e"}, func(name string) bool {
		return slices.ContainsFunc(s.columns, func(c shiftingColumn) bool { return c.name == name })
	})
	i := s.random.IntN(len(s.columns))
	switch c, n := &s.columns[i], s.random.IntN(8); {
	case n < 2 && len(free) > 0:
		added := shiftingColumn{oneOf(s.random, free...), s.random.IntN(len(columnTypes))}
		if s.exec("ALTER TABLE Things ADD %s %s", added.name, columnTypes[added.kind].name); n == 1 {
			s.exec("ALTER TABLE Things DROP COLUMN %s", added.name)
			s.exec("ALTER TABLE Things ADD %s %s CONSTRAINT d DEFAULT %s WITH VALUES", added.name, columnTypes[added.kind].name, s.value(added))
			s.exec("ALTER TABLE Things DROP CONSTRAINT d")
		}
		if s.columns = append(s.columns, added); s.tracking == cdc {
			s.newInstance()
		}
	case n < 4 && len(s.columns) > 1:
		s.exec("ALTER TABLE Things DROP COLUMN %s", c.name)
		s.columns = slices.Delete(s.columns, i, i+1)
	case n == 4 && len(free) > 0 && s.tracking == ct: // CDC refuses to rename a captured column
		name := oneOf(s.random, free...)
		s.exec("EXEC sp_rename 'dbo.Things.%s', '%s', 'COLUMN'", c.name, name)
		c.name = name
	case n == 5 && i > 0 && s.tracking == ct:
		other := &s.columns[0]
		s.exec("EXEC sp_rename 'dbo.Things.%[1]s', 'x', 'COLUMN'; EXEC sp_rename 'dbo.Things.%[2]s', '%[1]s', 'COLUMN'; EXEC sp_rename 'dbo.Things.x', '%[2]s', 'COLUMN'", c.name, other.name)
		c.name, other.name = other.name, c.name
	default:
		s.exec("ALTER TABLE Things ALTER COLUMN %s %s", c.name, columnTypes[c.kind].wider)
	}
}

// reconfigure picks a profile and a timestamp type for the next process.
func (s *shifting) reconfigure() {
	entry := map[string]any{
		"name": "dbo.Things", "target_latency": "250ms",
		"delta_profile": oneOf(s.random, "fast", "compatible"), "timestamp_type": oneOf(s.random, "ntz", "utc"),
	}
	s.story = append(s.story, fmt.Sprint("-- ", entry))
	s.set("db.tables", []any{entry})
}

// newInstance has CDC capture the present columns. A table may have two instances.
func (s *shifting) newInstance() {
	const table = "@source_schema = N'dbo', @source_name = N'Things', @capture_instance = N'things_%d'"
	if s.instance++; s.instance > 2 {
		s.exec("EXEC sys.sp_cdc_disable_table "+table, s.instance-2)
	}
	s.exec("EXEC sys.sp_cdc_enable_table "+table+", @role_name = NULL", s.instance)
}

// check leaves out dropped columns, which stay in the target.
func (s *shifting) check() {
	s.story = append(s.story, "-- check")
	if s.agent == nil {
		s.sync()
	}
	names := []string{"shelf", "id", "at"}
	for _, c := range s.columns {
		names = append(names, c.name)
	}
	s.same("Things", names...)
}

// checkFromCheckpoint has the readers, and then the agent, do without the log's earlier entries.
func (s *shifting) checkFromCheckpoint() {
	if s.agent != nil {
		s.stop()
	}
	s.lakefeed(0, "maintain")
	log := filepath.Join(s.dir, "lake", s.folder("Things"), "_delta_log")
	checkpoints, err := filepath.Glob(filepath.Join(log, "*.checkpoint.parquet"))
	if err != nil || len(checkpoints) == 0 {
		s.t.Fatalf("maintain wrote no checkpoint: %v", err)
	}
	newest, _, _ := strings.Cut(filepath.Base(slices.Max(checkpoints)), ".")
	entries, err := os.ReadDir(log)
	testrig.Check(s.t, err)
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '0' && name < newest {
			testrig.Check(s.t, os.Remove(filepath.Join(log, name)))
		}
	}
	s.check()
	s.forget()
	s.writeRows(20)
	if mode := s.sync().Tables[0].Mode; mode != s.tracking {
		s.t.Errorf("from the checkpoint alone, the pass was %s", mode)
	}
	s.check()
}
