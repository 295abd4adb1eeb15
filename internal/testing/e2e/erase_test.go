//go:build unix

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func TestGroupErases(t *testing.T) {
	t.Parallel()
	const secret = "zz-secret"
	f := newFleet(t, 2, 2*time.Second)
	for _, table := range []string{"Live", "Gone"} {
		f.db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, email varchar(20)); INSERT " + table + " VALUES (1, 'a'), (2, '" + secret + "')")
		f.track(table)
	}
	f.tables = append(f.tables, "Live", "Gone")
	f.join(f.elsewhere(), f.elsewhere())
	for _, table := range f.tables {
		f.await(table+" is loaded", func() error { return f.compare(table, nil) })
	}
	f.db.Exec("DELETE Live WHERE id = 2; DROP TABLE Gone")
	f.anyMember().same("Live")
	live, err := f.anyMember().status("Live")
	testrig.Check(t, err)
	other := f.members[f.names()[0]]
	if f.names()[0] == live.Owner {
		other = f.members[f.names()[1]]
	}
	other.awaitState("Gone", report.Dropped)
	queued := func() (found bool) {
		testrig.Check(t, f.nats.ask(func(ctx context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(ctx, "LAKEFEED_default")
			if err == nil {
				m, _ := stream.GetLastMsgForSubject(ctx, "lakefeed.default."+f.db.Name+".dbo.Live")
				found = m != nil
			}
			return err
		}))
		return found
	}
	if expectText(t, f.holding(f.dir, secret), `(?s)Gone/part.*Live/part`); !queued() {
		t.Error("the queue has no change of Live")
	}
	for _, table := range []string{"Live", "Gone"} {
		other.eventually(func() error { // as the reply says to, while the group still shares out its tables
			erase := other.spawn("erase", table, "email="+secret, "--yes")
			if code := erase.wait(t); code != 0 && strings.Contains(erase.stderr.String(), "changing hands") {
				return errors.New(erase.stderr.String())
			} else if code != 0 {
				t.Fatalf("erase exited with %d: %s", code, &erase.stderr)
			}
			expectText(t, erase.stdout.String(), `(?s)erased\..*Raft`)
			return nil
		})
	}
	if left := f.holding(f.dir, secret) + f.holding(other.dir, secret); left != "" || queued() {
		t.Errorf("the value is still queued, or in:\n%s", left)
	}
	testrig.Check(t, f.holds("Gone", spelled([]string{"id|email", "1|a"}), nil))
	f.db.Exec("INSERT Live VALUES (3, 'c')")
	other.same("Live")
	f.expectLoads(len(f.tables))
}

// The first release left an excluded column in a history as it leaves a dropped one, and listed it as hidden.
func TestPurgeRemovesAHiddenColumnFromAHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir(), ct, local)
	w.db.Exec("CREATE TABLE T (pin varchar(9), id int PRIMARY KEY, note varchar(9)); INSERT T VALUES ('zz-pin', 1, 'zz-note')")
	w.track("T")
	w.set("data_retrieval.write_strategy", "scd2")
	w.sync()
	w.db.Exec("ALTER TABLE T DROP COLUMN pin, note")
	w.sync()
	records, _ := filepath.Glob(filepath.Join(w.dir, "lake", "_lakefeed", "sources", "*", "[^f]*.json"))
	for _, path := range records {
		record, err := os.ReadFile(path)
		testrig.Check(t, err)
		testrig.Check(t, os.WriteFile(path, append([]byte(`{"hidden":[{"name":"pin","how":"excluded"}],`), record[1:]...), 0o600))
	}
	w.lakefeed(0, "maintain", "T", "--purge")
	if pins, notes := w.holding(w.dir, "zz-pin"), w.holding(w.dir, "zz-note"); pins != "" || notes == "" {
		t.Errorf("the hidden column is in %q, and the dropped one in %q", pins, notes)
	}
}
