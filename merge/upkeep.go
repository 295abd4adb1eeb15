package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
)

// upkeepRest is how long a table does no upkeep after a job failed.
const upkeepRest = 30 * time.Second

// upkeep is the actor's background jobs. They outlive a call of Run, so that a
// lost connection to the source doesn't waste a long compaction.
type upkeep struct {
	jobs     context.Context
	cancel   context.CancelFunc
	running  int
	finished chan ranJob
	// restUntil is set while upkeep rests, and retryAt while only a publication that failed does.
	restUntil, retryAt time.Time
}

type upkeepFailure struct {
	err error
	at  time.Time
}

// followed is a Target whose upkeep publishes its versions elsewhere, as in a catalog.
type followed interface {
	// Unpublished returns a *change.PublishError until that works again.
	Unpublished() error
	// Recheck has upkeep look at what is taken to be published.
	Recheck()
}

// UpkeepError returns why upkeep failed, until a retry has had its time. Any goroutine may call it.
func (a *Actor) UpkeepError() error {
	if t, is := a.opts.Target.(followed); is {
		if err := t.Unpublished(); err != nil {
			return err
		}
	}
	if f := a.upkeepFailure.Load(); f != nil && time.Since(f.at) < 3*upkeepRest {
		return f.err
	}
	return nil
}

type ranJob struct {
	change.Job
	err error
}

func newUpkeep() upkeep {
	ctx, cancel := context.WithCancel(context.Background())
	return upkeep{jobs: ctx, cancel: cancel, finished: make(chan ranJob, upkeepJobs)}
}

// Maintain does the upkeep that is due, or with force all of it, and waits.
func (a *Actor) Maintain(ctx context.Context, force bool) (unpublished error) {
	if t, is := a.opts.Target.(followed); is && force {
		t.Recheck()
	}
	a.restUntil = time.Time{}
	for a.startUpkeep(force); a.running > 0; a.startUpkeep(force) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		select {
		case job := <-a.finished:
			if err := a.finish(ctx, job); failedToPublish(err) {
				unpublished = err
			} else if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return unpublished
}

func failedToPublish(err error) bool {
	_, is := errors.AsType[*change.PublishError](err)
	return is
}

func (a *Actor) startUpkeep(force bool) {
	for a.running < upkeepJobs && a.restUntil.IsZero() {
		job := a.opts.Target.Upkeep(force)
		if job == nil {
			return
		}
		a.running++
		go func() {
			a.finished <- ranJob{job, a.runJob(job)}
			a.signal()
		}()
	}
}

// lightJob mostly waits, so it need not queue behind other tables' compactions.
type lightJob interface{ Light() }

func (a *Actor) runJob(job change.Job) error {
	if _, light := job.(lightJob); !light {
		if err := a.opts.Budget.jobs.Acquire(a.jobs, 1); err != nil {
			return err
		}
		defer a.opts.Budget.jobs.Release(1)
	}
	return job.Run(a.jobs)
}

// finishInBackground lets merges go on after a job that failed.
func (a *Actor) finishInBackground(ctx context.Context, job ranJob) error {
	err := a.finish(ctx, job)
	if err == nil || errors.Is(err, ErrMoved) {
		return err
	}
	if !failedToPublish(err) {
		a.restUntil = time.Now().Add(upkeepRest)
	}
	if errors.Is(err, fs.ErrNotExist) && !a.loading { // readers may miss that file too; a load replaces it
		return err
	}
	if !failedToPublish(err) {
		a.upkeepFailure.Store(&upkeepFailure{err, time.Now()})
	}
	a.opts.Log.Warn().Err(err).Msg("upkeep failed and will be tried again; no row is affected")
	return nil
}

func (a *Actor) finish(ctx context.Context, job ranJob) error {
	a.running--
	ctx, cancel := withGrace(ctx)
	defer cancel()
	var stale error
	if wallClock().Sub(a.lastHead) > longPause {
		stale = a.recheck(ctx)
	}
	entry, err := job.Finish(ctx)
	if failedToPublish(job.err) {
		a.retryAt = time.Now().Add(change.PublishRetry)
	}
	if stale != nil {
		return stale
	}
	if job.err != nil {
		err = job.err
	}
	if err == nil && entry != nil {
		receipt := a.receipt(change.Upkeep, entry, a.Pointer())
		if err = a.opts.Commit(ctx, entry, receipt, func() {}); err == nil {
			return a.adopt(entry, receipt)
		}
		if errors.Is(err, change.ErrConflict) {
			return a.recheck(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("upkeep: %w", err)
	}
	return nil
}

func (a *Actor) stopUpkeep() {
	a.cancel()
	for ; a.running > 0; a.running-- {
		_, _ = (<-a.finished).Finish(a.jobs) // only to free what it holds
	}
}
