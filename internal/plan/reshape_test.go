package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

// steps spells a decision's action, and what its next rewrite does to each column.
func steps(d Decision) string {
	words, r := []string{d.Action.String()}, d.Reshaping
	if r == nil {
		return words[0]
	}
	for _, name := range slices.Sorted(maps.Keys(r.Values)) {
		word := name + "=" + r.Values[name].From
		if at := slices.IndexFunc(r.Hashes, func(h Rehash) bool { return h.Column.Name == name }); at >= 0 {
			word += map[bool]string{false: "#", true: "#?"}[r.Hashes[at].Doubtful]
		} else if r.Values[name].Filled {
			word += "source"
		}
		words = append(words, word)
	}
	for _, name := range r.Removed {
		words = append(words, "-"+name)
	}
	if r.Rewrites {
		words = append(words, "compatible")
	}
	return fmt.Sprintf("%s @%s", strings.Join(words, " "), r.Origin.Settings)
}

func targetHas(columns ...change.Column) twist {
	return func(f *Facts) { f.Target.Schema = schemaOf(columns...); f.Target.Stored = f.Target.Schema.Columns }
}

func hides(how change.Hiding, c change.Column) twist {
	return func(f *Facts) {
		f.Settings.Fingerprint, f.Source.Hidden = "g", append(f.Source.Hidden, change.HiddenColumn{ID: c.ID, Name: c.Source, How: how})
	}
}

