package status

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

const s, m, h = time.Second, time.Minute, time.Hour

// streaming is a table that was last shown to follow its source, and last moved, a while ago.
func streaming(ago time.Duration) Facts {
	return Facts{
		Now: noon.Add(ago), Work: Working, Name: report.Name{Database: "Shop", Schema: "dbo", Table: "Orders"}, State: report.Streaming, Mode: "ct",
		TargetLatency: 2 * s, RefreshInterval: h, Retention: 48 * h, SyncedAt: noon, Shown: true, Since: noon.Add(-h), MovedAt: noon,
	}
}

func TestJudge(t *testing.T) {
	in := func(state report.State) func(*Facts) { return func(f *Facts) { f.State = state } }
	denied := func(f *Facts) { f.State, f.Failure = report.Retrying, Failure{Error: "229", Cause: "denied"} }
	for _, c := range []struct {
		name    string
		ago     time.Duration
		edit    func(*Facts)
		health  report.Health
		urgency report.Urgency
		says    string
	}{
		{"just polled", 5 * s, func(*Facts) {}, report.Healthy, "", ""},
		{"reads hang", 61 * s, func(*Facts) {}, report.Failing, report.InTime, "doesn't answer reads of changes"},
		{"a long latency allows more", 61 * s, func(f *Facts) { f.TargetLatency = m }, report.Healthy, "", ""},
		{"commits hang", 61 * s, func(f *Facts) { f.Uncommitted = m }, report.Failing, report.InTime, "commits are stuck"},
		{"a hung server is the cause", 61 * s, func(f *Facts) { f.Catalog = Failure{Error: "timeout", Cause: "hung"} }, report.Failing, report.InTime, "hung"},
		{"behind and moving", 5 * m, func(f *Facts) { f.MovedAt = f.Now }, report.CatchingUp, "", ""},
		{"never arrives", 16 * m, func(f *Facts) { f.MovedAt = f.Now }, report.Failing, report.InTime, "can't keep up"},
		{"just begun", h, func(f *Facts) { f.State, f.Shown, f.Since = report.Opening, false, f.Now }, report.Starting, "", ""},
		{"an earlier agent's proof is none", s, func(f *Facts) { f.Shown, f.Since = false, f.Now }, report.Starting, "", ""},
		{"never opened", 61 * s, func(f *Facts) { f.State, f.Shown = report.Opening, false }, report.Failing, report.InTime, "can't be opened"},
		{"a long load", 9 * h, func(f *Facts) { f.State, f.MovedAt = report.Loading, f.Now }, report.CatchingUp, "", ""},
		{"a load in the queue", 9 * h, func(f *Facts) { f.State, f.TurnMovedAt = report.Loading, f.Now }, report.CatchingUp, "", ""},
		{"a load hangs", 61 * s, in(report.Loading), report.Failing, report.InTime, "loads from database Shop are stuck"},
		{"a long step", 10 * m, func(f *Facts) { f.LongStep = true }, report.CatchingUp, "", ""},
		{"a long step hangs", 16 * m, func(f *Facts) { f.State, f.LongStep = report.Loading, true }, report.Failing, report.InTime, "15 min"},
		{"between two loads", 50 * m, func(f *Facts) { f.State, f.Mode = report.Waiting, "full" }, report.Healthy, "", ""},
		{"a load is overdue", 62 * m, func(f *Facts) { f.State, f.Mode = report.Waiting, "full" }, report.Failing, "", "scheduled loads don't start"},
		{"nobody has it", 61 * s, func(f *Facts) { f.State, f.Shown = report.Standby, false }, report.Failing, report.InTime, "no member"},
		{"the next owner has only a hint", h, func(f *Facts) { f.State, f.FromHint = report.Standby, true }, report.Failing, report.InTime, "within 35 hours"},
		{"the capture job", s, func(f *Facts) { f.Mode, f.Capture = "cdc", Failure{Error: "behind", Cause: "job"} }, report.Failing, "", "job"},
		{"a catalog", s, func(f *Facts) { f.Failure = Failure{Error: "503", Cause: change.CatalogBehind} }, report.Failing, "", "in a catalog"},
		{"missing", s, in(report.Missing), report.Failing, report.InTime, "lakefeed diagnose"},
		{"denied", h, denied, report.Failing, report.InTime, "Fix this within 47 hours"},
		{"denied for long", 43 * h, denied, report.Failing, report.NearDeadline, "Fix this within 5 hours"},
		{"denied for too long", 49 * h, denied, report.Failing, report.PastDeadline, "The deadline has passed"},
		{"an untold retention", h, func(f *Facts) { denied(f); f.Mode, f.Retention = "cdc", 0 }, report.Failing, report.InTime, "default retention of 3 days"},
		{"a gap", h, func(f *Facts) { denied(f); f.ReloadDue = true }, report.Failing, report.ReloadDue, "Only a reload"},
		{"a hold that can be undone", h, func(f *Facts) { denied(f); f.Failure.Next = "lakefeed resync Orders" }, report.Failing, report.InTime, "undo the cause within"},
		{"paused", h, in(report.Paused), report.LeftAlone, report.InTime, "Resume within"},
		{"paused for long", 43 * h, in(report.Paused), report.LeftAlone, report.NearDeadline, "lakefeed resume Shop.dbo.Orders"},
		{"skipped", 99 * h, in(report.Skipped), report.LeftAlone, "", ""},
		{"dropped", 99 * h, in(report.Dropped), report.LeftAlone, "", ""},
		{"between two passes", h, func(f *Facts) { f.Work = NoAgent }, report.NotRunning, report.InTime, ""},
		{"no pass for too long", 49 * h, func(f *Facts) { f.Work = NoAgent }, report.Failing, report.PastDeadline, "lakefeed run"},
		{"killed", s, func(f *Facts) { f.Work = AgentDied }, report.Failing, report.InTime, "killed"},
		{"early in a long pass", h, func(f *Facts) { f.Work = PassEnded }, report.Healthy, "", ""},
		{"a pass that showed nothing", s, func(f *Facts) { f.Work, f.Shown = PassEnded, false }, report.Failing, report.InTime, "lakefeed sync"},
	} {
		f := streaming(c.ago)
		c.edit(&f)
		v := Judge(f)
		if v.Health != c.health || v.Urgency != c.urgency || !strings.Contains(v.Cause+v.Error+v.Advice+v.Next, c.says) {
			t.Errorf("%s: %+v", c.name, v)
		}
	}
}

