package plan

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

// outline spells a decision as its action, its marks, and then all its reasons.
func outline(d Decision) string {
	words := []string{d.Action.String()}
	if d.Action >= Hold {
		words = append(words, string(d.Prevailing()[0].State))
	}
	for _, mark := range []struct {
		set  bool
		word string
	}{
		{d.Surprise(), "surprise"}, {d.Resync, "resync"}, {d.Adopt, "adopt"}, {d.Gone, "gone"}, {d.OnlyScheduled(), "scheduled"},
		{d.Compares, "compares"},
		{d.Consent.DropHistory, "dropping"}, {d.Consent.PublishHidden, "publishing"},
	} {
		if mark.set {
			words = append(words, mark.word)
		}
	}
	text := strings.Join(words, " ") + ":"
	for _, r := range d.Ranked() {
		text += " " + r.Err.Error() + ";"
	}
	return text
}

func TestDecide(t *testing.T) {
	type twists = []twist
	untracked := inSource(func(s *Source) { s.Tracking, s.Untracked = change.Untracked, errors.New("no tracking") })
	failOnce := func(f *Facts) { f.Settings.DriftHandling = config.DriftFailOnce }
	reported := func(actAt time.Time) twist {
		return func(f *Facts) { f.Reported = ReportedDrift{"column ssn was dropped", actAt} }
	}
	historyTable := inSource(func(s *Source) { s.OnlyByName = "a history table" })
	provenDrop := func(f *Facts) { f.Absence.Dropped = true }
	ntext := func(f *Facts) {
		f.Source.Schema.Columns[2].SourceType = "ntext" // the target shares the columns
	}
	appends := func(f *Facts) { f.Settings.WriteStrategy = config.WriteAppend }
	unremembered := func(f *Facts) { f.Memory, f.Target.MayHide = change.Memory{}, true }
	for name, c := range map[string]struct {
		twists twists
		want   string
	}{
		"steady":              {nil, `^stream:$`},
		"new":                 {twists{unloaded}, `^load: first load;$`},
		"another writer's":    {twists{foreign}, `^load: taking over`},
		"historical_load":     {twists{func(f *Facts) { f.Settings.HistoricalLoad = true }}, `^load: historical_load`},
		"other settings":      {twists{newSetting}, `^reshape: the settings`},
		"other tracking":      {twists{inSource(func(s *Source) { s.Tracking = change.CDC })}, `^load surprise: switching from ct to cdc`},
		"keyless":             {twists{keyless}, `^load scheduled:`},
		"keyless and skipped": {twists{keyless, func(f *Facts) { f.Settings.NoKey = config.NoKeySkip }}, `^skip skipped: it has no key`},
		"ntext":               {twists{ntext}, `^stream compares:$`},
		"ntext under CDC":     {twists{ntext, unloaded, inSource(func(s *Source) { s.Tracking = change.CDC })}, `^load: first load;$`},
		"ntext appended":      {twists{ntext, unloaded, appends}, `^hold retrying: Change Tracking doesn't see UPDATETEXT and WRITETEXT on ssn`},
		"ntext vouched for":   {twists{ntext, unloaded, appends, func(f *Facts) { f.Settings.Columns = []string{"ssn"} }}, `^load: first load;$`},
		"paused":              {twists{paused}, `^skip paused: paused`},
		"paused over a hold":  {twists{paused, holdOnGap, expired}, `^skip paused: paused.*have expired`},
		"resync":              {twists{resynced}, `^load resync: a resync`},
		"resync that was met": {twists{resynced, func(f *Facts) { f.Orders.Resync.Epoch = "e" }}, `^stream:$`},

		"a history table":           {twists{historyTable, unloaded}, `^skip skipped: it is a history table.*name it under tables;$`},
		"a history table, by name":  {twists{historyTable, unloaded, named}, `^load.*first load`},
		"a history table, loaded":   {twists{historyTable}, `^stream:$`},
		"a history table, vanished": {twists{historyTable, unloaded, func(f *Facts) { f.Target.Vanished = true }}, `^load surprise: its target was deleted`},

		"expired":                  {twists{expired}, `^load surprise: the changes have expired`},
		"expired, on_gap hold":     {twists{expired, holdOnGap}, `^hold held: the changes have expired.*resync Shop.dbo.users;$`},
		"a load hides no gap":      {twists{expired, holdOnGap, newSetting}, `^hold held: the changes have expired.*the settings`},
		"resync passes a gap":      {twists{expired, holdOnGap, resynced}, `^load resync:`},
		"created again":            {twists{recreated}, `^load surprise: it was created again`},
		"a file is gone":           {twists{damaged}, `^load surprise: a file of its target is gone`},
		"a file is gone, and hold": {twists{damaged, holdOnGap}, `^hold held: a file of its target is gone`},
		"folder deleted":           {twists{unloaded, func(f *Facts) { f.Target.Vanished = true }}, `^load surprise: its target was deleted`},
		"altered":                  {twists{altered}, `^load surprise: another writer`},

		"failover":                       {twists{at(OtherServer)}, `^stream adopt:$`},
		"failover of a keyless table":    {twists{at(OtherServer), keyless}, `^load adopt scheduled:`},
		"another server":                 {twists{at(OtherServer), recreated}, `^hold held: the source is on another server`},
		"another server, without a key":  {twists{at(OtherServer), recreated, keyless}, `^hold held: the source is on another server`},
		"an old copy on another server":  {twists{at(OtherServer), expired}, `^hold held: .*doesn't continue.*expired`},
		"another database":               {twists{at(OtherDatabase), recreated, newSetting}, `^hold held: the source is in another database`},
		"another table for the folder":   {twists{at(OtherTable), recreated}, `^hold held: the source is another table`},
		"another server, resync":         {twists{at(OtherServer), recreated, resynced}, `^load resync:`},
		"a resync for the server before": {twists{at(OtherServer), recreated, resynced, movedOn}, `^hold held: the source is on another server`},
		"no record, continued":           {twists{at(Unrecorded)}, `^stream adopt:$`},
		"no record, not continued":       {twists{at(Unrecorded), expired}, `^hold held: the source may not be the one`},

		"hidden from the login":  {twists{absent}, `^hold missing: .*sql enable.*lakefeed forget`},
		"dropped, with proof":    {twists{absent, provenDrop}, `^skip dropped gone:`},
		"dropped, though named":  {twists{absent, provenDrop, named}, `^hold missing: .*lakefeed forget`},
		"renamed":                {twists{absent, func(f *Facts) { f.Absence.RenamedTo = "dbo.people" }}, `^hold missing: .*renamed to dbo.people`},
		"forgotten":              {twists{absent, named, func(f *Facts) { f.Orders.Forgotten = true }}, `^skip dropped:`},
		"named and never there":  {twists{absent, unloaded, named}, `^hold missing: .*does not exist`},
		"tracking off":           {twists{untracked}, `^hold retrying: no tracking`},
		"tracking was never on":  {twists{untracked, unloaded}, `^skip skipped: no tracking`},
		"unreadable as selected": {twists{inSource(func(s *Source) { s.Problem = errors.New("no such column") })}, `^hold retrying: no such column`},

		"column added":             {twists{sourceHas(age, ssn, column(4, "n", change.Int32))}, `^stream: .*column n was added`},
		"column added with values": {twists{sourceHas(age, ssn, column(4, "n", change.Int32)), func(f *Facts) { f.AddedHaveValues = new(true) }}, `^reshape: .*only the key and n are read`},
		"column dropped":           {twists{sourceHas(age)}, `^reshape: .*NULL in every row`},
		"column dropped, history":  {twists{scd2, sourceHas(age)}, `^stream: .*ssn was dropped`},
		"column retyped":           {twists{unfit}, `^load surprise: the schema changed`},
		"retyped, ignore":          {twists{retyped, onDrift(config.DriftIgnore)}, `^hold held: .*can't be ignored`},
		"retyped, fail":            {twists{retyped, onDrift(config.DriftFail)}, `^hold held: .*on_schema_drift_action is fail`},
		"fail_once, news":          {twists{sourceHas(age), failOnce}, `^hold held: .*lakefeed resume`},
		"fail_once, waiting":       {twists{sourceHas(age), failOnce, reported(noon.Add(time.Second))}, `^hold held:`},
		"fail_once, due":           {twists{sourceHas(age), failOnce, reported(noon)}, `^reshape:`},

		"history and a gap":         {twists{scd2, expired}, `^load surprise:`},
		"history, retyped":          {twists{scd2, unfit}, `^hold held: .*--drop-history`},
		"one hold hides no other":   {twists{scd2, unfit, onDrift(config.DriftFail)}, `^hold held: .*action is fail.*--drop-history`},
		"history, plain resync":     {twists{scd2, unfit, resynced}, `^hold held: .*--drop-history`},
		"history, with consent":     {twists{scd2, unfit, resyncWith(change.Consent{DropHistory: true})}, `^load resync dropping:`},
		"consent that isn't needed": {twists{scd2, resyncWith(change.Consent{DropHistory: true, PublishHidden: true})}, `^load resync:`},
		"history, other strategy":   {twists{scd2, toMerge}, `^hold held: it was written with write_strategy scd2`},
		"history, a file is gone":   {twists{scd2, damaged}, `^hold held: a file of its target is gone, so a reload would drop`},

		"still hashed":                 {twists{wasHashed, isHashed}, `^stream:$`},
		"hashed, then renamed":         {twists{wasHashed, renamedSSN}, `^hold held: column ssn_old was hashed as ssn`},
		"hashed, table renamed":        {twists{wasHashed, unloaded}, `^hold held: column ssn was hashed`},
		"hashed, entry removed":        {twists{wasHashed, newSetting, resynced}, `^hold held: .*--publish-hidden`},
		"hashed, with consent":         {twists{wasHashed, newSetting, resyncWith(change.Consent{PublishHidden: true})}, `^load resync publishing:`},
		"hashed, with no memory":       {twists{unremembered, newSetting}, `^hold held: column ssn was hashed`},
		"hashed in a table made again": {twists{recreated, func(f *Facts) { f.Predecessor = factsWith(wasHashed).Memory }}, `^hold held: column ssn was hashed`},
		"a mistyped entry":             {twists{mistyped, unloaded}, `^hold held: .*entry dbo.user on line 7`},
		"an excluded table, renamed":   {twists{unloaded, func(f *Facts) { f.Memory.ExcludedAs = "dbo.secrets" }}, `^hold held: the table was excluded as dbo.secrets`},
		"no longer excluded":           {twists{unloaded, func(f *Facts) { f.Memory.ExcludedAs = "dbo.users" }}, `^hold held: the table was excluded as dbo.users`},
		"excluded only for a while":    {twists{func(f *Facts) { f.Memory.ExcludedAs = "dbo.users" }}, `^stream`},
	} {
		f := factsWith(c.twists...)
		f.Thorough = true
		if got := outline(answered(f)); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestASteadyTableCostsNoQuestion(t *testing.T) {
	if d := Decide(steady()); d.Question != NoQuestion || d.Action != Stream {
		t.Errorf("it decides %+v", d)
	}
}

func TestTheNextCommandCoversEveryHoldAndPublishesNothing(t *testing.T) {
	for want, f := range map[string]Facts{
		"lakefeed resync Shop.dbo.users --drop-history": factsWith(scd2, unfit, onDrift(config.DriftFail)),
		"lakefeed plan Shop.dbo.users":                  factsWith(wasHashed, renamedSSN, holdOnGap, expired),
		"lakefeed sql enable":                           factsWith(absent),
	} {
		if got := answered(f).Next(f.Table); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
