package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
)

// Action is what a table is to do. Of two, the later one in this list prevails.
type Action int

// The actions.
const (
	// Stream merges the source's changes, after any change of the schema that touches no row.
	Stream Action = iota
	// Reshape rewrites the target from its own rows, and then streams.
	Reshape
	Load
	// Hold leaves the target as it is, which is a failure.
	Hold
	// Skip leaves the target as it is, because a person said so.
	Skip
)

func (a Action) String() string { return [...]string{"stream", "reshape", "load", "hold", "skip"}[a] }

// Question is a fact that a decision waits for.
type Question int

// The questions.
const (
	NoQuestion Question = iota
	// AskGap wants Facts.Gap.
	AskGap
	// AskValues wants Facts.AddedHaveValues, for the Decision's Added.
	AskValues
	// AskWidened wants Facts.WidenedKept, for the Decision's Widened.
	AskWidened
)

// Reason is one thing that calls for an action.
type Reason struct {
	Action Action
	// Err has the words. Where it came from the source, it is that very error.
	Err error
	// State is where a Hold or a Skip leaves the table. Under Retrying it tries again by itself.
	State report.State
	// Cause is the same for all tables that are held for one thing.
	Cause string
	// Command ends a hold, with Needs as its flags.
	Command string
	Needs   change.Consent
	// Scheduled marks the load of a table that has no other way to follow its source,
	// and Surprise a reload that nobody asked for.
	Scheduled, Surprise bool
	// Lost marks a hold that only a load can end, since changes or files are gone for good.
	Lost bool
}

// Decision is what a table is to do, with every reason, so that one hold never hides another.
type Decision struct {
	Action  Action
	Reasons []Reason
	// Question is set, and Action is Hold, while a fact is lacking.
	Question Question
	Added    []int32
	Widened  []change.Column

	// Schema is the one in which rows are to be read and written.
	Schema change.Schema
	// Reshaping is the next step of a Reshape, or the one before a Load. The table is then planned anew.
	Reshaping *Reshaping
	// ReadsColumns means that a Reshape, in this step or the next, reads the key and new columns of every row.
	ReadsColumns bool
	// Streams is false for a table that is loaded on a schedule.
	Streams bool
	// Compares means that tracking misses some writes, so the rows are compared with the source's on a schedule.
	Compares bool
	// Drift is the schema change to remember. It is zero once the target follows the source's schema.
	Drift ReportedDrift
	// Resync means that the load meets a request, and Consent is what it may do.
	Resync  bool
	Consent change.Consent
	// Adopt means that the source continues the target from a new place, which is to be recorded.
	Adopt bool
	// Gone means that the source table is newly known to have been dropped.
	Gone bool
	// Memory must be stored before any row is read.
	Memory   change.Memory
	Warnings []string
}

// Prevailing returns the reasons for the Action, those that no retry ends first.
func (d Decision) Prevailing() []Reason {
	var lasting, passing []Reason
	for _, r := range d.Reasons {
		switch {
		case r.Action != d.Action:
		case r.State == report.Retrying:
			passing = append(passing, r)
		default:
			lasting = append(lasting, r)
		}
	}
	return append(lasting, passing...)
}

// Ranked returns all reasons, the prevailing ones first.
func (d Decision) Ranked() []Reason {
	return append(d.Prevailing(), slices.DeleteFunc(slices.Clone(d.Reasons), func(r Reason) bool { return r.Action == d.Action })...)
}

// HeldFor reports whether there is a hold with this cause, even one that a Skip overrules.
func (d Decision) HeldFor(cause string) bool {
	return slices.ContainsFunc(d.Reasons, func(r Reason) bool { return r.Cause == cause })
}

// OnlyScheduled reports whether this is a load that may wait for its time.
func (d Decision) OnlyScheduled() bool { return d.Action == Load && d.Why() == "" }

// Why joins the prevailing reasons, but for the schedule.
func (d Decision) Why() string {
	var texts []string
	for _, r := range d.Prevailing() {
		if !r.Scheduled {
			texts = append(texts, r.Err.Error())
		}
	}
	return strings.Join(texts, "; ")
}

// Surprise reports whether this is a reload that nobody asked for.
func (d Decision) Surprise() bool {
	return d.Action == Load && !d.Resync && slices.ContainsFunc(d.Reasons, func(r Reason) bool { return r.Surprise })
}

// ReloadDue reports whether a hold ends in a load, however soon its cause is removed.
func (d Decision) ReloadDue() bool {
	return slices.ContainsFunc(d.Reasons, func(r Reason) bool { return r.Lost })
}

// Err joins the prevailing reasons of a hold.
func (d Decision) Err() error {
	var errs []error
	for _, r := range d.Prevailing() {
		errs = append(errs, r.Err)
	}
	return errors.Join(errs...)
}

// Next returns the command to run about a hold. It never publishes a hidden column, or takes rows from another source.
func (d Decision) Next(t change.Table) string {
	holds := d.Prevailing()
	var needs change.Consent
	for _, r := range holds {
		if r.Needs.PublishHidden || r.Cause == OtherSource {
			return Command("plan", t, change.Consent{})
		}
		needs.DropHistory = needs.DropHistory || r.Needs.DropHistory
	}
	switch command := holds[0].Command; {
	case command == "":
		return "lakefeed diagnose"
	case command == enable:
		return report.Command(enable)
	case needs.DropHistory:
		return Command(resync, t, needs)
	default:
		return Command(command, t, needs)
	}
}
