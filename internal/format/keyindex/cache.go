package keyindex

import (
	"container/list"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// minSavedRows spares small files a cache file: most are compacted within seconds.
	minSavedRows = 16 << 10
	// pruneAge is older than any cache file whose data file is still being written.
	pruneAge = time.Hour
)

// What goes first when memory is short.
const (
	savedBuckets = iota
	unsavedBuckets
	heads
	tiers
)

var errEvicted = errors.New("the key index is not cached")

// Name identifies an index. Both parts must be fit for a file name.
type Name struct{ Table, File string }

// Cache keeps the indexes of all tables within one budget, and the larger ones
// in a folder too. Whatever it loses is built again from the data file.
type Cache struct {
	budget int64
	dir    string
	log    zerolog.Logger
	warn   sync.Once

	mu      sync.Mutex
	used    int64
	entries map[Name]*entry
	// recent lists each tier's entries, the least recently used first.
	recent [tiers]list.List
}

type entry struct {
	name  Name
	index *Index
	saved bool
	place *list.Element
}

func (e *entry) tier() int {
	switch {
	case e.index.buckets == nil:
		return heads
	case e.saved:
		return savedBuckets
	}
	return unsavedBuckets
}

// NewCache returns a cache. With no dir it writes nothing to disk.
func NewCache(budget int64, dir string, log zerolog.Logger) *Cache {
	return &Cache{budget: budget, dir: dir, log: log, entries: map[Name]*entry{}}
}

func (c *Cache) path(name Name) string { return filepath.Join(c.dir, name.Table, name.File) }

// Put takes in an index that was just built.
func (c *Cache) Put(name Name, x *Index) {
	saved := false
	if c.dir != "" && x.rows >= minSavedRows {
		err := x.save(c.path(name))
		if saved = err == nil; !saved {
			c.warnUnsaved(err)
		}
	}
	c.keep(&entry{name: name, index: x, saved: saved})
}

// Find returns the rows of a file that have one of the sealed keys. It calls
// build if the index is not cached, or is damaged.
func (c *Cache) Find(name Name, k *Keys, build func() (*Index, error)) ([]uint32, error) {
	rows, err := c.findCached(name, k)
	if err == nil {
		return rows, nil
	}
	if !errors.Is(err, errEvicted) && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn().Err(err).Str("file", c.path(name)).Msg("building a key index again; no row is affected")
	}
	x, err := build()
	if err != nil {
		return nil, err
	}
	c.Put(name, x)
	return x.find(nil, k, nil)
}

func (c *Cache) findCached(name Name, k *Keys) (_ []uint32, err error) {
	x, saved := c.get(name)
	if x == nil {
		if c.dir == "" {
			return nil, errEvicted
		}
		if x, err = loadHead(c.path(name)); err != nil {
			return nil, err
		}
		saved = true
		c.keep(&entry{name: name, index: x, saved: true})
	}
	if saved && x.buckets == nil {
		return x.findOnDisk(c.path(name), k)
	}
	return x.find(nil, k, func([]byte, uint32) error { return errEvicted })
}

func (c *Cache) get(name Name) (x *Index, saved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e == nil {
		return nil, false
	}
	c.recent[e.tier()].MoveToBack(e.place)
	return e.index, e.saved
}

func (c *Cache) keep(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(e.name)
	c.insert(e)
	for tier := range tiers {
		for c.used > c.budget && c.recent[tier].Len() > 0 {
			oldest, _ := c.recent[tier].Front().Value.(*entry)
			if c.remove(oldest.name); tier != heads {
				c.insert(&entry{name: oldest.name, index: oldest.index.withoutBuckets(), saved: oldest.saved})
			}
		}
	}
}

func (c *Cache) insert(e *entry) {
	c.entries[e.name], e.place = e, c.recent[e.tier()].PushBack(e)
	c.used += e.index.size()
}

func (c *Cache) remove(name Name) *entry {
	e := c.entries[name]
	if e != nil {
		c.recent[e.tier()].Remove(e.place)
		c.used -= e.index.size()
		delete(c.entries, name)
	}
	return e
}

// Drop forgets the index of a file that has left its table.
func (c *Cache) Drop(name Name) {
	c.mu.Lock()
	e := c.remove(name)
	c.mu.Unlock()
	if c.dir != "" && (e == nil || e.saved) {
		_ = os.Remove(c.path(name)) // Prune gets it otherwise
	}
}

// Unload frees the memory of a table's indexes, and keeps their files.
func (c *Cache) Unload(table string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.entries {
		if name.Table == table {
			c.remove(name)
		}
	}
}

// Delete frees the memory of a table's indexes, and deletes their files.
func (c *Cache) Delete(table string) error {
	if c.Unload(table); c.dir == "" {
		return nil
	}
	return os.RemoveAll(filepath.Join(c.dir, table))
}

// Prune deletes a table's cache files that a crash left behind.
func (c *Cache) Prune(table string, needed map[Name]bool) {
	if c.dir == "" {
		return
	}
	files, _ := os.ReadDir(filepath.Join(c.dir, table)) // a table may have no folder
	for _, f := range files {
		name := Name{table, f.Name()}
		whole, _, _ := strings.Cut(name.File, partMark)
		if info, err := f.Info(); err == nil && !needed[Name{table, whole}] && time.Since(info.ModTime()) > pruneAge {
			_ = os.Remove(c.path(name)) // tried again next time
		}
	}
}
