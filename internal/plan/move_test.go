package plan

import (
	"regexp"
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

func TestMove(t *testing.T) {
	type twists = []twist
	for name, c := range map[string]struct {
		twists twists
		want   string // or "" if the table starts afresh
	}{
		"steady":                  {nil, `^reshape: it has a new folder, to which its files are copied from old;$`},
		"held":                    {twists{expired, holdOnGap}, `^hold held: the changes have expired`},
		"history and a gap":       {twists{scd2, expired}, `^load surprise: the changes have expired.*copied from old`},
		"other columns":           {twists{newSetting}, ``},
		"a gap":                   {twists{expired}, ``},
		"a file is gone":          {twists{scd2, damaged, resyncWith(change.Consent{DropHistory: true})}, ``},
		"nothing there":           {twists{unloaded}, ``},
		"another table's by then": {twists{recreated}, ``},
		"change files":            {twists{func(f *Facts) { f.Settings.Format = config.FormatCSV }}, ``},
	} {
		f := steady()
		f.Gap, f.Thorough = new(""), true
		for _, twist := range c.twists {
			twist(&f)
		}
		if d, counts := Move(f, Decide(f), "old"); counts != (c.want != "") || !regexp.MustCompile(c.want).MatchString(outline(d)) {
			t.Errorf("%s: %v, %s", name, counts, outline(d))
		}
	}
}
