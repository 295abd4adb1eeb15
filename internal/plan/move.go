package plan

import (
	"fmt"

	"github.com/lakefeed/lakefeed/internal/change"
)

// Move takes the decision for a table whose target lies in a folder that it no longer has, as if that
// were its own. It reports whether that target counts: if not, the table starts afresh in its new folder.
// Unless the result is a Hold or a Skip, the target is to be copied before anything else.
func Move(f Facts, d Decision, from string) (Decision, bool) {
	switch t := f.Target; {
	case !t.loaded() || !f.Source.SameObject || WritesFiles(f.Settings.Table):
		return d, false
	case d.Action >= Hold:
		return d, true
	case t.Altered || t.Damage != "":
		return d, false
	case t.History.Mode == "" && (d.Action == Load || SettingsOf(t.Head) != f.Settings.Fingerprint): // what is hidden now must not be copied
		return d, false
	}
	p := planner{d: d}
	p.add(Reason{Action: Reshape, Err: fmt.Errorf("it has a new folder, to which its files are copied from %s", from)})
	return p.d, true
}

// Returned is the Cause of the hold that Return makes.
const Returned = "a table is back in a folder that has an older copy of it"

// Return holds a history table that is back in a folder that it once left, if it has gone on in another
// meanwhile. Its older target there would continue without the states that only the later one has.
func Return(f Facts, own change.Head, folder, from string) (Decision, bool) {
	later := f.Target
	newer := later.Origin.Epoch.ID > own.Origin.Epoch.ID || later.Origin.Epoch.ID == own.Origin.Epoch.ID && own.Position.Before(later.Position)
	if !newer || !f.Source.SameObject || later.History.Mode != own.History.Mode {
		return Decision{}, false
	}
	p := planner{Facts: f}
	p.hold(Returned, resume, change.Consent{},
		"%[1]s has the table as it was when it left that folder, and its later history is in %[2]s. Both are as they were. "+
			"Delete %[1]s to have the later one copied there, or delete %[2]s to do without it. To go on after that", folder, from)
	return p.d, true
}
