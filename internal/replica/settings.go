package replica

import (
	"context"
	"reflect"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/format/sidecar"
	"github.com/lakefeed/lakefeed/internal/plan"
)

// hashedIn returns the hash_columns that a target was written with, if its fingerprint proves them and the hash_key.
func (r *Replica) hashedIn(head change.Head, noted sidecar.Settings) (names []string, known bool) {
	earlier := r.settings
	earlier.KeyColumns, earlier.Columns, earlier.ExcludeColumns, earlier.HashColumns = noted.Key, noted.Columns, noted.Exclude, noted.Hash
	for _, s := range []config.Table{r.settings, earlier} {
		if r.opts.Fingerprint(s) == plan.SettingsOf(head) {
			return s.HashColumns, true
		}
	}
	return nil, !r.mayHide(head)
}

// noteSettings keeps those that the target follows, for when they change.
// afresh is for a folder that may have been deleted since the notes were read.
func (r *Replica) noteSettings(ctx context.Context, afresh bool) error {
	head, s, was := r.target.Head(), r.settings, r.notes.Get().Settings
	if head.Origin.Epoch.ID == "" || plan.WritesFiles(s) {
		return nil
	}
	now := was
	if plan.SettingsOf(head) == r.opts.Fingerprint(s) {
		now.Key, now.Columns, now.Exclude, now.Hash = s.KeyColumns, s.Columns, s.ExcludeColumns, s.HashColumns
	}
	if was.Profile == "" || s.Profile == config.ProfileCompatible { // which stays, since a power cut can undo the commit that ends it
		now.Profile = string(s.Profile)
	}
	if !afresh && reflect.DeepEqual(now, was) {
		return nil
	}
	return inStorage(r.notes.Edit(ctx, func(n *sidecar.Notes) { n.Settings = now }))
}
