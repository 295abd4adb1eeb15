package keyed

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/format/keyindex"
	"github.com/lakefeed/lakefeed/internal/scratch"
	"github.com/lakefeed/lakefeed/internal/target/history"
)

// Comparisons of more than smallComparison rows take turns, maxComparisons at a time.
const smallComparison, maxComparisons = 100_000, 2

const loadedSide, storedSide = 0, 1

// These stand in for the sums of a row that has ended, and of one that no loaded row can equal.
var endedSum, outdatedSum = keyindex.Sum{}, keyindex.Sum{1}

// places are rows of files. A file may be absent.
type places map[*file]*roaring64.Bitmap

// difference is how a load differs from a table's current rows.
type difference struct {
	// fresh are the loaded rows that the table lacks.
	fresh places
	// Each current row is gone from the load, or kept.
	gone, kept places
}

// comparison pairs each loaded row with a stored row that has the very same values.
//
// It needs no key. A row that changed is one that is gone and one that is fresh, so
// a key that repeats, or that is spelled anew, is nothing special, and equal rows are
// counted. The sides may be larger than memory and in any order, so only 128 bits of
// each row's SHA-256 meet, in a spill.
type comparison struct {
	t    *Table
	ctx  context.Context
	head change.Head
	// files has both sides'. A record's value is a file's number here, and a row.
	files []*file
	spill *scratch.Spill
	difference
}

// compare holds the rows that found has left against those of some live files, read with the schema in head.
func (t *Table) compare(ctx context.Context, head change.Head, found *draft, live []*file) (difference, error) {
	c := &comparison{t: t, ctx: ctx, head: head, files: slices.Concat(found.added, live), difference: difference{places{}, places{}, places{}}}
	var rows int64
	for _, f := range c.files {
		rows += f.liveRows()
	}
	if rows > smallComparison {
		if err := t.shared.comparisons.Acquire(ctx, 1); err != nil {
			return difference{}, err
		}
		defer t.shared.comparisons.Release(1)
	}
	c.spill = scratch.NewSpill(t.shared.scratch, found.liveRows())
	defer c.spill.Close()
	for n, f := range c.files {
		err := f.loadDeleted(ctx, t.store)
		if err == nil && n < len(found.added) {
			c.fresh[f] = roaring64.New()
			err = c.loadedSums(f, c.spiller(loadedSide, n, found.gone(f)))
		} else if err == nil {
			c.gone[f], c.kept[f] = roaring64.New(), roaring64.New()
			err = c.storedSums(f, c.spiller(storedSide, n, f.deleted))
		}
		if err != nil {
			return difference{}, err
		}
	}
	return c.difference, c.pair()
}

// spiller takes the sums of a file's rows, in order.
func (c *comparison) spiller(side byte, n int, deleted *roaring64.Bitmap) func(keyindex.Sum) error {
	var rows uint64
	next, kept := deleted.Iterator(), c.kept[c.files[n]]
	return func(sum keyindex.Sum) error {
		row := rows
		if rows++; next.HasNext() && next.PeekNext() == row {
			next.Next()
			return nil
		} else if sum == endedSum {
			return nil
		}
		if side == storedSide {
			kept.Add(row)
		}
		return c.spill.Add(scratch.Record{Side: side, Key: sum, Value: uint64(n)<<32 | row})
	}
}

// pair keeps the oldest of equal rows, so that deletions fall on the newest and smallest files.
func (c *comparison) pair() error {
	unpaired := map[keyindex.Sum]int64{}
	take := func(r scratch.Record) bool {
		n := unpaired[r.Key]
		if n > 1 {
			unpaired[r.Key] = n - 1
		} else {
			delete(unpaired, r.Key)
		}
		return n > 0
	}
	mark := func(in places, r scratch.Record) { in[c.files[r.Value>>32]].Add(uint64(uint32(r.Value))) }
	for part := range c.spill.Parts() {
		err := c.spill.Read(c.ctx, part, func(r scratch.Record) {
			if r.Side == loadedSide {
				unpaired[r.Key]++
			} else if !take(r) {
				mark(c.gone, r)
			}
		})
		if err == nil && len(unpaired) > 0 {
			err = c.spill.Read(c.ctx, part, func(r scratch.Record) {
				if r.Side == loadedSide && take(r) {
					mark(c.fresh, r)
				}
			})
		}
		if err != nil {
			return err
		}
		clear(unpaired)
	}
	for f, kept := range c.kept {
		kept.AndNot(c.gone[f])
	}
	return nil
}

// source returns the columns that a load has.
func (c *comparison) source() []change.Column {
	if c.head.History.Mode == "" {
		return c.head.Schema.Columns
	}
	return c.head.Schema.Columns[:c.head.History.Columns]
}

func (c *comparison) loadedSums(f *file, visit func(keyindex.Sum) error) error {
	return c.readSums(f, c.source(), visit)
}

// storedSums spares a table that is loaded on a schedule from fetching its files each time.
func (c *comparison) storedSums(f *file, visit func(keyindex.Sum) error) error {
	read := func(visit func(keyindex.Sum) error) error { return c.readSums(f, c.head.Schema.Columns, visit) }
	if !c.t.Head().Scheduled {
		return read(visit)
	}
	stored, err := c.t.statStored(c.ctx, f.add)
	if err != nil {
		return err
	}
	stamp := fmt.Sprintln(sumsFormat, f.index.File, stored.Modified.UnixNano(), c.head.Schema.Fingerprint(), c.head.History.Mode, len(c.source()))
	return c.t.shared.indexes.Sums(sumsName(f), stamp, visit, read)
}

// sumsFormat must change whenever readSums gives other sums.
const sumsFormat = 1

func sumsName(f *file) keyindex.Name { return f.index.Part("sums") }

// readSums visits one for each row of a file, deleted or not. columns are the source's, or all that are stored.
func (c *comparison) readSums(f *file, columns []change.Column, visit func(keyindex.Sum) error) error {
	mode, source := history.Mode(c.head.History.Mode), len(c.source())
	marks, marksAt := mode.Marks(), max(len(columns)-len(mode.Columns()), source)
	var buffer []byte
	sum := func(b, values *change.Batch, row int) keyindex.Sum {
		if marksAt < len(columns) && marks.Read(b.Columns[marksAt:], row).Ended {
			return endedSum
		}
		// A value in a column that the source has lost is a difference too.
		for i := source; i < marksAt; i++ {
			if !b.Columns[i].Nulls[row] {
				return outdatedSum
			}
		}
		whole, used := values.SumValues(buffer[:0], row)
		buffer = used
		return keyindex.Sum(whole[:])
	}
	var rows int64
	err := c.t.scanFile(c.ctx, f, columns, func(b *change.Batch) error {
		rows += int64(b.Len())
		values := &change.Batch{Columns: b.Columns[:source]}
		for row := range b.Len() {
			if err := visit(sum(b, values, row)); err != nil {
				return err
			}
		}
		return c.ctx.Err()
	})
	if err == nil && rows != f.rows {
		return fmt.Errorf("read %s: %w", f.add.Path, miscounted(rows, f.rows))
	}
	return err
}

// liveRows counts the rows of a draft's added files that it has not deleted.
func (d *draft) liveRows() (rows int64) {
	for _, f := range d.added {
		rows += f.liveRows() - d.newlyDeleted(f)
	}
	return rows
}

// keepOnly deletes all but some rows of a draft's added files.
func (d *draft) keepOnly(rows places) {
	for _, f := range d.added {
		d.deleteAll(f, roaring64.Flip(rows[f], 0, uint64(f.rows)))
	}
}
