package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
)

// weighHashing gives each hashed column one way for all its rows. A target keeps the way
// that it has for as long as it keeps any row, and that way is never a reason to load.
func (p *planner) weighHashing() {
	keepsHistory := p.Target.History.Mode != "" && !WritesFiles(p.Settings.Table) && !p.asked.DropHistory
	switch {
	case keepsHistory:
		p.d.Schema = p.d.Schema.HashedLike(p.Target.Stored)
	case p.d.Action == Load && !p.d.OnlyScheduled():
		p.d.Schema = p.d.Schema.HashedLike(p.Source.Schema.Columns)
	}
	if names := p.hashedAsWritten(p.d.Schema.Columns); names != "" {
		p.d.Warnings = append(p.d.Warnings, fmt.Sprintf("columns %s keep the hashes of the first release, which can differ for values that the source holds equal, "+
			"so a join with other hashed columns can miss rows. To hash them anew, run: %s", names, Command(resync, p.Table, change.Consent{DropHistory: keepsHistory})))
	}
}

// newlyHashed reports a stored column that no setting has been seen to hash.
func (p *planner) newlyHashed(c change.Column) bool {
	return p.Memory.Known && !slices.ContainsFunc(p.Memory.Hidden, func(h change.HiddenColumn) bool {
		return h.How == change.Hashed && (h.ID == c.ID || strings.EqualFold(h.Name, c.Source))
	})
}

// hashedAsWritten names those of the columns that a new table would hash in another way.
func (p *planner) hashedAsWritten(columns []change.Column) string {
	var names []string
	for _, c := range columns {
		renewed := func(now change.Column) bool { return now.ID == c.ID && now.Hashing != change.HashAsWritten }
		if c.Hashing == change.HashAsWritten && !c.Dropped && slices.ContainsFunc(p.Source.Schema.Columns, renewed) {
			names = append(names, c.Source)
		}
	}
	return strings.Join(names, ", ")
}
