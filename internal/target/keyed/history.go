package keyed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/history"
)

// chronicle is what the tables that keep history have in common. To its caller
// such a table has the source's schema. In storage it has those columns, then
// any that only older rows have, and then its mode's.
type chronicle struct {
	*Table
	mode history.Mode
	// epoch is that of the rows being staged, and begun is when it was announced.
	epoch change.Epoch
	begun time.Time
}

// Begin names the epoch of the rows to come. No load may be running.
func (c *chronicle) Begin(epoch change.Epoch) { c.epoch, c.begun = epoch, time.Now() }

// Head has the source's schema, if the table was written in this mode.
func (c *chronicle) Head() change.Head {
	head := c.Table.Head()
	if h := head.History; h.Mode == string(c.mode) && h.Columns > 0 {
		head.Schema = change.Schema{Columns: head.Schema.Columns[:h.Columns:h.Columns], Key: h.Key}
		if c.mode != history.Append {
			head.Rows = h.Current
		}
	}
	return head
}

// Stored returns all the columns that the table has in storage.
func (c *chronicle) Stored() []change.Column { return c.Table.Head().Schema.Columns }

// Obstacle says why a load with this schema would drop the table's rows, or returns "".
func (c *chronicle) Obstacle(next change.Schema) string {
	head := c.Table.Head()
	return c.mode.Obstacle(head.History, head.Schema.Columns, next)
}

// begin starts a draft with the schema that a plan leads to. After a load the
// table's files stay, unless they are no history, or the plan has the consent to drop it.
func (c *chronicle) begin(ctx context.Context, plan change.Plan) (*draft, error) {
	d := c.newDraft()
	switch plan.Operation {
	case change.Replace:
		if err := c.mode.Check(plan.Schema); err != nil {
			return nil, err
		}
		obstacle, foreign := c.Obstacle(plan.Schema), d.head.Version >= 0 && d.head.Origin.Epoch.ID == ""
		if obstacle != "" && (d.head.History.Mode != "" || foreign) && !plan.DropHistory {
			return nil, fmt.Errorf("%w: %s", change.ErrHistory, obstacle)
		}
		keep := obstacle == "" && !plan.DropHistory && (len(plan.Schema.Key) > 0 || c.mode == history.Append)
		if !keep {
			d.head.Schema, d.head.History = change.Schema{}, change.History{}
			d.counts.Removed, d.removed = d.head.Rows, c.oldestFirst()
		}
		c.arrange(&d.head, plan.Schema)
		return d, c.beginEpoch(d, plan)
	case change.Merge, change.Repair:
		return d, c.beginMerge(d, c.mode)
	case change.Reshape:
		return d, c.planReshape(ctx, d, plan.Rewritten, c.mode)
	case change.Migrate:
		if err := errors.Join(c.mode.Check(plan.Schema), c.checkOurs(c.mode), checkMigration(c.Head().Schema, plan.Schema)); err != nil {
			return nil, err
		}
		if obstacle := c.Obstacle(plan.Schema); obstacle != "" {
			return nil, errors.New(obstacle)
		}
		c.arrange(&d.head, plan.Schema)
		c.beginMigration(d)
		return d, nil
	default:
		return nil, fmt.Errorf("a table with %s can't take a %s", c.mode, plan.Operation)
	}
}

// arrange gives a head the stored schema for a source's. Readers go by names, so
// no file has to change when columns are added in the middle.
func (c *chronicle) arrange(head *change.Head, source change.Schema) {
	columns, own := slices.Clone(source.Columns), c.mode.Columns()
	named := map[string]bool{}
	for _, column := range slices.Concat(columns, own) {
		named[column.Name] = true
	}
	for _, column := range head.Schema.Columns {
		if column.Dropped = true; !named[column.Name] {
			columns = append(columns, column)
		}
	}
	head.Schema = change.Schema{Columns: append(columns, own...)}
	if c.mode != history.Append && len(source.Key) > 0 {
		head.Schema.Key = append(slices.Clone(source.Key), change.KeyPart{Column: len(columns) + c.mode.Marks().Key})
	}
	head.History.Mode, head.History.Columns, head.History.Key = string(c.mode), len(source.Columns), source.Key
}

// Journal is a table with a row for each change, and for each loaded row.
// Nothing in it is ever looked up or deleted.
type Journal struct{ chronicle }

// NewJournal keeps a table with write_strategy append. Its batches need stamps.
func NewJournal(t *Table) *Journal { return &Journal{chronicle{Table: t, mode: history.Append}} }

type journalWriter struct {
	change.LoadWriter
	epoch change.Epoch
}

func (w journalWriter) Write(b *change.Batch) error {
	rows, err := history.Journal(b, w.epoch)
	if err != nil {
		return err
	}
	return w.LoadWriter.Write(rows)
}

// NewLoad returns a writer for one key range.
func (j *Journal) NewLoad(ctx context.Context, s change.Schema) change.LoadWriter {
	return journalWriter{j.Table.NewLoad(ctx, history.JournalSchema(s)), j.epoch}
}

// NewRefresh spares storage the rows of a load that is discarded. One that is committed appends them all.
func (j *Journal) NewRefresh(ctx context.Context, s change.Schema) change.LoadWriter {
	return journalWriter{j.Table.NewRefresh(ctx, history.JournalSchema(s)), j.epoch}
}

// Reclaim is the Table's.
func (j *Journal) Reclaim(ctx context.Context, s change.Schema, pieces []change.Piece) error {
	return j.Table.Reclaim(ctx, history.JournalSchema(s), pieces)
}

// Stage stores changes in their order.
func (j *Journal) Stage(ctx context.Context, s change.Schema, b *change.Batch) (change.Piece, error) {
	rows, err := history.Journal(b, j.epoch)
	if err != nil {
		return change.Piece{}, err
	}
	staged, err := j.stageRows(ctx, history.JournalSchema(s), rows)
	if err == nil && s.HasTextKey() && s.KeysAreASCII(b) {
		for _, f := range j.staging.get(staged.ID).files {
			j.noteASCII(f, true)
		}
	}
	return staged, err
}

// Prepare builds a version that adds the plan's rows.
func (j *Journal) Prepare(ctx context.Context, plan change.Plan) (*change.Commit, error) {
	d, err := j.begin(ctx, plan)
	if err != nil {
		return nil, err
	}
	s := history.JournalSchema(change.Schema{Columns: d.head.Schema.Columns[:d.head.History.Columns]})
	pieces, err := j.loadedPieces(ctx, slices.Concat(plan.Loaded, plan.Changes), s)
	if err != nil {
		return nil, err
	}
	var live []*file
	if plan.Operation != change.Replace {
		live = j.staying(d)
	}
	if err := j.addFound(ctx, d, j.gather(d, pieces[:len(plan.Loaded)]), s); err != nil {
		return nil, err
	}
	for _, p := range pieces[len(plan.Loaded):] {
		if err := j.endRespelled(ctx, d, slices.Concat(live, d.added), p); err != nil {
			j.dropFiles(ctx, d.made)
			return nil, err
		}
		d.take(p)
	}
	return j.seal(ctx, d, plan)
}

// Scan refuses, since the source's rows are not kept as such.
func (j *Journal) Scan(context.Context, func(*change.Batch) error) error {
	return fmt.Errorf("a table with %s holds changes, not the source's rows", j.mode)
}
