// Package catalog registers Delta tables in Glue and in Unity Catalog.
//
// An entry holds a table's name, location and columns. Engines take all else from the
// Delta log, so only a new table or a changed schema needs a request.
package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/format/sidecar"
	"github.com/lakefeed/lakefeed/internal/names"
	"github.com/lakefeed/lakefeed/internal/storage"
)

const (
	// maxRegistrations bounds the tables that call one catalog at once.
	maxRegistrations = 8
	// silenceLasts is how long one request that timed out stands for all. Else a
	// thousand tables would each wait their turn to wait for a catalog that is gone.
	silenceLasts = 15 * time.Second
)

// service is a kind of catalog. Both methods fail if the name is another table's.
type service interface {
	// register makes the entry and its namespace, or brings its columns up to date.
	register(ctx context.Context, name []string, location string, columns delta.Schema) error
	// probe changes nothing. A missing entry is no error.
	probe(ctx context.Context, name []string, location string) error
}

// Catalog is one Glue or Unity catalog. All tables share it.
type Catalog struct {
	// title tells it from others, and has no secret.
	title   string
	service service
	spell   func(string) string
	turns   *semaphore.Weighted
	silence atomic.Pointer[silence]
}

type silence struct {
	err error
	at  time.Time
}

func newCatalog(title string, s service, spell func(string) string) *Catalog {
	return &Catalog{title: title, service: s, spell: spell, turns: semaphore.NewWeighted(maxRegistrations)}
}

func (c *Catalog) String() string { return c.title }

// Entry is a table's name in a catalog.
type Entry struct {
	catalog *Catalog
	// name is the levels of the namespace, and then the table.
	name []string
}

// Entry spells a name as the engine's script does. It sends no request.
func (c *Catalog) Entry(namespace []string, table string) Entry {
	name := append(slices.Clone(namespace), table)
	for i, part := range name {
		name[i] = names.Shorten(c.spell(part))
	}
	return Entry{c, name}
}

// Probe reports why the entry can't be looked up, or is another table's.
func (e Entry) Probe(ctx context.Context, folder storage.Store) error {
	return e.call(ctx, func() error { return e.catalog.service.probe(ctx, e.name, storage.Location(folder)) })
}

// call hides the cause's type: a missing file of credentials is no missing file of the table.
func (e Entry) call(ctx context.Context, requests func() error) error {
	c := e.catalog
	if err := c.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turns.Release(1)
	var err error
	if s := c.silence.Load(); s != nil && time.Since(s.at) < silenceLasts {
		err = s.err
	} else if err = requests(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if cause, found := errors.AsType[net.Error](err); found && cause.Timeout() {
		err = errors.New("it doesn't answer; check its address, and the network")
		c.silence.Store(&silence{err, time.Now()})
	}
	return fmt.Errorf("table %s in %s: %s", strings.Join(e.name, "."), c.title, err.Error())
}

// Entries is one table in all its catalogs.
type Entries []Entry

// Register returns once each catalog has the table with these columns. Without recheck
// it asks none that the note beside the table says so of. It takes one call at a time.
func (all Entries) Register(ctx context.Context, folder storage.Store, columns delta.Schema, recheck bool) error {
	noted, err := sidecar.CatalogEntries(ctx, folder)
	if err != nil {
		return err
	}
	location := storage.Location(folder)
	var known []string
	due := map[string]Entry{}
	for _, e := range all {
		if digest := e.digest(location, columns); !recheck && slices.Contains(noted, digest) {
			known = append(known, digest)
		} else {
			due[digest] = e
		}
	}
	// What is about to be untrue goes first, or after a crash it would count if the old columns came back.
	if len(known) < len(noted) {
		if err := sidecar.NoteCatalogEntries(ctx, folder, known); err != nil {
			return err
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	var failures []string
	for digest, e := range due {
		calls.Go(func() {
			err := e.call(ctx, func() error { return e.catalog.service.register(ctx, e.name, location, columns) })
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				known = append(known, digest)
				err = sidecar.NoteCatalogEntries(ctx, folder, known)
			}
			if err != nil {
				failures = append(failures, err.Error())
			}
		})
	}
	calls.Wait()
	if slices.Sort(failures); len(failures) == 0 {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.New(strings.Join(failures, ". Also: "))
}

func (e Entry) digest(location string, columns delta.Schema) string {
	parts := slices.Concat([]string{e.catalog.title, location}, e.name)
	for _, c := range columns {
		parts = append(parts, c.Name, string(c.Type))
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// checkOurs refuses an entry that is not this Delta table's.
func checkOurs(theirs, ours string, isDelta bool) error {
	const remedy = "It is left as it is. Give the table a target_name, set another namespace under catalogs, or drop that entry"
	switch {
	case !storage.SameLocation(theirs, ours):
		return fmt.Errorf("an entry of that name points to %q, not to %s. %s", theirs, ours, remedy)
	case !isDelta:
		return errors.New("an entry of that name is not an external Delta table. " + remedy)
	}
	return nil
}

// sqlType is Spark's name for a type, which but for timestamp_ntz is also Hive's.
func sqlType(t delta.Type) string {
	switch t {
	case delta.Byte:
		return "tinyint"
	case delta.Short:
		return "smallint"
	case delta.Integer:
		return "int"
	case delta.Long:
		return "bigint"
	}
	return string(t)
}
