package plan

import (
	"slices"
	"time"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func column(id int32, name string, kind change.Kind) change.Column {
	return change.Column{ID: id, Name: name, Source: name, Type: change.Type{Kind: kind}, SourceType: string(kind)}
}

func schemaOf(columns ...change.Column) change.Schema {
	return change.Schema{Columns: append([]change.Column{column(1, "id", change.Int32)}, columns...), Key: []change.KeyPart{{Column: 0}}}
}

var (
	age = column(2, "age", change.Int32)
	ssn = column(3, "ssn", change.String)
)

// steady is a tracked table with default settings, whose target follows its source.
func steady() Facts {
	schema := schemaOf(age, ssn)
	return Facts{
		Table: change.Table{Database: "Shop", Schema: "dbo", Name: "users"}, Now: noon,
		Settings: Settings{Fingerprint: "f", Address: "here", Table: config.Table{
			SyncMode: config.SyncAuto, WriteStrategy: config.WriteMerge, NoKey: config.NoKeyFull, Format: config.FormatDelta, Profile: config.ProfileFast,
			OnDrift: config.DriftMigrate, DriftHandling: config.DriftImmediate, OnGap: config.GapReload, FullRefreshInterval: time.Minute,
		}},
		Source: &Source{Tracking: change.CT, Schema: schema, SameObject: true, SameFork: true},
		Target: Target{Stored: schema.Columns, HashesKnown: true, Head: change.Head{
			Version: 4, Schema: schema, Position: change.AtVersion(9),
			Origin: change.Origin{Epoch: change.Epoch{TableID: "t", ID: "e"}, Settings: "f"},
		}},
		Memory: change.Memory{Known: true},
	}
}

// A twist changes the facts in one way. Those that need a source do nothing without one.
type twist func(*Facts)

func inSource(edit func(*Source)) twist {
	return func(f *Facts) {
		if f.Source != nil {
			edit(f.Source)
		}
	}
}

func sourceHas(columns ...change.Column) twist {
	return inSource(func(s *Source) { s.Schema = schemaOf(columns...) })
}

func at(place Place) twist { return inSource(func(s *Source) { s.Place = place }) }

func resyncWith(consent change.Consent) twist {
	return func(f *Facts) { f.Orders.Resync = change.Resync{Asked: true, Consent: consent, Address: "here"} }
}

func onDrift(action config.DriftAction) twist { return func(f *Facts) { f.Settings.OnDrift = action } }

var (
	unloaded   twist = func(f *Facts) { f.Target = Target{Head: change.Head{Version: -1}} }
	foreign    twist = func(f *Facts) { f.Target = Target{Head: change.Head{Version: 2}} }
	absent     twist = func(f *Facts) { f.Source = nil }
	named      twist = func(f *Facts) { f.Settings.Named = true }
	paused     twist = func(f *Facts) { f.Orders.Paused = true }
	holdOnGap  twist = func(f *Facts) { f.Settings.OnGap = config.GapHold }
	expired    twist = func(f *Facts) { f.Gap = new("the changes have expired") }
	newSetting twist = func(f *Facts) { f.Settings.Fingerprint = "g" }
	damaged    twist = func(f *Facts) { f.Target.Damage = "part-1" }
	altered    twist = func(f *Facts) { f.Target.Altered = true }
	toMerge    twist = func(f *Facts) { f.Settings.WriteStrategy = config.WriteMerge }
	movedOn    twist = func(f *Facts) { f.Settings.Address = "there" }
	resynced         = resyncWith(change.Consent{})
	recreated        = inSource(func(s *Source) { s.Break, s.SameObject, s.SameFork = "it was created again", false, false })
	retyped          = sourceHas(column(2, "age", change.Int64), ssn)
	unfit            = sourceHas(column(2, "age", change.Date), ssn)
	renamedSSN       = sourceHas(age, column(3, "ssn_old", change.String))

	scd2 twist = func(f *Facts) {
		f.Settings.WriteStrategy = config.WriteSCD2
		if f.Target.loaded() {
			f.Target.History = change.History{Mode: "scd2", Columns: len(f.Target.Schema.Columns), Key: f.Target.Schema.Key}
		}
	}
	keyless twist = func(f *Facts) {
		f.Target.Schema.Key, f.Target.Position = nil, change.Position{}
		inSource(func(s *Source) { s.Schema.Key, s.Tracking = nil, change.Untracked })(f)
	}
	wasHashed twist = func(f *Facts) {
		f.Memory.Hidden = append(slices.Clone(f.Memory.Hidden), change.HiddenColumn{ID: 3, Name: "ssn", How: change.Hashed})
		f.Target.Hashed = []string{"ssn"}
	}
	isHashed       = inSource(func(s *Source) { s.Hidden = []change.HiddenColumn{{ID: 3, Name: "ssn", How: change.Hashed}} })
	mistyped twist = func(f *Facts) { f.Unmatched = []config.Unmatched{{Name: "dbo.user", Line: 7, Hides: []string{"SSN"}}} }
)

func factsWith(twists ...twist) Facts {
	f := steady()
	for _, twist := range twists {
		twist(&f)
	}
	return f
}

// answered decides with no gap, no value in a new column and none lost in a widened one, unless the facts say otherwise.
func answered(f Facts) Decision {
	for {
		switch d := Decide(f); {
		case d.Question == AskGap && f.Gap == nil:
			f.Gap = new("")
		case d.Question == AskValues && f.AddedHaveValues == nil:
			f.AddedHaveValues = new(false)
		case d.Question == AskWidened && f.WidenedKept == nil:
			f.WidenedKept = new(true)
		case d.Question != NoQuestion:
			panic("it asks what it has been told")
		default:
			return d
		}
	}
}
