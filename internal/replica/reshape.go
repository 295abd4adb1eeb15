package replica

import (
	"context"
	"fmt"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
)

// reshape rewrites the target from its own rows, in the plan's schema. Columns that
// are new, or newly dropped, are NULL. The source's changes wait meanwhile.
func (r *Replica) reshape(ctx context.Context) (report.State, error) {
	if err := r.opts.Limits.loading.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.opts.Limits.loading.Release(1)
	head := r.target.Head()
	r.meter.LoadBegan(head.Rows, 0)
	defer r.meter.LoadEnded()
	count, end := r.meter.LoadRange()
	defer end()
	shape := change.ShapeOf(head)
	shape.Schema, shape.Values, shape.Progress = r.plan.Schema, map[string]change.Values{}, count
	for i, column := range head.Schema.Columns {
		if shape.Schema.Columns[i].Dropped != column.Dropped {
			shape.Values[column.Name] = change.Values{}
		}
	}
	done, err := r.target.Rewrite(ctx, shape)
	if r.meter.RangesRead(); err == nil {
		if err = r.actor.Reshape(ctx, done); err != nil {
			r.target.Release(done.Pieces) // the commit may yet land, and name them
		}
	}
	if err != nil {
		return "", fmt.Errorf("rewrite the target: %w", inStorage(err))
	}
	r.reportDrift(ctx, r.plan.Drift)
	return report.Opening, nil
}
