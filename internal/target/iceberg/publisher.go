// Package iceberg publishes versions of a Delta table as Iceberg v2 snapshots over
// the same Parquet files.
//
// Schemas, manifests and manifest lists go through apache/iceberg-go. Its table
// and catalog packages are left out: they bring a query engine and gRPC with them,
// and the metadata file and the catalog's calls are plain JSON.
package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/storage"
)

// maxAttempts bounds how often one call starts over after it found other files than it expected.
const maxAttempts = 4

// Options are one table's settings.
type Options struct {
	// Retention is how long a snapshot stays after it was replaced.
	Retention time.Duration
	// Catalog, if set, is kept up to date too.
	Catalog *Catalog
	Log     zerolog.Logger
}

// Version is a version of the Delta table. The Publisher may move its Snapshot on.
type Version struct {
	Snapshot *delta.Snapshot
	Files    []File
}

// Publisher keeps one table's Iceberg metadata. It takes one call at a time.
//
// The metadata is only ever derived from the Delta log, and each snapshot names
// the version that it equals. So nothing needs recovery: after a crash or an error
// the next call finds out what is published, and writes the difference. A snapshot
// becomes real with the create-if-absent of its metadata file; the hint and the
// catalog follow.
type Publisher struct {
	store    storage.Store
	location string
	opts     Options
	now      func() time.Time

	// head is nil until it is read, and after an error. It may have no snapshot.
	head *metadata
	// manifests are those of head's current snapshot, or nil until they are needed.
	manifests []manifest
	// announced is the sequence number that the hint and the catalog are known to have.
	announced int64
}

// New returns the publisher of the Delta table in a store. It sends no request yet.
func New(store storage.Store, opts Options) *Publisher {
	return &Publisher{store: store, location: storage.Location(store), opts: opts, now: time.Now}
}

// Publish returns once Iceberg readers see this version, or a later one.
func (p *Publisher) Publish(ctx context.Context, v Version) error { return p.publish(ctx, v, false) }

// publish with expire also makes a snapshot just to let old ones go.
func (p *Publisher) publish(ctx context.Context, v Version, expire bool) (err error) {
	for range maxAttempts {
		if err = p.attempt(ctx, v, expire); err == nil {
			return nil
		}
		p.head, p.manifests, p.announced = nil, nil, 0
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return fmt.Errorf("publish version %d as Iceberg: %w", v.Snapshot.Version(), err)
}

var errOvertaken = errors.New("another writer keeps changing the Iceberg table")

func (p *Publisher) attempt(ctx context.Context, v Version, expire bool) error {
	if err := p.load(ctx, v.Snapshot.Metadata().ID); err != nil {
		return err
	}
	published := int64(-1)
	if len(p.head.Snapshots) > 0 {
		published = p.head.current().deltaVersion()
	}
	if published > v.Snapshot.Version() {
		// Either this version is stale, or the Delta log was put back from a backup.
		newest := v.Snapshot.Clone()
		if _, err := newest.Update(ctx); err != nil {
			return err
		} else if newest.Version() >= published {
			return p.announce(ctx, true)
		}
	}
	stale := published != v.Snapshot.Version() || expire && p.head.expired(p.now().Add(-p.opts.Retention)) > 0
	if stale {
		if err := p.commit(ctx, v, 0); err != nil {
			return err
		}
	}
	err := p.announce(ctx, !stale)
	if ahead, found := errors.AsType[aheadError](err); found {
		if err = p.commit(ctx, v, ahead.sequence); err == nil {
			err = p.announce(ctx, false)
		}
	}
	return err
}

// load leaves head without snapshots if those in the folder are of no use: they
// are damaged, of an earlier table, or were written before the folder was moved.
func (p *Publisher) load(ctx context.Context, tableID string) error {
	id := icebergID(tableID)
	if p.head != nil && p.head.UUID == id {
		return nil
	}
	sequence, err := newestNumber(ctx, p.store)
	if err != nil {
		return err
	}
	p.head, p.manifests = &metadata{UUID: id, Location: p.location, Sequence: sequence}, nil
	if sequence == 0 {
		return nil
	}
	switch found, err := readMetadata(ctx, p.store, sequence); {
	case errors.Is(err, errDamaged):
		p.warnOfDamage(err)
	case err != nil:
		return err
	case found.UUID == id && found.Location == p.location:
		p.head = found
	}
	return nil
}

// icebergID is the Delta table's id, which need not be a UUID.
func icebergID(tableID string) string {
	if id, err := uuid.Parse(tableID); err == nil {
		return id.String()
	}
	return uuid.NewSHA1(uuid.Nil, []byte(tableID)).String()
}

func (p *Publisher) warnOfDamage(err error) {
	p.opts.Log.Warn().Err(err).Msg("writing the Iceberg metadata anew, without its earlier snapshots")
}

// commit adds a snapshot, with a sequence number beyond floor.
func (p *Publisher) commit(ctx context.Context, v Version, floor int64) error {
	next := p.head.successor(p.now())
	next.Sequence = max(next.Sequence, floor+1)
	var parent *int64
	if len(p.head.Snapshots) > 0 {
		if err := p.readCurrent(ctx); errors.Is(err, errDamaged) {
			p.warnOfDamage(err)
			next.Snapshots = nil
		} else if err != nil {
			return err
		} else {
			parent = new(p.head.CurrentSnapshotID)
		}
	}
	columns, err := v.Snapshot.Metadata().Schema()
	if err == nil {
		err = next.evolve(columns)
	}
	if err != nil {
		return err
	}
	s, manifests, err := p.newDraft(next, p.manifests).write(ctx, v, parent)
	if err != nil {
		return err
	}
	s.Timestamp = next.Updated
	next.Snapshots = append(next.Snapshots, s)
	if err := next.expire(time.UnixMilli(next.Updated).Add(-p.opts.Retention)); err != nil {
		return err
	}
	if err := p.create(ctx, next); err != nil {
		return err
	}
	p.head, p.manifests = next, manifests
	p.opts.Log.Debug().Int64("version", v.Snapshot.Version()).Str("metadata", metadataName(next.Sequence)).Msg("published as Iceberg")
	return nil
}

// readCurrent also makes sure that head's file still exists. If it doesn't, the
// next one's name may be free only because a sweep has deleted that too.
func (p *Publisher) readCurrent(ctx context.Context) (err error) {
	if _, err := p.store.Stat(ctx, metadataName(p.head.Sequence)); errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	} else if err != nil {
		return fmt.Errorf("read %s: %w", metadataName(p.head.Sequence), err)
	}
	if p.manifests == nil {
		p.manifests, err = p.readManifests(ctx, p.head.current(), nil)
	}
	return err
}

func (p *Publisher) create(ctx context.Context, m *metadata) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	name := metadataName(m.Sequence)
	if err := p.store.Create(ctx, name, data); errors.Is(err, fs.ErrExist) {
		return errOvertaken // also by our own first try, which reading it back then shows
	} else if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

// announce brings the hint and the catalog up to head. With check they may be there already.
func (p *Publisher) announce(ctx context.Context, check bool) error {
	if p.announced == p.head.Sequence {
		return nil
	}
	if err := writeHint(ctx, p.store, p.head.Sequence, check); err != nil {
		return err
	}
	if p.opts.Catalog != nil {
		if err := p.opts.Catalog.follow(ctx, p.store, p.head, p.opts.Log); err != nil {
			return err
		}
	}
	p.announced = p.head.Sequence
	return nil
}
