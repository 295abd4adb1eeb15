// Command demo replicates a simulated shop into Delta tables, with the real agent.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/report"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends it at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.SetOutput(stderr)
	duration := flags.Duration("for", 20*time.Second, "how long the shop trades, such as 10s or 5m; 0 means until Ctrl-C")
	lake := flags.String("lake", "lake", "the `folder` for the tables")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 || *duration < 0 {
		newScreen(stderr).say("usage: demo [--for DURATION] [--lake FOLDER], with a duration that isn't negative")
		return 2
	}
	s, err := openShop(context.WithoutCancel(ctx))
	if err == nil {
		defer s.close()
		err = (&demo{shop: s, screen: newScreen(stdout)}).play(ctx, *lake, *duration)
	}
	if err != nil {
		newScreen(stderr).say("demo: %v", err)
		return 1
	}
	return 0
}

type demo struct {
	shop   *shop
	agent  *agent
	screen *screen
}

// play loads the shop, trades until the time is up or ctx ends, and lets the lake catch up.
func (d *demo) play(ctx context.Context, lake string, duration time.Duration) (err error) {
	if lake, err = filepath.Abs(lake); err != nil {
		return err
	}
	if d.agent, err = startAgent(ctx, filepath.Join(lake, "_demo"), d.shop); err != nil {
		return err
	}
	d.screen.say(`The source is sqlsim, a simulator that stands in for SQL Server, at %s.
The agent is the real one. Its config and log are in %s.
The shop takes orders, payments and cancellations; Products stays idle. Ctrl-C stops it.`, d.shop.server.Addr(), filepath.Dir(d.agent.config))
	err = d.catchUp(ctx)
	if err == nil {
		err = d.trade(ctx, duration)
	}
	// The first wait can end on a poll that began before it, or miss a trade that was cut off and still committed.
	for i := 0; i < 2 && err == nil; i++ {
		err = d.catchUp(ctx)
	}
	if err = errors.Join(err, d.agent.stop()); err == nil {
		d.screen.explain(lake)
	}
	return err
}

func (d *demo) trade(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.shop.trade(ctx) })
	group.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(d.screen.interval()):
			}
			status, source, err := d.look(context.WithoutCancel(ctx))
			if err != nil {
				return err
			}
			d.screen.draw(status, source)
		}
	})
	return group.Wait()
}

func (d *demo) look(ctx context.Context) (status report.Status, source map[string]int64, err error) {
	if status, err = d.agent.status(ctx); err == nil {
		source, err = d.shop.rowCounts(ctx)
	}
	return status, source, err
}

// catchUp waits, in spite of a first Ctrl-C, until every table has all that the idle shop has.
func (d *demo) catchUp(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if _, err := d.shop.db.ExecContext(ctx, "EXEC sim.cdc_capture"); err != nil {
		return fmt.Errorf("run the capture job: %w", err)
	}
	for since := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		status, source, err := d.look(ctx)
		if err != nil {
			return err
		}
		behind := slices.IndexFunc(status.Tables, func(t report.Table) bool {
			return t.State != report.Streaming || !t.SyncedAt.After(since) || t.Rows != source[t.Table]
		})
		if behind < 0 && len(status.Tables) == len(source) {
			d.screen.draw(status, source)
			return nil
		}
		if time.Since(since) > 45*time.Second {
			d.screen.draw(status, source)
			err = fmt.Errorf("the lake has not caught up; the agent's log is %s", d.agent.log.file.Name())
			if behind >= 0 && status.Tables[behind].Error != "" {
				err = fmt.Errorf("%w\n%s", err, status.Tables[behind].Error)
			}
			return err
		}
	}
}
