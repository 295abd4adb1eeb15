package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/ops/admin"
	"github.com/lakefeed/lakefeed/internal/ops/diagnose"
	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// TestEveryOutputGivesOneVerdict has a login lose two tables, while the change reads of a third hang.
func TestEveryOutputGivesOneVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir(), ct, local)
	w.db.NeedSimulator(t)
	hook := w.startWebhook()
	tables := []string{"Hung", "Lost1", "Lost2", "Well"}
	w.db.Exec("CREATE LOGIN reader WITH PASSWORD = 'Re4der-pass'; CREATE USER reader FOR LOGIN reader")
	for _, table := range tables {
		w.db.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id int PRIMARY KEY); INSERT %[1]s VALUES (1); GRANT SELECT, VIEW CHANGE TRACKING ON %[1]s TO reader", table))
	}
	w.track(tables...)
	w.set("connection_information.username", "reader")
	w.set("connection_information.password", "Re4der-pass")
	w.lakefeed(0, "alerts", "test")
	hook.await(w, "test", "")
	w.sync()
	w.start()
	w.awaitReady()

	w.db.Sim("EXEC sim.delay @ms = 3600000, @table = 'Hung', @reads = 'changes', @times = -1")
	w.db.Exec("INSERT Hung VALUES (2); REVOKE SELECT, VIEW CHANGE TRACKING ON Lost1 FROM reader; REVOKE SELECT, VIEW CHANGE TRACKING ON Lost2 FROM reader")
	w.db.Exec("INSERT Lost1 VALUES (2); INSERT Lost2 VALUES (2); INSERT Well VALUES (2)")
	time.Sleep(time.Minute) // no table counts as stuck sooner
	hook.await(w, "alert", "dbo.Hung")
	w.awaitState("Lost1", report.Missing)
	w.awaitState("Lost2", report.Missing)
	w.same("Well")

	want := printed[report.Status](w, 1, "status").Problems
	if len(want) != 2 || len(want[0].Tables) != 2 || want[0].Next != "lakefeed sql enable" || want[1].Subject != w.db.Name+".dbo.Hung" {
		t.Fatalf("the problems are %+v", want)
	}
	if code, body := w.get("/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(body, want[0].Cause) || !strings.Contains(body, want[1].Cause) {
		t.Errorf("/readyz: %d %s", code, body)
	}
	_, forPage := w.get("/api/status")
	sameProblems(t, "the page", decoded[report.Status](t, forPage).Problems, want)
	sameProblems(t, "verify", printed[report.Summary](w, 1, "verify").Problems, want)
	_, metrics := w.get("/metrics")
	text, checks := w.lakefeed(1, "status").stdout.String(), printed[diagnose.Report](w, 1, "diagnose").Checks
	for _, p := range want {
		if left := time.Until(p.Deadline); left < time.Hour || p.Urgency != report.InTime {
			t.Errorf("%s: the deadline is %s, %s", p.Cause, p.Deadline, p.Urgency)
		}
		if !strings.Contains(text, "Cause: "+p.Cause) || !strings.Contains(text, p.Advice) || !strings.Contains(text, "Next: "+p.Next) {
			t.Errorf("status lacks %+v:\n%s", p, text)
		}
		if !slices.ContainsFunc(checks, func(c diagnose.Check) bool {
			return c.Verdict == diagnose.Fail && strings.HasPrefix(c.Message, p.Cause) && strings.Contains(c.Fix, p.Advice) && slices.Equal(c.Tables, p.Tables) &&
				(p.Next == "lakefeed diagnose" || strings.HasSuffix(c.Fix, p.Next))
		}) {
			t.Errorf("diagnose lacks %+v:\n%+v", p, checks)
		}
		if got := hook.await(w, "alert", p.Cause); got.Next != p.Next || got.Deadline.Unix() != p.Deadline.Unix() || !slices.Equal(got.Tables, p.Tables) {
			t.Errorf("the alert is %+v, want %+v", got, p)
		}
		if n := strings.Count(metrics, fmt.Sprintf(`lakefeed_table_health{cause=%q,database=%q,health="failing"`, p.Cause, w.db.Name)); n != len(p.Tables) {
			t.Errorf("the metrics have %d tables that fail for %q", n, p.Cause)
		}
	}

	w.stop()
	sameProblems(t, "status with no agent", printed[report.Status](w, 1, "status").Problems, want)
	w.db.Sim("EXEC sim.clear")
	sameProblems(t, "sync", printed[report.Summary](w, 1, "sync").Problems, want[:1])
	w.db.Exec("GRANT SELECT, VIEW CHANGE TRACKING ON Lost1 TO reader")
	w.lakefeed(0, "forget", "Lost2")
	w.sync()
	hook.await(w, "recovery", "dbo.Lost1")
	for _, command := range []string{"status", "diagnose", "verify"} {
		w.lakefeed(0, command)
	}
}

