package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
)

const (
	// The table has keys below maxKeys, and column ids below maxColumns.
	maxKeys, maxColumns = 24, 12
	keyID, secretID     = 1, 2
	retention           = 3 * Day
)

// row has a value for each column id, and 0 for NULL. The row of a key that is not there is all zero.
type row [maxColumns]int32

func (r row) exists() bool { return r[keyID] != 0 }

type rowChange struct {
	op  change.Op
	row row
}

// moment is the table at one position, which is its index in a lineage.
type moment struct {
	rows    *[maxKeys]row
	changes []rowChange
	time    time.Time
}

// lineage is the moments in which positions keep their meaning. A restore, for one, begins another.
type lineage struct {
	identity change.Identity
	moments  []moment
	// floor is the oldest position from which changes can still be read.
	floor int
}

func (l *lineage) newest() int { return len(l.moments) - 1 }

// Server is a model of one table in SQL Server.
type Server struct {
	address  string
	tracking change.Tracking
	random   *rand.Rand

	mu sync.Mutex
	*lineage
	lineages   []*lineage
	columns    []change.Column
	definition change.Definition
	// counter makes each value and name new, and lastID each column's id.
	counter, lastID int32
	// stoppedAt is how far the capture job got, or -1 while it runs.
	stoppedAt int
	// changed wakes those who follow the table, and altered those who watch the catalog.
	changed, altered broadcast
}

// NewServer returns a server whose table has a key, a secret, a number and some rows.
func NewServer(address string, tracking change.Tracking, random *rand.Rand) *Server {
	s := &Server{address: address, tracking: tracking, random: random, stoppedAt: -1, definition: change.Definition{Modified: 1, Visible: "first"}}
	s.addColumn("id", change.Int64)
	s.addColumn("secret", change.String)
	s.addColumn("amount", change.Int32)
	s.lineage = &lineage{
		identity: change.Identity{Format: change.IdentityFormat, Object: 7, Created: 1, Fork: address, Begin: new(int64(0)), Place: change.Place{Server: address, Database: "shop"}},
		moments:  []moment{{rows: &[maxKeys]row{}, time: time.Now()}},
	}
	s.lineages = []*lineage{s.lineage}
	s.Transact(maxKeys)
	return s
}

func (s *Server) next() int32 {
	s.counter++
	return s.counter
}

func (s *Server) addColumn(name string, kind change.Kind) {
	s.lastID++
	s.columns = append(slices.Clone(s.columns), change.Column{Name: name, Source: name, ID: s.lastID, Type: change.Type{Kind: kind}, SourceType: string(kind)})
}

// commit adds a moment, whose rows an edit makes from the newest.
func (s *Server) commit(edit func(rows *[maxKeys]row) []rowChange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := *s.moments[s.newest()].rows
	changes := edit(&rows)
	s.moments = append(s.moments, moment{&rows, changes, time.Now()})
	s.changed.fire()
}

// Transact commits so many random inserts, updates and deletes at once.
func (s *Server) Transact(n int) {
	s.commit(func(rows *[maxKeys]row) (changes []rowChange) {
		for range n {
			key := 1 + s.random.IntN(maxKeys-1)
			c := rowChange{change.Insert, rows[key]}
			if c.row.exists() {
				c.op = []change.Op{change.Update, change.Update, change.Delete}[s.random.IntN(3)]
			}
			if rows[key] = (row{}); c.op != change.Delete {
				c.row[keyID] = int32(key)
				for _, column := range s.columns[1:] {
					c.row[column.ID] = s.next() * int32(min(s.random.IntN(5), 1))
				}
				rows[key] = c.row
			}
			changes = append(changes, c)
		}
		return changes
	})
}

// Elsewhere commits a change to another table, which moves the position.
func (s *Server) Elsewhere() { s.commit(func(*[maxKeys]row) []rowChange { return nil }) }

// alter commits DDL. No tracking reports what it does to the rows.
func (s *Server) alter(visible bool, edit func(rows *[maxKeys]row)) {
	s.commit(func(rows *[maxKeys]row) []rowChange {
		s.columns, s.stoppedAt = slices.Clone(s.columns), -1
		if s.definition.Modified++; visible {
			s.definition.Visible = fmt.Sprint(s.next())
		}
		edit(rows)
		s.altered.fire()
		return nil
	})
}

func (s *Server) fill(rows *[maxKeys]row, id int32) {
	for key := range rows {
		if rows[key].exists() {
			rows[key][id] = s.next()
		}
	}
}

