package plan

import (
	"regexp"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
)

func TestAColumnHasOneWayOfHashing(t *testing.T) {
	compared := ssn
	compared.Hashing = change.HashAsCompared
	const renew = `^columns ssn keep the hashes.*resync Shop.dbo.users`
	for name, c := range map[string]struct {
		twists  []twist
		action  Action
		hashing change.Hashing
		warning string
	}{
		"new":                   {[]twist{unloaded}, Load, change.HashAsCompared, `^$`},
		"released":              {[]twist{wasHashed}, Stream, change.HashAsWritten, renew + "$"},
		"on a schedule":         {[]twist{wasHashed, keyless}, Load, change.HashAsWritten, renew + "$"},
		"resync":                {[]twist{wasHashed, resynced}, Load, change.HashAsCompared, `^$`},
		"gap":                   {[]twist{wasHashed, expired}, Load, change.HashAsCompared, `^$`},
		"history, gap":          {[]twist{wasHashed, scd2, expired}, Load, change.HashAsWritten, renew + " --drop-history$"},
		"history, resync":       {[]twist{wasHashed, scd2, resynced}, Load, change.HashAsWritten, renew + " --drop-history$"},
		"history, dropped":      {[]twist{wasHashed, scd2, resyncWith(change.Consent{DropHistory: true})}, Load, change.HashAsCompared, `history afresh`},
		"history, new settings": {[]twist{wasHashed, scd2, newSetting, func(f *Facts) { f.Target.MayHide = true }}, Reshape, change.HashAsWritten, renew},
		"new settings":          {[]twist{wasHashed, newSetting}, Reshape, change.HashAsWritten, renew + "$"},
		"history, another key":  {[]twist{wasHashed, scd2, newSetting, func(f *Facts) { f.Target.HashesKnown = false }}, Load, change.HashAsWritten, renew},
		"history, newly hashed": {[]twist{scd2, newSetting}, Reshape, change.HashAsCompared, `^$`},
	} {
		d := answered(factsWith(append([]twist{sourceHas(age, compared), isHashed}, c.twists...)...))
		got, warnings := d.Schema.Columns[2].Hashing, strings.Join(d.Warnings, "\n")
		if d.Action != c.action || got != c.hashing || !regexp.MustCompile(c.warning).MatchString(warnings) || d.Consent.DropHistory != (name == "history, dropped") {
			t.Errorf("%s: got %s, hashing %q, warning %q", name, outline(d), got, warnings)
		}
	}
}