func TestWhatIsReshaped(t *testing.T) {
	type twists = []twist
	typed := func(c change.Column, kind change.Kind, declared string) change.Column {
		c.Type.Kind, c.SourceType = kind, declared
		return c
	}
	n, years := column(4, "n", change.Int32), column(2, "years", change.Int32)
	hashedAge, seen := typed(age, change.String, age.SourceType), typed(age, change.Timestamp, "datetime2(7)")
	withValues := func(f *Facts) { f.AddedHaveValues = new(true) }
	narrowed := func(f *Facts) { f.WidenedKept = new(false) }
	otherHashKey := func(f *Facts) { f.Target.HashesKnown = false }
	compatible := func(f *Facts) { f.Settings.Profile = config.ProfileCompatible }
	wasFast := func(f *Facts) { f.Target.Profile = config.ProfileFast }
	ntz := func(f *Facts) { f.Settings.TimestampType = config.TimestampNTZ }
	files := func(f *Facts) { f.Settings.Format, f.Target.History.Mode = config.FormatCSV, "append" }
	after := func(settings string) twist { return func(f *Facts) { f.Target.Origin.Settings = settings } }
	for name, c := range map[string]struct {
		twists twists
		want   string
	}{
		"renamed":                    {twists{sourceHas(years, ssn)}, "reshape years=age @f"},
		"swapped":                    {twists{sourceHas(column(2, "ssn", change.Int32), column(3, "age", change.String))}, "reshape age=ssn ssn=age @f"},
		"swapped, of one type":       {twists{targetHas(age, n), sourceHas(column(2, "n", change.Int32), column(4, "age", change.Int32))}, "reshape age=n n=age @f"},
		"dropped, and one like it":   {twists{sourceHas(ssn, column(4, "years", change.Int32)), withValues}, "reshape age= @f"},
		"dropped and added again":    {twists{sourceHas(ssn, column(4, "age", change.Int32))}, "load"},
		"renamed, and its name used": {twists{sourceHas(years, ssn, column(4, "age", change.Int32))}, "reshape years=age @f"},
		"onto a dropped name":        {twists{targetHas(age, n), sourceHas(column(4, "age", change.Int32))}, "reshape age=n @f"},
		"onto a name of its history": {twists{targetHas(age, n), scd2, sourceHas(column(4, "age", change.Int32))}, "reshape age=n age_dropped=age @f"},
		"onto its history's key": {twists{targetHas(age, column(4, "n", change.Int64)), scd2, inSource(func(s *Source) {
			s.Schema = change.Schema{Columns: []change.Column{column(4, "id", change.Int64), age}, Key: s.Schema.Key}
		})}, "load id=id @f+load"},
		"other ids, made anew":   {twists{scd2, recreated, sourceHas(years, ssn)}, "load"},
		"renamed, after a gap":   {twists{expired, sourceHas(years, ssn)}, "load"},
		"history, after a gap":   {twists{scd2, expired, sourceHas(years, ssn)}, "load years=age @f+load"},
		"history, then":          {twists{scd2, after("f+load")}, "load"},
		"history, on a schedule": {twists{scd2, retyped, func(f *Facts) { f.Settings.SyncMode = config.SyncFull }}, "load age=age @f+load"},
		"change files":           {twists{files, sourceHas(years, ssn)}, "load"},

		"widened":             {twists{retyped}, "reshape age=age @f"},
		"narrowed":            {twists{sourceHas(column(2, "age", change.Int16), ssn)}, "load"},
		"narrowed in between": {twists{retyped, narrowed}, "load"},
		"history, in between": {twists{scd2, retyped, narrowed}, "load age=age @f+load"},

		"drift reload":          {twists{onDrift(config.DriftReload), sourceHas(years, ssn)}, "load"},
		"drift reload, history": {twists{onDrift(config.DriftReload), scd2, retyped}, "load age=age @f+load"},
		"drift ignore":          {twists{onDrift(config.DriftIgnore), sourceHas(years, ssn)}, "stream"},
		"drift fail":            {twists{onDrift(config.DriftFail), sourceHas(years, ssn)}, "hold"},
		"a setting is no drift": {twists{onDrift(config.DriftFail), sourceHas(age), hides(change.Excluded, ssn)}, "reshape -ssn @g"},

		"with a default":        {twists{sourceHas(age, ssn, n), withValues}, "reshape n=source @f"},
		"with no disk":          {twists{sourceHas(age, ssn, n), withValues, func(f *Facts) { f.Settings.Diskless = true }}, "load"},
		"newly selected":        {twists{sourceHas(age, ssn, n), newSetting}, "reshape n=source @g"},
		"selected, and renamed": {twists{sourceHas(years, ssn, n), newSetting}, "reshape years=age @g+fill"},
		"selected, and dropped": {twists{sourceHas(ssn, n), newSetting}, "reshape @g+fill"},
		"selected, then":        {twists{sourceHas(age, ssn, n), newSetting, after("g+fill")}, "reshape n=source @g"},

		"excluded from history":     {twists{scd2, sourceHas(age), hides(change.Unlisted, ssn)}, "reshape -ssn @g"},
		"excluded, with a resync":   {twists{scd2, resynced, sourceHas(age), hides(change.Excluded, ssn)}, "load -ssn @g+load"},
		"hashed":                    {twists{sourceHas(hashedAge, ssn), hides(change.Hashed, age)}, "reshape age=age# @g"},
		"hashed beside another":     {twists{wasHashed, sourceHas(hashedAge, ssn), isHashed, hides(change.Hashed, age)}, "reshape age=age# @g"},
		"hashed, but cut":           {twists{targetHas(seen), sourceHas(typed(seen, change.String, seen.SourceType)), hides(change.Hashed, age)}, "load"},
		"hashed, but cut, history":  {twists{targetHas(seen), scd2, sourceHas(typed(seen, change.String, seen.SourceType)), hides(change.Hashed, age)}, "load age=age# @g+load"},
		"another hash_key":          {twists{wasHashed, hides(change.Hashed, ssn), otherHashKey}, "load"},
		"another hash_key, history": {twists{scd2, wasHashed, hides(change.Hashed, ssn), otherHashKey}, "load ssn=ssn#? @g+load"},

		"timestamp_type":         {twists{targetHas(seen), sourceHas(seen), ntz, onDrift(config.DriftFail)}, "reshape age=age @f"},
		"delta_profile":          {twists{compatible, wasFast}, "reshape compatible @f"},
		"on a schedule":          {twists{compatible, wasFast, keyless}, "load compatible @f"},
		"ignored by the release": {twists{compatible}, "reshape compatible @f"},
		"fast, stated":           {twists{func(f *Facts) { f.Target.Rewrites, f.Settings.ProfileStated = true, true }}, "reshape @f"},
		"compatible, removed":    {twists{func(f *Facts) { f.Target.Rewrites, f.Target.Profile = true, config.ProfileCompatible }}, "reshape @f"},
		"taken over":             {twists{wasFast, resynced, func(f *Facts) { f.Target.Rewrites = true }}, "load"},
	} {
		if d := answered(factsWith(c.twists...)); steps(d) != c.want {
			t.Errorf("%s:\n got %s\nwant %s\n%s", name, steps(d), c.want, outline(d))
		}
	}
}

func TestNamesThatMoveAreToldAsRenames(t *testing.T) {
	for want, source := range map[string]twist{
		"column age was renamed to ssn; column ssn was renamed to age": sourceHas(column(2, "ssn", change.Int32), column(3, "age", change.String)),
		"column age was renamed to years; column age was added":        sourceHas(column(2, "years", change.Int32), ssn, column(4, "age", change.String)),
	} {
		if got := outline(answered(factsWith(source))); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
