package plan

import (
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

func TestTimestampType(t *testing.T) {
	const ntz, utc = change.TimestampNTZ, change.Timestamp
	of := func(id int32, declared string, kind change.Kind) change.Column {
		c := column(id, declared, kind)
		c.SourceType = declared
		return c
	}
	instant := of(2, "datetimeoffset(7)", utc)
	stores := func(kind change.Kind) twist {
		return func(f *Facts) { f.Target.Schema = schemaOf(instant, of(3, "datetime2(3)", kind)) }
	}
	lacks := func(madeForNTZ bool) twist {
		return func(f *Facts) { f.Target.Schema, f.Target.NTZ = schemaOf(instant), madeForNTZ }
	}
	for name, c := range map[string]struct {
		target         twist
		set, byDefault config.TimestampType
		want           change.Kind
	}{
		"new":                   {unloaded, "", config.TimestampNTZ, ntz},
		"new and compatible":    {unloaded, "", config.TimestampUTC, utc},
		"new and set":           {unloaded, config.TimestampUTC, config.TimestampNTZ, utc},
		"another writer's":      {foreign, "", config.TimestampNTZ, utc},
		"stored as utc":         {stores(utc), "", config.TimestampNTZ, utc},
		"stored as utc and set": {stores(utc), config.TimestampNTZ, config.TimestampNTZ, ntz},
		"stored as ntz":         {stores(ntz), "", config.TimestampNTZ, ntz},
		"its first such column": {lacks(true), "", config.TimestampNTZ, ntz},
		"an old table's first":  {lacks(false), "", config.TimestampNTZ, utc},
	} {
		f := steady()
		f.Settings.TimestampType, f.Settings.DefaultTimestampType, f.AddedHaveValues, f.Gap = c.set, c.byDefault, new(false), new("")
		f.Source.Schema = schemaOf(instant, of(3, "datetime2(3)", utc))
		c.target(&f)
		if got := Decide(f).Schema.Columns; got[1].Type.Kind != utc || got[2].Type.Kind != c.want {
			t.Errorf("%s: the columns are %v, and the last should be %s", name, got, c.want)
		}
	}
}