func TestHealthNeedsProofAndAFailureSaysWhatToDo(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 0))
	states := []report.State{
		report.Opening, report.Planning, report.Loading, report.Streaming, report.Waiting, report.Retrying, report.Held,
		report.Paused, report.Skipped, report.Dropped, report.Missing, report.Standby, report.Stopped,
	}
	coin := func() bool { return random.IntN(2) == 0 }
	ago := func() time.Time {
		return noon.Add(-[]time.Duration{0, 30 * s, 2 * m, h, 45 * h, 99 * h}[random.IntN(6)])
	}
	for range 50_000 {
		f := streaming(0)
		f.State, f.Work, f.Mode = states[random.IntN(len(states))], Work(random.IntN(4)), []string{"ct", "cdc"}[random.IntN(2)]
		f.SyncedAt, f.Since, f.MovedAt, f.TurnMovedAt, f.Shown, f.LongStep, f.ReloadDue = ago(), ago(), ago(), ago(), coin(), coin(), coin()
		if coin() {
			f.Failure.Error = "no"
		}
		v := Judge(f)
		asked := f.State == report.Paused || f.State == report.Skipped || f.State == report.Dropped
		proven := f.Shown && f.Failure.Error == "" && (f.Work == PassEnded || f.Work == Working && noon.Sub(f.SyncedAt) <= m)
		switch {
		case v.Health == report.Healthy && !proven,
			v.Health == report.LeftAlone && !asked,
			v.Failing() != (v.Health == report.Failing),
			v.Failing() && (v.Cause == "" || !strings.HasPrefix(v.Next, "lakefeed ")),
			strings.Contains(v.Advice, "within") && (f.ReloadDue || !v.Deadline.After(noon)):
			t.Fatalf("%+v gives %+v", f, v)
		}
	}
}
