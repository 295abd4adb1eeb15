package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// maxBucketBytes has room for orders on each of 65,000 tables. Some accounts demand a limit.
const maxBucketBytes = 32 << 20

// errOvertaken means that a key no longer has the revision that a write expected.
var errOvertaken = errors.New("another member wrote first")

// bucket is the group's key-value bucket, read in order from its leader.
//
// The client's own Get may ask a replica that lags, and its Watch goes quiet for a
// while when a server dies. Either would make a live member look dead.
type bucket struct {
	js jetstream.JetStream
	// domain begins the subjects that must reach another JetStream domain. It is empty for the server's own.
	domain   string
	name     string
	replicas int
	// patience bounds one request.
	patience time.Duration
}

// record is one revision of a key. Its value is empty if the key was deleted.
type record struct {
	key      string
	revision uint64
	value    []byte
	at       time.Time
}

func (b *bucket) stream() string            { return "KV_" + b.name }
func (b *bucket) subject(key string) string { return "$KV." + b.name + "." + key }

// make creates the bucket, unless it exists.
func (b *bucket) make(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(b.patience, 2*time.Second))
	defer cancel()
	_, err := b.js.KeyValue(ctx, b.name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		_, err = b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: b.name, Description: "The members of a lakefeed group, their tables, and pauses", Replicas: b.replicas, MaxBytes: maxBucketBytes,
		})
	}
	return err
}

// write replaces a revision of a key, where 0 is none. An empty value deletes the key.
func (b *bucket) write(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	m := &nats.Msg{Subject: b.domain + b.subject(key), Data: value, Header: nats.Header{}}
	if len(value) == 0 {
		m.Header.Set("KV-Operation", "DEL")
	}
	ack, err := b.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithRetryAttempts(0))
	const wrongRevision, writeInFlight = 10071, 10164
	if refusal, found := errors.AsType[*jetstream.APIError](err); found && (refusal.ErrorCode == wrongRevision || refusal.ErrorCode == writeInFlight) {
		return 0, errOvertaken
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

type lookup struct {
	From uint64 `json:"seq,omitempty"`
	Next string `json:"next_by_subj,omitempty"`
	Last string `json:"last_by_subj,omitempty"`
}

// after returns the first record that is newer than a revision. Like get, it
// returns revision 0 if there is none.
func (b *bucket) after(ctx context.Context, revision uint64) (record, error) {
	return b.look(ctx, lookup{From: revision + 1, Next: b.subject(">")})
}

func (b *bucket) get(ctx context.Context, key string) (record, error) {
	return b.look(ctx, lookup{Last: b.subject(key)})
}

func (b *bucket) look(ctx context.Context, l lookup) (record, error) {
	var answer struct {
		Message struct {
			Subject  string    `json:"subject"`
			Sequence uint64    `json:"seq"`
			Data     []byte    `json:"data"`
			Time     time.Time `json:"time"`
		} `json:"message"`
	}
	if err := b.request(ctx, "MSG.GET", encode(l), &answer); err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return record{}, err
	}
	m := answer.Message
	return record{strings.TrimPrefix(m.Subject, b.subject("")), m.Sequence, m.Data, m.Time}, nil
}

// erase removes all trace of a key.
func (b *bucket) erase(ctx context.Context, key string) error {
	return b.request(ctx, "PURGE", encode(jetstream.StreamPurgeRequest{Subject: b.subject(key)}), &struct{}{})
}

func (b *bucket) request(ctx context.Context, verb string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	reply, err := b.js.Conn().RequestWithContext(ctx, cmp.Or(b.domain, jetstream.DefaultAPIPrefix)+"STREAM."+verb+"."+b.stream(), body)
	if err != nil {
		return err
	}
	var outcome struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := errors.Join(json.Unmarshal(reply.Data, &outcome), json.Unmarshal(reply.Data, answer)); err != nil {
		return fmt.Errorf("read the server's answer: %w", err)
	} else if outcome.Error != nil {
		return outcome.Error
	}
	return nil
}

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // this package's values are all plain
	return data
}
