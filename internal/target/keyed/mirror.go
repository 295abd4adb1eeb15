package keyed

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/iceberg"
)

// maxPublications bounds the tables of a process that publish Iceberg metadata at once.
const maxPublications = 16

// mirror is the table's Iceberg metadata, which follows the Delta log.
type mirror struct {
	*follower
	publisher *iceberg.Publisher
}

func (t *Table) newMirror() *mirror {
	if t.opts.Iceberg == nil {
		return nil
	}
	publisher := iceberg.New(t.store, *t.opts.Iceberg)
	return &mirror{publisher: publisher, follower: &follower{
		cause: change.IcebergBehind, turn: semaphore.NewWeighted(1), limit: t.shared.publications,
		edition: func() edition { return edition{tableID: t.snapshot.Metadata().ID, version: t.snapshot.Version()} },
		prepare: func(bool) func(context.Context) error {
			version := t.icebergVersion()
			return func(ctx context.Context) error { return publisher.Publish(ctx, version) }
		},
	}}
}

func (t *Table) icebergVersion() iceberg.Version {
	v := iceberg.Version{Snapshot: t.snapshot.Clone()}
	for _, f := range t.oldestFirst() {
		v.Files = append(v.Files, iceberg.File{Add: f.add, Rows: f.rows})
	}
	return v
}

func (t *Table) withPublisher(ctx context.Context, use func(*iceberg.Publisher) error) error {
	return t.mirror.inTurn(ctx, func() error { return use(t.mirror.publisher) })
}

// keeper returns a function for a sweep of the present version, which finds out
// what its vacuum must keep beyond the Delta log's own files. If Iceberg can't be
// brought up to that version, its readers may need any file, and there is no vacuum.
func (t *Table) keeper() func(context.Context) (keep func(name string) bool, err error) {
	if t.mirror == nil {
		return func(context.Context) (func(string) bool, error) { return t.staging.keeps, nil }
	}
	if !t.ours() {
		return func(context.Context) (func(string) bool, error) { return func(string) bool { return true }, nil }
	}
	version := t.icebergVersion()
	return func(ctx context.Context) (func(string) bool, error) {
		var retained *iceberg.Retained
		err := t.withPublisher(ctx, func(p *iceberg.Publisher) (err error) {
			retained, err = p.Retain(ctx, version)
			return err
		})
		if err != nil {
			return nil, err
		}
		needed, err := retained.Sweep(ctx)
		return func(name string) bool { return needed[name] || t.staging.keeps(name) }, err
	}
}
