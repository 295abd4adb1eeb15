package plan

import (
	"cmp"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

// WallClock returns how a target is to store datetime, smalldatetime and datetime2.
// One that exists keeps its way, unless timestamp_type is set.
func WallClock(s config.Table, head change.Head) change.Kind {
	switch {
	case s.TimestampType == "" && head.Version >= 0:
		return head.WallClock()
	case cmp.Or(s.TimestampType, s.DefaultTimestampType) == config.TimestampNTZ:
		return change.TimestampNTZ
	}
	return change.Timestamp
}

// storedAs gives the source's columns the types that they have in the target.
func (p *planner) storedAs(s Source) *Source {
	s.Schema = s.Schema.WithWallClock(WallClock(p.Settings.Table, p.Target.Head))
	return &s
}
