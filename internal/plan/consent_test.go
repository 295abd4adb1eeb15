package plan

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

var anyTwists = []twist{
	unloaded, foreign, absent, named, paused, holdOnGap, expired, newSetting, damaged, altered, toMerge, movedOn,
	recreated, retyped, unfit, renamedSSN, scd2, scd2, keyless, wasHashed, wasHashed, isHashed, mistyped, resynced, resynced,
	resyncWith(change.Consent{DropHistory: true}), resyncWith(change.Consent{PublishHidden: true}),
	at(OtherServer), at(OtherDatabase), at(OtherTable), at(Unrecorded),
	sourceHas(age), sourceHas(age, column(4, "ssn", change.String)), sourceHas(age, column(3, "x", change.String), column(4, "y", change.Int32)),
	onDrift(config.DriftIgnore), onDrift(config.DriftReload), onDrift(config.DriftFail),
	inSource(func(s *Source) { s.Tracking = change.CDC }), inSource(func(s *Source) { s.Tracking = change.Untracked }),
	inSource(func(s *Source) { s.View = true }), inSource(func(s *Source) { s.Problem = errors.New("problem") }),
	func(f *Facts) { f.Settings.HistoricalLoad = true },
	func(f *Facts) { f.Settings.SyncMode = config.SyncFull },
	func(f *Facts) { f.Settings.WriteStrategy = config.WriteAppend },
	func(f *Facts) { f.Settings.DriftHandling = config.DriftFailOnce },
	func(f *Facts) { f.Orders.Resync.Epoch = "e" },
	func(f *Facts) { f.Orders.Forgotten = true },
	func(f *Facts) { f.Target.Gap = "an earlier gap" },
	func(f *Facts) { f.Memory.ExcludedAs = "dbo.secrets" },
	func(f *Facts) { f.AddedHaveValues = new(true) },
	func(f *Facts) { f.Thorough = true },
}

// harms lists what a decision would destroy or expose, and the consent that each takes.
// It is written from the promise, and uses nothing of the planner.
func harms(f Facts, d Decision) map[string]bool {
	found := map[string]bool{}
	if d.Action >= Hold {
		return found
	}
	asked, loaded := f.Orders.Resync, f.Target.Origin.Epoch.ID != ""
	if asked.Epoch != "" && asked.Epoch == f.Target.Origin.Epoch.ID {
		asked = change.Resync{}
	}
	streams := d.Streams && f.Target.Position.Tracking() == f.Source.Tracking
	if loaded && f.Source.Place != SamePlace && (f.Source.Break != "" || f.Target.Gap != "" || streams && f.Gap != nil) {
		found["takes rows from another source"] = asked.Asked && asked.Address == f.Settings.Address
	}
	retypes := slices.ContainsFunc(d.Schema.Columns, func(c change.Column) bool {
		return slices.ContainsFunc(f.Target.Stored, func(old change.Column) bool { return old.Name == c.Name && !old.Type.FitsIn(c.Type) })
	})
	if had := f.Target.History; had.Mode != "" && (f.Settings.WriteStrategy != config.WriteSCD2 || retypes || len(had.Key) != len(d.Schema.Key) || f.Target.Damage != "") ||
		d.Consent.DropHistory {
		found["drops history"] = asked.DropHistory && d.Consent.DropHistory && d.Action == Load
	}
	if r := d.Reshaping; r != nil && f.Target.History.Mode != "" && len(r.Removed)+len(r.Hashes) > 0 && len(f.Source.Hidden) == 0 {
		found["takes a column from history that no setting hides"] = false
	}
	for _, c := range d.Schema.Columns {
		hiddenNow := slices.ContainsFunc(f.Source.Hidden, func(h change.HiddenColumn) bool { return h.ID == c.ID })
		wasHidden := slices.ContainsFunc(f.Memory.Hidden, func(h change.HiddenColumn) bool { return h.ID == c.ID || strings.EqualFold(h.Name, c.Source) })
		if !c.Dropped && !hiddenNow && (wasHidden || f.Memory.ExcludedAs != "" && !f.Settings.Named) {
			found["publishes a hidden column"] = asked.PublishHidden && d.Action == Load
		}
	}
	return found
}

func TestNothingIsDestroyedOrExposedWithoutConsent(t *testing.T) {
	const seed = 1
	random, consented := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	for range 100_000 {
		picks, twists := make([]int, random.IntN(8)), []twist{}
		for i := range picks {
			picks[i] = random.IntN(len(anyTwists))
			twists = append(twists, anyTwists[picks[i]])
		}
		f := factsWith(twists...)
		d := answered(f)
		for harm, allowed := range harms(f, d) {
			if consented[harm]++; !allowed {
				t.Fatalf("seed %d: with the twists %v it %s: %s", seed, picks, harm, outline(d))
			}
		}
		for _, h := range f.Memory.Hidden {
			if !slices.Contains(d.Memory.Hidden, h) && !d.Consent.PublishHidden {
				t.Fatalf("seed %d: with the twists %v it forgets %v", seed, picks, h)
			}
		}
		if d.Action != Stream && len(d.Prevailing()) == 0 || !reflect.DeepEqual(f, factsWith(twists...)) {
			t.Fatalf("seed %d: with the twists %v it gives no reason, or changes its facts: %s", seed, picks, outline(d))
		}
	}
	if len(consented) != 3 {
		t.Errorf("consent was put to use only for %v", consented)
	}
}
