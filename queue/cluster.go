package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/retry"
)

const (
	// clusterPatience bounds one request to a cluster. A server that dies answers none.
	clusterPatience = 3 * time.Second
	// electionPatience is how long a call is repeated. It outlasts the election of a leader.
	electionPatience = 15 * time.Second
	clusterRetry     = 250 * time.Millisecond
	// minPayload has room for the largest body and its headers.
	minPayload = change.MaxMessageBytes + 16<<10
)

// errNeedsMaxBytes is from an account that demands a limit. Others get none, since the servers set all of it aside.
var errNeedsMaxBytes = &jetstream.APIError{ErrorCode: 10113}

// unusableError is a cluster that no retry will make fit.
type unusableError struct{ error }

func (q *Queue) shared() bool { return q.opts.Cluster != nil }

// prefix begins the subject of every table.
func (q *Queue) prefix() string {
	if q.shared() {
		return subjectPrefix + q.opts.Cluster.Group + "."
	}
	return subjectPrefix
}

// brief bounds one request of a call.
func (q *Queue) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	if q.shared() {
		return context.WithTimeout(ctx, clusterPatience)
	}
	return ctx, func() {}
}

func (q *Queue) join(ctx context.Context) error {
	conn, js, err := q.opts.Cluster.open(q.opts.Log)
	if err != nil {
		return err
	}
	q.broker = &broker{conn: conn, js: js, sound: context.Background()}
	return persist(ctx, func() error { return q.findStream(ctx) })
}

// persist repeats an attempt for as long as a cluster may need to elect a leader.
func persist(ctx context.Context, attempt func() error) error {
	err := retry.Policy{Pause: clusterRetry, Within: electionPatience}.Do(ctx, func() (bool, error) {
		err := attempt()
		_, unusable := errors.AsType[unusableError](err)
		return !unusable && !errors.Is(err, change.ErrQueueFull) && !errors.Is(err, errClosed), err
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// callCluster is call for servers that are not ours to restart.
func (q *Queue) callCluster(ctx context.Context, requests func(context.Context) error) error {
	return persist(ctx, func() error {
		_, err := q.try(requests)
		if err != nil && !errors.Is(err, change.ErrQueueFull) && !errors.Is(err, errClosed) && q.checking.TryLock() {
			defer q.checking.Unlock()
			if time.Since(q.checked) >= clusterRetry {
				if unusable, found := errors.AsType[unusableError](q.findStream(ctx)); found {
					return unusable
				}
				q.checked = time.Now()
			}
		}
		return err
	})
}

// findStream makes the stream if it is missing. If it is no longer the one that
// the queue has listed, the list is void, and readers notice by their positions.
func (q *Queue) findStream(ctx context.Context) error {
	q.life.RLock()
	b := q.broker
	q.life.RUnlock()
	if b == nil {
		return errClosed
	}
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	stream, err := q.openShared(ctx, b)
	if err != nil {
		return err
	}
	if info := stream.CachedInfo(); b.stream != nil {
		if info.Config.Metadata[instanceKey] == b.stream.CachedInfo().Config.Metadata[instanceKey] && info.State.LastSeq >= last {
			return nil
		}
		q.opts.Log.Warn().Msg("the NATS cluster lost the queue; its changes are read from the source again")
	}
	q.life.Lock()
	defer q.life.Unlock()
	b.stream = stream
	q.generation++
	q.adopt(inventory{})
	return nil
}

func (q *Queue) openShared(ctx context.Context, b *broker) (jetstream.Stream, error) {
	ctx, cancel := q.brief(ctx)
	defer cancel()
	name := streamName + "_" + q.opts.Cluster.Group
	stream, err := b.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := streamConfig(name, q.prefix(), q.opts.Memory)
		// A direct read may go to a replica that lags, and make a message look lost.
		config.AllowDirect, config.Replicas = false, q.opts.Cluster.Copies(b.conn)
		stream, err = b.js.CreateStream(ctx, config)
		if errors.Is(err, errNeedsMaxBytes) {
			// Each member fills max_bytes by itself, mostly with what is committed. So the
			// oldest must give way; if one was still needed, the chain shows the loss.
			config.MaxBytes, config.Discard = q.opts.MaxBytes, jetstream.DiscardOld
			stream, err = b.js.CreateStream(ctx, config)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %s; the account at queue.url needs JetStream in queue.domain, on as many servers as queue.replicas, and if it limits streams, room for queue.max_bytes", name, err.Error())
	}
	if found := stream.CachedInfo().Config.Metadata[formatKey]; found != format {
		return nil, unusableError{fmt.Errorf("the stream %s has format %q, and this lakefeed reads format %s; delete the stream, or set another queue.group", name, found, format)}
	}
	return stream, nil
}

// listTables makes a topic of each table that has messages, whoever stored them.
func (q *Queue) listTables(ctx context.Context) error {
	ctx, cancel := q.brief(ctx)
	defer cancel()
	stream, err := q.broker.js.Stream(ctx, q.broker.stream.CachedInfo().Config.Name) // Info would change the shared handle
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(q.prefix()+">"))
	if err != nil {
		return fmt.Errorf("list the queue's tables: %w", err)
	}
	for subject := range info.State.Subjects {
		if table, ours := tableOf(subjectPrefix + strings.TrimPrefix(subject, q.prefix())); ours {
			q.Topic(table)
		}
	}
	return nil
}
