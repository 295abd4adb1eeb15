//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testing/sqlsim/sqltest"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// queryModes are the values of Debezium's data.query.mode: the change tables, and the functions over them.
var queryModes = []string{"direct", "function"}

// trackings are the settings of one lakefeed each. With "hold" it can't hide a lost change by loading
// again. Through the function it must be free to, for a row whose key moves twice in one transaction.
var trackings = []string{"sync_mode: ct, on_gap: hold", "sync_mode: cdc, on_gap: hold", "sync_mode: cdc, cdc_access: function"}

// rounds vary the shape of change rows. Debezium's function mode orders by seqval alone, so it
// loses keys that move onto each other once a delete and its insert share one. It sits that round out.
var rounds = []struct {
	switches string
	widens   bool
	modes    []string
}{
	{modes: queryModes},
	{modes: queryModes, widens: true},
	{modes: queryModes, switches: "EXEC sim.switch 'cdc_deferred_updates', 1"},
	{modes: queryModes[:1], switches: "EXEC sim.switch 'cdc_deferred_updates', 0; EXEC sim.switch 'cdc_separate_seqvals', 0"},
}

// TestDebezium runs Debezium and lakefeed on one database. Their loads race with the workload's start.
func TestDebezium(t *testing.T) {
	t.Parallel()
	jars := installed(t, "debezium")
	db := newDatabase(t)
	db.Sim("EXEC sim.switch 'cdc_separate_seqvals', 1")
	w := newWorkload(db, newRandom(t))
	events, lakes := startDebezium(t, db, jars), map[string]lake{}
	for _, tracking := range trackings {
		lakes[tracking] = newLake(t, db, "{name: dbo.*, "+tracking+"}")
		lakes[tracking].start(t, tracking)
	}
	left := 100 // however long the loads take, so that a seed gives the same statements
	eventually(t, func() error {
		w.run(min(left, 1))
		left = max(left-1, 0)
		return reached(events, queryModes, 1)
	})
	w.run(left)
	for i, round := range rounds {
		t.Logf("round %d", i+1)
		if round.switches != "" {
			db.Sim(round.switches)
		}
		if w.run(75); round.widens {
			w.widen()
		}
		w.run(75)
		marks := w.mark()
		eventually(t, func() error { return reached(events, round.modes, marks) })
		for _, table := range tables {
			judge(t, db, events, round.modes, lakes, table)
		}
	}
	for _, mode := range queryModes {
		for _, table := range tables[:len(tables)-1] {
			_, ops := events.table(replicaName{mode, table})
			if t.Logf("%s events of %s: %v", mode, table, ops); min(ops["r"], ops["c"], ops["u"], ops["d"]) == 0 {
				t.Errorf("%s lacks a kind of event", table)
			}
		}
	}
}

// judge demands that Debezium's events give the source's table, and that each lake holds what they give.
func judge(t *testing.T, db *sqltest.Database, events *replay, modes []string, lakes map[string]lake, table string) {
	var replica *testrig.Table
	for _, mode := range modes {
		replica, _ = events.table(replicaName{mode, table})
		if err := difference(replica, selected(t, db, "SELECT * FROM "+table)); err != nil {
			t.Fatalf("%s by Debezium in %s mode, against the source: %v", table, mode, err)
		}
	}
	for tracking, l := range lakes {
		eventually(t, func() error {
			if err := holds(t, l.folder("delta", table), replica); err != nil {
				return fmt.Errorf("%s by lakefeed with %s, against Debezium: %w", table, tracking, err)
			}
			return nil
		})
	}
}

// reached demands that each connector has delivered so many marks.
func reached(events *replay, modes []string, marks int) error {
	for _, mode := range modes {
		if table, _ := events.table(replicaName{mode, "Marks"}); len(table.Rows) < marks {
			return fmt.Errorf("in %s mode Debezium has delivered %d of %d marks", mode, len(table.Rows), marks)
		}
	}
	return nil
}

// Beyond the login and where offsets go, this only says how events are spelled. A failure is not retried.
const debeziumProperties = `name=%[1]s
topic.prefix=%[1]s
data.query.mode=%[1]s
connector.class=io.debezium.connector.sqlserver.SqlServerConnector
database.hostname=%s
database.port=%d
database.user=%s
database.password=%s
database.names=%s
driver.trustServerCertificate=true
offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
schema.history.internal=io.debezium.relational.history.MemorySchemaHistory
errors.max.retries=0
record.processing.order=ORDERED
include.schema.changes=false
tombstones.on.delete=false
decimal.handling.mode=string
converter.replace.null.with.default=false
`

func startDebezium(t *testing.T, db *sqltest.Database, jars string) *replay {
	args := []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(jars, "*"), filepath.Join("testdata", "Events.java"),
	}
	for _, mode := range queryModes {
		args = append(args, fmt.Sprintf(debeziumProperties, mode, db.Host, db.Port, db.User, db.Password, db.Name))
	}
	cmd, events := command(t, "java", args...), &replay{replicas: map[replicaName]*replica{}}
	cmd.Stdout = events
	t.Cleanup(func() { testrig.Check(t, events.err) })
	background(t, "Debezium", cmd)
	return events
}
