package replica

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
	"github.com/lakefeed/lakefeed/internal/status"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target"
	"github.com/lakefeed/lakefeed/merge"
)

// Targets opens a table's target.
type Targets interface {
	// Open asks collation how the source compares a text column of the key.
	Open(ctx context.Context, folder storage.Store, collation func(change.Column) change.Collation) (target.Target, error)
	OpenVersion(ctx context.Context, folder storage.Store, version int64) (target.Version, error)
	ForgetIndexes(folder storage.Store) error
}

// Queue holds changes between the source and the actors.
type Queue interface {
	Topic(change.Table) Topic
	// MakeRoom has every table with a backlog take it out.
	MakeRoom()
}

// Topic is one table's part of the queue.
type Topic interface {
	merge.Inbox
	// Publish stores a message, or returns change.ErrQueueFull without waiting.
	Publish(context.Context, change.Message) error
	// Retained visits the stored messages, acknowledged or not.
	Retained(context.Context, func(change.Delivery) error) error
	// Skip acknowledges the backlog unread, and Purge erases all messages.
	Skip(context.Context) error
	Purge(context.Context) error
	// SetStalled says whether the table has stopped taking its messages.
	SetStalled(bool)
	// Inherit takes over what earlier owners left, and Leave leaves it to the next.
	Inherit(context.Context, change.Head)
	Leave()
}

// Commits is the way into a target's log.
type Commits interface {
	// Commit is that of merge.Options.
	Commit(ctx context.Context, entry *change.Commit, receipt change.Receipt, ack func()) error
	// Recover tells the observers of commits which version is the newest, since one in doubt may have landed.
	Recover(ctx context.Context, newest int64) error
	// Settle returns once they need no entry of the log any more.
	Settle(context.Context) error
}

// State is the state file, which only saves work.
type State interface {
	SetOrders(context.Context, change.Table, change.Orders) error
	SetDrift(ctx context.Context, table change.Table, drift string, at time.Time) error
	ClearDrift(context.Context, change.Table) error
	// SavePointer stores how far a table has got, before it closes its target.
	SavePointer(context.Context, change.Table)
}

// Meter hears what a table does. It can't be asked, so no figure or verdict feeds a decision.
type Meter interface {
	Enter(report.State)
	Opened(change.Head)
	Planned(change.Tracking)
	LeftAlone(why string, skipped bool)
	TookOver()
	Show(doing string)
	// LongStep marks work that shows no progress until done is called.
	LongStep() (done func())
	// Failed logs the message, unless the failure is known.
	Failed(why status.Trouble, message string)

	Publishing(to change.Position)
	Advanced()
	Fetching() (fetched func())
	Committed(change.Receipt, change.Head)

	LoadBegan(estimated, resumed int64)
	LoadRange() (read func(rows int), end func())
	RangesRead()
	Unchanged()
	LoadEnded()
}

// MaxOpening bounds the tables that read their log or their source's catalog at once.
const MaxOpening = 32

// Limits is what the tables of an agent take turns at.
type Limits struct {
	// opening, loading and reading bound the tables that open, the tables that
	// load, and the key ranges that all loads read.
	opening, loading, reading *semaphore.Weighted
	merges                    *merge.Budget
}

// NewLimits suits a source that runs so many load statements at once.
func NewLimits(loadThreads int, merges *merge.Budget) *Limits {
	threads := int64(max(loadThreads, 1))
	return &Limits{semaphore.NewWeighted(MaxOpening), semaphore.NewWeighted(4 * threads), semaphore.NewWeighted(threads + 1), merges}
}
