package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
)

// quietWait is how long a load waits for CDC before the log says so.
const quietWait = 2 * time.Second

// awaitLoadsEnd returns a position at or after all that a load has read. Under CDC the rows
// are newer than the change tables, and laying older changes over them would mix moments.
// While the capture job stands still the table fails, but only a pass gives up its load.
func (r *Replica) awaitLoadsEnd(ctx context.Context) (change.Position, error) {
	began, logged := time.Now(), false
	defer r.meter.Show("")
	_, err := r.plan.source.AwaitCapture(ctx, func(w change.CaptureWait) error {
		note := "loaded, and waiting for the CDC capture job to pass the end of the load"
		if w.Blind {
			note += ". In a quiet database that takes up to 5 minutes, unless the login has VIEW DATABASE STATE"
		}
		r.meter.Show(note)
		if !logged && time.Since(began) > quietWait {
			logged = true
			r.log.Info().Msg(note)
		}
		if w.Stalled == nil {
			return nil
		}
		err := fmt.Errorf("its load waits for the CDC capture job: %w", w.Stalled)
		if !r.opts.Until.Waits() {
			return err
		}
		r.fail(err, "cannot publish the load yet")
		return nil
	})
	if err != nil {
		return change.Position{}, err
	}
	return r.plan.source.Position(ctx)
}

// passScheduledLoad takes a table from a load of sync_mode full to the present in one
// version. Its rows are newer than its position, and under CDC a window may end in between.
func (r *Replica) passScheduledLoad(ctx context.Context) error {
	if !r.newerThanPosition() {
		return nil
	}
	return r.catchUp(ctx, change.Merge, r.plan.source, noRows)
}

func (r *Replica) newerThanPosition() bool {
	head := r.target.Head()
	return (head.Origin.Digest != "" || head.Scheduled) && head.Position.Tracking() == change.CDC
}
