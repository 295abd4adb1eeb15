package admin

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestClientReachesEveryRoute(t *testing.T) {
	ctx, agent := t.Context(), &fakeAgent{tables: []report.Table{streaming("Orders"), broken("Bücher", "no"), loading("Items")}}
	c := must(Dial(open(t, agent, offLoopback).statePath))
	equal(t, must(c.Status(ctx)).Tables, agent.tables)
	equal(t, must(c.Control(ctx, report.Control{Action: report.Wake, Tables: []string{"Orders"}}))[0].Message, "done")
	equal(t, must(c.Maintain(ctx, []string{"A", "B"})).RunID, "maintained")
	equal(t, must(c.Purge(ctx, []string{"A"})).RunID, "purged")
	equal(t, must(c.Erase(ctx, report.Erase{Table: "A", Where: []change.Condition{{Column: "id", Value: "7"}}, Yes: true})).Erased, true)
	equal(t, must(c.Replay(ctx, "A", nil)).RunID, "replayed")
	equal(t, must(c.Replay(ctx, "A", new(int64(0)))).RunID, "rebuilt")
	equal(t, must(c.Verify(ctx, nil, true)).RunID, "verified")
	equal(t, string(must(io.ReadAll(must(c.Query(ctx, "SELECT 1"))))), queryAnswer)
	equal(t, must(c.Prune(ctx, 30)), 7)
	testrig.Check(t, c.Backup(ctx, "copy"))
	equal(t, agent.called(""), []string{
		"control wake Orders", "maintain [A B]", "purge [A]", "erase A [{id 7}]",
		"replay A", "replay A from 0", "verify [] true", "query SELECT 1", "prune 30", "backup copy",
	})
	for _, sent := range []error{report.UsageError("no such table"), errors.New("disk full")} {
		agent.fail(sent)
		_, got := c.Maintain(ctx, nil)
		_, usage := errors.AsType[report.UsageError](got)
		if got == nil || got.Error() != sent.Error() || usage != (sent.Error() == "no such table") {
			t.Errorf("%#v arrived as %#v", sent, got)
		}
	}
}

func TestBadRequests(t *testing.T) {
	agent := new(fakeAgent)
	p := open(t, agent, onLoopback)
	for _, c := range [][3]string{
		{"POST /api/control", "", "not valid"},
		{"POST /api/control", `{"tabel": "A"}`, "tabel"},
		{"POST /api/state/prune", `{"days": "many"}`, "days"},
		{"POST /api/state/query", `{"statement": "` + strings.Repeat("x", maxRequestBytes) + `"}`, "too large"},
		{"GET /api/history", "", "name a table"},
		{"GET /api/history?table=A&before=noon", "", "finished_at"},
		{"GET /api/history?table=A&limit=0", "", "from 1 to 1000"},
		{"GET /api/history?table=A&limit=1001", "", "from 1 to 1000"},
		{"GET /api/samples?after=noon", "", "milliseconds"},
	} {
		if got := p.send(t, c[0], c[1], p.bearer()); got.status != http.StatusBadRequest || !strings.Contains(got.body, c[2]) {
			t.Errorf("%s: %d %s", c[0], got.status, got.body)
		}
	}
	equal(t, len(agent.called("")), 0)
}

func TestTokenOutlivesTheAgent(t *testing.T) {
	opts := Options{Address: "127.0.0.1:0", StatePath: filepath.Join(t.TempDir(), "state.duckdb")}
	run := func() string {
		server := must(Serve(t.Context(), new(fakeAgent), opts))
		token := strings.TrimSpace(string(must(os.ReadFile(tokenPath(opts.StatePath)))))
		equal(t, must(Dial(opts.StatePath)).PageLink(), server.URL()+"/#token="+token)
		for _, file := range []string{tokenPath(opts.StatePath), contactPath(opts.StatePath)} {
			if mode := must(os.Stat(file)).Mode(); runtime.GOOS != "windows" && mode != 0o600 {
				t.Errorf("%s has mode %v", file, mode)
			}
		}
		testrig.Check(t, server.Close())
		if _, err := Dial(opts.StatePath); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("after Close, Dial returns %v", err)
		}
		return token
	}
	first := run()
	equal(t, run(), first)
	testrig.Check(t, os.Remove(tokenPath(opts.StatePath)))
	if run() == first {
		t.Error("a deleted token came back")
	}
	testrig.Check(t, os.WriteFile(tokenPath(opts.StatePath), []byte("one-of-my-own/0123456789=\r\n"), 0o600))
	equal(t, run(), "one-of-my-own/0123456789=")

	for _, weak := range []string{"", "hunter2", "two words that are long enough"} {
		testrig.Check(t, os.WriteFile(tokenPath(opts.StatePath), []byte(weak), 0o600))
		if _, err := Serve(t.Context(), new(fakeAgent), opts); err == nil || !strings.Contains(err.Error(), "Delete it") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with the token %q, Serve returns %v", weak, err)
		}
	}
}

func TestTakenPort(t *testing.T) {
	p := open(t, new(fakeAgent), onLoopback)
	_, err := Serve(t.Context(), new(fakeAgent), Options{Address: strings.TrimPrefix(p.URL(), "http://"), StatePath: filepath.Join(t.TempDir(), "other")})
	if err == nil || !strings.Contains(err.Error(), "admin.listen") {
		t.Errorf("Serve returns %v", err)
	}
}

func TestDialRefusesWhatItCannotRead(t *testing.T) {
	statePath := filepath.Join(t.TempDir(), "state.duckdb")
	for content, want := range map[string]string{"{": "damaged", `{"format": 2}`: "same version"} {
		testrig.Check(t, os.WriteFile(contactPath(statePath), []byte(content), 0o600))
		if _, err := Dial(statePath); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestReadiness(t *testing.T) {
	stuck, paused, reloading := judged("A", report.Streaming, 1, nil), judged("B", report.Paused, 20, nil), loading("C")
	reloading.Version = 4
	for want, tables := range map[string][]report.Table{
		"ready\n": {streaming("D"), paused, reloading, judged("G", report.Skipped, 0, nil)},
		"not ready: 1 failing, 1 stuck, 1 starting, of 4 tables\n" +
			"Shop.dbo.A: " + stuck.Cause + ". " + stuck.Advice + " Next: lakefeed diagnose\n" +
			"Shop.dbo.E: storage can't be read or written. Next: lakefeed diagnose\n": {streaming("D"), broken("E", "no"), stuck, loading("F")},
	} {
		p := open(t, &fakeAgent{tables: tables}, onLoopback)
		got := p.send(t, "GET /readyz", "")
		equal(t, got.body, want)
		equal(t, got.status == http.StatusOK, want == "ready\n")
		equal(t, p.send(t, "GET /healthz", "").status, http.StatusOK)
	}
}
