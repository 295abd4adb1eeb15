package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
	"github.com/lakefeed/lakefeed/merge"
)

const (
	// maxWaiting bounds the rows in memory. The notes of any others wait for the next Recover.
	maxWaiting = 100_000
	maxDeletes = 16
)

// Trail gathers rows, and writes them. Any goroutine may call it until Close.
type Trail struct {
	open    func(context.Context) (*keyed.Table, error)
	options merge.Options

	// flushing guards the next two.
	flushing sync.Mutex
	table    *keyed.Table
	actor    *merge.Actor

	mu      sync.Mutex
	waiting map[key]*Note
}

type key struct {
	tableID string
	version int64
}

// New returns a trail that opens its table when it has a row. The options need no Target, Inbox or Committed.
func New(open func(context.Context) (*keyed.Table, error), options merge.Options) *Trail {
	options.Inbox, options.Committed = noInbox{}, func(change.Receipt) {}
	return &Trail{open: open, options: options, waiting: map[key]*Note{}}
}

// Add takes the note of a commit that exists.
func (t *Trail) Add(n *Note) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) < maxWaiting {
		t.waiting[key{n.Record.TableID, n.Record.Version}] = n
	}
}

// Flush commits the rows that wait, and does the trail's upkeep.
func (t *Trail) Flush(ctx context.Context) error {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	t.mu.Lock()
	notes := maps.Clone(t.waiting)
	t.mu.Unlock()
	if len(notes) == 0 {
		return nil
	}
	rows := change.NewBatch(schema)
	for _, n := range notes {
		n.Record.appendTo(rows)
	}
	if err := t.ready(ctx); err != nil {
		return err
	}
	err := t.actor.Apply(ctx, change.Merge, func(_ context.Context, apply func(*change.Batch) error) error { return apply(rows) })
	if err != nil {
		return err
	}
	var deletes errgroup.Group
	deletes.SetLimit(maxDeletes)
	for k, n := range notes {
		t.mu.Lock()
		delete(t.waiting, k)
		t.mu.Unlock()
		deletes.Go(func() error { return storage.DeleteUnlessInUse(ctx, n.store, n.name()) })
	}
	return errors.Join(deletes.Wait(), t.actor.Maintain(ctx, false))
}

// ready leaves the actor at the table's newest version. It makes the table, or
// takes it back with the rows that it has after another engine has changed them.
func (t *Trail) ready(ctx context.Context) (err error) {
	if t.table == nil {
		if t.table, err = t.open(ctx); err != nil {
			return err
		}
		t.options.Target = t.table
		t.actor = merge.New(t.options)
	} else if err := t.actor.Refresh(ctx); err != nil {
		return err
	}
	switch head := t.table.Head(); {
	case head.Version >= 0 && !head.Schema.Equal(schema):
		return errors.New("its folder holds another table; move that away")
	case head.Version < 0 || head.Altered:
		if err := t.begin(ctx, head); err != nil {
			return fmt.Errorf("create it: %w", err)
		}
	}
	return t.actor.Stream(ctx, change.Position{})
}

func (t *Trail) begin(ctx context.Context, head change.Head) error {
	origin := change.Origin{Epoch: head.Origin.Epoch.Next()}
	writer := t.table.NewLoad(ctx, schema)
	defer writer.Abort()
	if err := errors.Join(t.actor.Load(ctx, origin.Epoch, schema, change.Position{}, change.Witness{}), t.table.Scan(ctx, writer.Write)); err != nil {
		return err
	}
	kept, err := writer.Finish()
	if err == nil {
		err = t.actor.Replace(ctx, origin, kept, change.Consent{})
	}
	if err != nil {
		t.table.Release(kept)
	}
	return err
}

// Close frees the table. Rows that wait are still in their notes.
func (t *Trail) Close(ctx context.Context) {
	if t.table != nil {
		t.actor.Close(ctx)
		t.table.Close()
	}
}

// noInbox is that of an actor whose rows don't come through the queue.
type noInbox struct{}

func (noInbox) Fetch(context.Context, int) ([]change.Delivery, error) { return nil, nil }
func (noInbox) Ack(context.Context, uint64) error                     { return nil }
func (noInbox) Redeliver(context.Context) error                       { return nil }
func (noInbox) Backlog() (int, int64)                                 { return 0, 0 }
