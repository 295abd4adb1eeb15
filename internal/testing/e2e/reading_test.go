package e2e

import (
	"errors"
	"strings"
	"testing"
)

func TestCommandsThatReadLetAnAgentStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir(), ct, local)
	w.db.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT t VALUES (1)")
	w.track("t")
	w.sync()

	w.db.Sim("EXEC sim.delay @ms = 600000, @table = 't', @reads = 'rows'")
	w.agent = w.spawn("verify")
	w.eventually(func() error {
		if armed := w.db.Rows("EXEC sim.counters")[0][3].(int64); armed > 0 {
			return errors.New("verify has yet to read the table")
		}
		return nil
	})
	w.agent = w.spawn("run")
	status, plan := w.spawn("status"), w.spawn("plan")
	w.awaitLog("the admin port is open")
	for _, p := range []*process{status, plan} {
		if code := p.wait(t); code != 0 {
			t.Errorf("%q exited with %d beside an agent that starts:\n%s", p.cmd.Args[1:], code, &p.stderr)
		}
	}

	if said := w.lakefeed(1, "state", "query", "SELECT length(repeat('x', 2000000000))").stderr.String(); !strings.Contains(said, "MiB of memory") {
		t.Errorf("a huge value: %s", said)
	}
	if answer := w.lakefeed(0, "state", "query", "-- a comment\nSELECT 6 * 7 AS n", "--json").stdout.String(); !strings.Contains(answer, `"42"`) {
		t.Errorf("a statement after a comment: %s", answer)
	}
	w.stop()
}