func TestOnlyAReloadThatNobodyAskedForSendsANotice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir(), ct, local)
	hook := w.startWebhook()
	w.db.Exec("CREATE TABLE Asked (id int PRIMARY KEY); CREATE TABLE Emptied (id int PRIMARY KEY); INSERT Emptied VALUES (1)")
	w.track("Asked", "Emptied")
	w.sync()
	w.db.Exec("INSERT Emptied VALUES (2); TRUNCATE TABLE Emptied")
	w.lakefeed(0, "resync", "Asked")
	w.sync()
	if got := hook.await(w, "notice", string(report.Reloading)); !slices.Equal(got.Tables, []string{w.db.Name + ".dbo.Emptied"}) || strings.Contains(hook.String(), "Asked") {
		t.Errorf("the webhook got %s", hook)
	}
}

func TestAPauseDuringALongMaintainSaysThatItStillWrites(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir(), ct, s3)
	w.db.Exec("CREATE TABLE T (id int PRIMARY KEY); INSERT T SELECT value FROM GENERATE_SERIES(1, 100)")
	w.track("T")
	w.sync()
	w.db.Exec("DELETE T WHERE id = 1; INSERT T VALUES (101)")
	w.sync()
	w.start()
	w.awaitReady()
	writes := testrig.Match{Method: http.MethodPut, URL: ".parquet"}
	before, slow := w.proxy.Count(writes), w.proxy.Inject(testrig.Fault{Match: writes, Delay: 40 * time.Second})
	maintain := w.spawn("maintain")
	w.eventually(func() error {
		if w.proxy.Count(writes) == before {
			return fmt.Errorf("maintain has written nothing: %s", &maintain.stdout)
		}
		return nil
	})
	if said := w.lakefeed(1, "pause", "T").stderr.String(); !strings.Contains(said, "the pause is recorded, but it is still busy") {
		t.Errorf("pause says: %s", said)
	}
	slow.Remove()
	maintain.wait(t)
	w.awaitState("T", report.Paused)
	w.stop()
}

func sameProblems(t *testing.T, output string, got, want []report.Problem) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b report.Problem) bool {
		return a.Cause == b.Cause && a.Next == b.Next && a.Deadline.Sub(b.Deadline).Abs() < 2*time.Second && slices.Equal(a.Tables, b.Tables)
	}) {
		t.Errorf("%s has %+v, want %+v", output, got, want)
	}
}

func decoded[Answer any](t testing.TB, text string) (answer Answer) {
	t.Helper()
	testrig.Check(t, json.Unmarshal([]byte(text), &answer))
	return answer
}

// printed runs a command with --json.
func printed[Answer any](w *world, code int, command string) Answer {
	w.t.Helper()
	return decoded[Answer](w.t, w.lakefeed(code, command, "--json").stdout.String())
}

// get asks the running agent's admin port.
func (w *world) get(route string) (code int, body string) {
	w.t.Helper()
	client, err := admin.Dial(filepath.Join(w.dir, "lakefeed_state.duckdb"))
	testrig.Check(w.t, err)
	base, _, _ := strings.Cut(client.PageLink(), "/#")
	req, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, base+route, nil)
	testrig.Check(w.t, err)
	resp, err := http.DefaultClient.Do(req)
	testrig.Check(w.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	testrig.Check(w.t, err)
	return resp.StatusCode, string(text)
}

func (w *world) awaitReady() {
	w.t.Helper()
	w.eventually(func() error {
		if code, body := w.get("/readyz"); code != http.StatusOK {
			return fmt.Errorf("/readyz: %s", body)
		}
		return nil
	})
}

// webhook keeps a line for each message.
type webhook struct{ output }

type posted struct {
	Event, Next string
	Tables      []string
	Deadline    time.Time
}

func (w *world) startWebhook() *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = hook.Write(append(bytes.TrimSpace(body), '\n'))
	}))
	w.t.Cleanup(server.Close)
	w.env = append(w.env, "HOOK="+server.URL)
	w.set("notifications.webhooks", []any{map[string]any{"url_env_var": "HOOK"}})
	return hook
}

// await returns the first message of a kind that has a text in it.
func (h *webhook) await(w *world, event, text string) (p posted) {
	w.t.Helper()
	w.eventually(func() error {
		for line := range strings.Lines(h.String()) {
			if p = decoded[posted](w.t, line); p.Event == event && strings.Contains(line, text) {
				return nil
			}
		}
		return fmt.Errorf("no %s has %q among %s", event, text, h)
	})
	return p
}
