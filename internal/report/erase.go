package report

import "github.com/lakefeed/lakefeed/internal/change"

// Erase asks for the rows of a table that meet all conditions to be erased, or without Yes counted.
type Erase struct {
	Table string
	Where []change.Condition
	Yes   bool
}

// Erasure answers an Erase. It has none of the values.
type Erasure struct {
	Name
	// Erased is false if the rows were only counted.
	Erased bool `json:"erased"`
	// InSource means that the source still has such rows.
	InSource bool `json:"in_source"`
	// Rows and HistoryRows count those of the newest version. Change files have no count.
	Rows        *int64 `json:"rows"`
	HistoryRows *int64 `json:"history_rows"`
	// OldestVersion is the first version or batch that is left. In a count it is the least that this would be.
	OldestVersion int64 `json:"oldest_version"`
	// Effects says what else erasing does, and OutOfReach where copies may stay.
	Effects    []string `json:"effects"`
	OutOfReach []string `json:"out_of_reach"`
}