// AddColumn adds one that is NULL, or has a default, while the model has ids left.
func (s *Server) AddColumn(withDefault bool) {
	s.alter(true, func(rows *[maxKeys]row) {
		if s.lastID+1 == maxColumns {
			return
		}
		if s.addColumn(fmt.Sprint("c", s.next()), change.Int32); withDefault {
			s.fill(rows, s.lastID)
		}
	})
}

// DropColumn drops the last, unless that is one of the first three.
func (s *Server) DropColumn() {
	s.alter(true, func(*[maxKeys]row) { s.columns = s.columns[:max(len(s.columns)-1, 3)] })
}

// RenameColumn renames the secret column, or the last one, and returns the new name.
func (s *Server) RenameColumn(secret bool) (name string) {
	s.alter(true, func(*[maxKeys]row) {
		c := &s.columns[len(s.columns)-1]
		if name = fmt.Sprint("c", s.next()); secret {
			c = &s.columns[1]
		}
		c.Name, c.Source = name, name
	})
	return name
}

// SecretColumn returns its present name.
func (s *Server) SecretColumn() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.columns[1].Source
}

// SwapColumns gives the third column and the last each other's names.
func (s *Server) SwapColumns() {
	s.alter(true, func(*[maxKeys]row) {
		a, b := &s.columns[2], &s.columns[len(s.columns)-1]
		a.Name, a.Source, b.Name, b.Source = b.Name, b.Source, a.Name, a.Source
	})
}

// WidenColumn makes the last one a bigint. If it is narrowed on the way, its values change.
func (s *Server) WidenColumn(narrowed bool) {
	s.alter(true, func(rows *[maxKeys]row) {
		c := &s.columns[len(s.columns)-1]
		for key := range rows {
			if narrowed && c.Type.Kind == change.Int32 && rows[key][c.ID] != 0 {
				rows[key][c.ID] = s.next()
			}
		}
		c.Type.Kind, c.SourceType = change.Int64, string(change.Int64)
	})
}

// CreateIndex is DDL that the catalog shows, and that keeps all values.
func (s *Server) CreateIndex() { s.alter(true, func(*[maxKeys]row) {}) }

// RebuildIndex keeps all values, and leaves no trace but the date.
func (s *Server) RebuildIndex() { s.alter(false, func(*[maxKeys]row) {}) }

// RoundValues changes values, and leaves no trace but the date.
func (s *Server) RoundValues() { s.alter(false, func(rows *[maxKeys]row) { s.fill(rows, 3) }) }

// branch begins another lineage from some of this one's moments.
func (s *Server) branch(edit func(*lineage)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := *s.lineage
	l.moments = slices.Clone(l.moments)
	edit(&l)
	s.lineage, s.lineages, s.stoppedAt = &l, append(s.lineages, &l), -1
	s.changed.fire()
	s.altered.fire()
}

// Restore takes the database back a few positions, which it will use again.
func (s *Server) Restore() {
	s.branch(func(l *lineage) {
		l.moments = l.moments[:max(len(l.moments)-s.random.IntN(8), l.floor+1)]
		l.identity.Fork = fmt.Sprint("fork ", s.next())
	})
}

// Truncate empties the table, by that statement or by making it anew.
func (s *Server) Truncate(recreate bool) {
	s.branch(func(l *lineage) {
		l.moments = append(l.moments, moment{rows: &[maxKeys]row{}, time: time.Now()})
		if l.floor, l.identity.Begin = l.newest(), new(int64(s.next())); recreate {
			l.identity.Created += int64(s.next())
		}
	})
}

// FailOver moves the database to another server, with its positions.
func (s *Server) FailOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity.Server = fmt.Sprint("node ", s.next())
	s.altered.fire()
}

// CleanUp forgets the changes that are older than an age.
func (s *Server) CleanUp(age time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.floor < s.captured() && time.Since(s.moments[s.floor+1].time) >= age {
		s.floor++
	}
}

// RunCapture starts or stops the CDC capture job.
func (s *Server) RunCapture(runs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stoppedAt = s.captured(); runs || s.tracking != change.CDC {
		s.stoppedAt = -1
	}
	s.changed.fire()
}

func (s *Server) captured() int {
	if s.stoppedAt >= 0 {
		return s.stoppedAt
	}
	return s.newest()
}

func (s *Server) position(n int) change.Position {
	if s.tracking == change.CT {
		return change.AtVersion(int64(n))
	}
	return change.AtLSN(change.AtVersion(int64(n)).LSN())
}

// index undoes position, for either kind.
func index(p change.Position) int { return int(p.Version()) }
