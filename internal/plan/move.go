package plan

import (
	"fmt"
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
	case d.Action == Load && t.History.Mode == "":
		return d, false
	}
	p := planner{d: d}
	p.add(Reason{Action: Reshape, Err: fmt.Errorf("it has a new folder, to which its files are copied from %s", from)})
	return p.d, true
}
