package readers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/names"
)

func hasNTZ(t Table) bool {
	return slices.ContainsFunc(t.Schema.Columns, func(c change.Column) bool { return c.Type.Kind == change.TimestampNTZ })
}

// needsFirstProtocol refuses the tables that have any of Delta's features, for an engine that knows none.
func needsFirstProtocol(engine string, tables []Table) error {
	wrong := listed(tables, func(t Table) bool { return t.DeletionVectors || hasNTZ(t) })
	if wrong == "" {
		return nil
	}
	return fmt.Errorf(`%s takes neither deletion vectors (delta_profile: fast) nor timestamp_ntz, which these tables use:%s
Set delta_profile: compatible and timestamp_type: utc for them, or for all under data_retrieval. Run lakefeed sync, and then this command`, engine, wrong)
}

func needsView(t Table) bool { return slices.ContainsFunc(t.Schema.Columns, change.Column.Shifts) }

const viewComment = "-- The table stores datetime values as UTC, and shows them shifted in other time zones. Query this view instead."

// nameViews returns for each table a name beside it that no table has.
func nameViews(named []objectName, suffix string) []string {
	views, taken := make([]string, len(named)), map[objectName]bool{}
	for _, name := range named {
		taken[name.folded()] = true
	}
	for i, view := range named {
		for view.table = names.Shorten(view.table + suffix); taken[view.folded()]; {
			view.table = names.Shorten(view.table + "_")
		}
		views[i], taken[view.folded()] = view.table, true
	}
	return views
}

// viewColumns lists a table's columns, with the format wallClock applied to those that shift.
func viewColumns(t Table, quote func(string) string, wallClock string) string {
	columns := make([]string, len(t.Schema.Columns))
	for i, c := range t.Schema.Columns {
		if columns[i] = quote(c.Name); c.Shifts() {
			columns[i] = fmt.Sprintf(wallClock, columns[i]) + " AS " + columns[i]
		}
	}
	return strings.Join(columns, ",\n  ")
}
