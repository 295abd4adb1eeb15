package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/lakefeed/lakefeed/internal/change"
)

var (
	ctx    = context.Background()
	orders = table("Orders")
)

func table(name string) change.Table {
	return change.Table{Database: "Shop", Schema: "dbo", Name: name}
}

func options(t testing.TB) Options {
	return Options{Dir: t.TempDir(), MaxBytes: 64 << 20, ReplayWindow: time.Hour, Log: zerolog.New(zerolog.NewTestWriter(t))}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(change.Position{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func open(t testing.TB, opts Options) *Queue {
	t.Helper()
	q, err := Open(ctx, opts)
	check(t, err)
	t.Cleanup(func() { _ = q.Close() })
	return q
}

// message is the nth of a table. All of it follows from n, so a reader can check it.
func message(n, size int) change.Message {
	at := change.AtVersion(int64(n))
	return change.Message{
		Epoch: change.Epoch{TableID: "id", ID: "00000001-a"}, Schema: "print", Read: fmt.Sprint("read", n),
		Window: change.Window{From: at, To: change.AtVersion(int64(n + 1)), Witness: change.Witness{At: at, Time: 1}}, Previous: at,
		Last: true, Rows: n, Body: bytes.Repeat([]byte{byte(n)}, size),
	}
}

func publish(t testing.TB, topic *Topic, from, to, size int) {
	t.Helper()
	for n := from; n < to; n++ {
		check(t, topic.Publish(ctx, message(n, size)))
	}
}

// drain fetches all there is, and returns the numbers of the undamaged messages.
func drain(t testing.TB, topic *Topic) (numbers []int, last uint64) {
	t.Helper()
	for {
		deliveries, err := topic.Fetch(ctx, 1<<20)
		check(t, err)
		if len(deliveries) == 0 {
			return numbers, last
		}
		for _, d := range deliveries {
			if last = d.Sequence; d.Damaged {
				continue
			}
			if want := message(d.Rows, len(d.Body)); d.Window != want.Window || !bytes.Equal(d.Body, want.Body) {
				t.Fatalf("message %d came back changed", d.Rows)
			}
			numbers = append(numbers, d.Rows)
		}
	}
}

func expect(t testing.TB, topic *Topic, from, to int) (last uint64) {
	t.Helper()
	numbers, last := drain(t, topic)
	equal(t, "fetched", numbers, span(from, to))
	return last
}

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func retained(t testing.TB, topic *Topic) (numbers []int) {
	t.Helper()
	check(t, topic.Retained(ctx, func(d change.Delivery) error {
		numbers = append(numbers, d.Rows)
		return nil
	}))
	return numbers
}

func backlog(topic *Topic) int {
	messages, _ := topic.Backlog()
	return messages
}

// onServer returns what the server itself counts.
func onServer(t testing.TB, q *Queue) (messages, consumers int, size int64) {
	t.Helper()
	info, err := q.broker.stream.Info(ctx)
	check(t, err)
	return int(info.State.Msgs), info.State.Consumers, int64(info.State.Bytes)
}

// fill publishes until there is no room, and returns how many messages fitted.
func fill(t testing.TB, topic *Topic, size int) (n int) {
	t.Helper()
	for ; ; n++ {
		err := topic.Publish(ctx, message(n, size))
		if errors.Is(err, change.ErrQueueFull) {
			return n
		}
		check(t, err)
	}
}

func TestMessagesComeBackAsPublished(t *testing.T) {
	for _, memory := range []bool{false, true} {
		opts := options(t)
		opts.Memory = memory
		topic := open(t, opts).Topic(orders)
		large := message(1, change.MaxMessageBytes)
		large.Split, large.Last, large.Part = true, false, 7
		cdc := message(2, 3)
		cdc.Previous, cdc.Window = change.Position{}, change.Window{From: change.AtLSN(change.LSN{1}), To: change.AtLSN(change.LSN{9: 255})}
		for _, m := range []change.Message{large, cdc} {
			check(t, topic.Publish(ctx, m))
		}
		_, size := topic.Backlog()
		equal(t, "backlog bytes", size, change.MaxMessageBytes+3)
		for _, want := range []change.Message{large, cdc} {
			got, err := topic.Fetch(ctx, 1)
			check(t, err)
			equal(t, "deliveries", len(got), 1)
			if !bytes.Equal(got[0].Body, want.Body) {
				t.Fatal("the body changed")
			}
			got[0].Body, want.Body = nil, nil
			equal(t, "message", got[0].Message, want)
		}
		if topic.Publish(ctx, message(3, change.MaxMessageBytes+1)) == nil {
			t.Fatal("an oversized body was accepted")
		}
	}
}

func TestAcksSurviveARestart(t *testing.T) {
	opts := options(t)
	q := open(t, opts)
	topic := q.Topic(orders)
	publish(t, topic, 0, 3, 10)
	acked := expect(t, topic, 0, 3)
	publish(t, topic, 3, 1500, 10) // over JetStream's default of unacknowledged messages
	expect(t, topic, 3, 1500)
	check(t, topic.Ack(ctx, acked))
	check(t, topic.Redeliver(ctx))
	expect(t, topic, 3, 1500)
	publish(t, q.Topic(table("Skipped")), 0, 2, 10)
	check(t, q.Topic(table("Skipped")).Skip(ctx))
	check(t, q.Close())
	if topic.Publish(ctx, message(0, 1)) == nil {
		t.Fatal("a closed queue took a message")
	}

	q = open(t, opts)
	topic = q.Topic(orders)
	equal(t, "skipped backlog", backlog(q.Topic(table("Skipped"))), 0)
	_, size := topic.Backlog()
	equal(t, "backlog bytes", size, 14970)
	check(t, topic.Ack(ctx, expect(t, topic, 3, 1500)))
	equal(t, "backlog", backlog(topic), 0)
	equal(t, "retained", retained(t, topic), span(0, 1500))
}

func TestAnyNameIsItsOwnTable(t *testing.T) {
	tables := []change.Table{
		orders, table("orders"), table("*"), table(">"), table("a.b"), table("a_b"), table("a%2Eb"), table("%"), table(""),
		table("../x\\y"), table("Order Details\r\n"), table("注文"), table("\xff"), {Database: "Shop.dbo", Schema: "a", Name: "b"},
		{Database: strings.Repeat("€", 128), Schema: strings.Repeat("€", 128), Name: strings.Repeat("€", 128)},
	}
	opts := options(t)
	q := open(t, opts)
	for n, name := range tables {
		publish(t, q.Topic(name), n, n+1, 5)
	}
	check(t, q.Close())
	q = open(t, opts)
	for n, name := range tables {
		expect(t, q.Topic(name), n, n+1)
	}
	check(t, q.Retain(ctx, func(name change.Table) bool { return name == orders }))
	messages, consumers, _ := onServer(t, q)
	equal(t, "left on the server", []int{messages, consumers}, []int{1, 1})
}

func TestStalledTablesLeaveRoom(t *testing.T) {
	const size = 64 << 10
	opts := options(t)
	opts.MaxBytes = 8 << 20
	q := open(t, opts)
	var counts []int
	total := 0
	for n := range 12 {
		topic := q.Topic(table(fmt.Sprint("stalled", n)))
		topic.SetStalled(true)
		counts = append(counts, fill(t, topic, size))
		total += counts[n] * size
	}
	if counts[0]*size > 2<<20 || total > 4<<20 || total < 3<<20 {
		t.Fatalf("stalled tables got %v messages", counts)
	}
	healthy := q.Topic(orders)
	for range 20 { // several times the queue's size
		n := fill(t, healthy, size)
		if n < 10 {
			t.Fatalf("a healthy table got room for %d messages", n)
		}
		check(t, healthy.Ack(ctx, expect(t, healthy, 0, n)))
		if _, _, stored := onServer(t, q); stored > opts.MaxBytes {
			t.Fatalf("the server holds %d bytes", stored)
		}
	}
	for n, count := range counts {
		expect(t, q.Topic(table(fmt.Sprint("stalled", n))), 0, count)
	}
}

func TestAFullQueueDiscardsNothing(t *testing.T) {
	opts := options(t)
	opts.MaxBytes = MinBytes
	q := open(t, opts)
	var counts []int
	for n := range 5 {
		counts = append(counts, fill(t, q.Topic(table(fmt.Sprint(n))), change.MaxMessageBytes))
	}
	equal(t, "messages per table", counts, []int{1, 1, 1, 1, 0})
	for n, count := range counts {
		topic := q.Topic(table(fmt.Sprint(n)))
		check(t, topic.Ack(ctx, expect(t, topic, 0, count)))
	}
	publish(t, q.Topic(orders), 0, 1, change.MaxMessageBytes)
	equal(t, "the oldest", retained(t, q.Topic(table("0"))), nil)
	equal(t, "a newer one", retained(t, q.Topic(table("1"))), span(0, 1))
}

func TestIdleTablesCostTheServerNothing(t *testing.T) {
	q := open(t, options(t))
	for n := range 3000 {
		topic := q.Topic(table(fmt.Sprint(n)))
		sent := q.broker.conn.Stats().OutMsgs
		expect(t, topic, 0, 0)
		check(t, errors.Join(topic.Redeliver(ctx), topic.Skip(ctx)))
		equal(t, "requests", q.broker.conn.Stats().OutMsgs, sent)
	}
	waiting, done := q.Topic(table("waiting")), q.Topic(orders)
	publish(t, waiting, 0, 2, 10)
	publish(t, done, 0, 3, 10)
	check(t, done.Ack(ctx, expect(t, done, 0, 3)))
	check(t, q.sweep(ctx, time.Now().Add(59*time.Minute)))
	equal(t, "within the window", retained(t, done), span(0, 3))
	check(t, q.sweep(ctx, time.Now().Add(61*time.Minute)))
	messages, consumers, _ := onServer(t, q)
	equal(t, "left on the server", []int{messages, consumers}, []int{2, 1})
	expect(t, waiting, 0, 2)
	publish(t, done, 3, 4, 10)
	expect(t, done, 3, 4)
}

func TestBusyTablesLoseNothingToTrimming(t *testing.T) {
	opts := options(t)
	opts.MaxBytes = MinBytes
	q := open(t, opts)
	var tables sync.WaitGroup
	for seed := range uint64(8) {
		tables.Go(func() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				random, topic := rand.New(rand.NewPCG(seed, 0)), q.Topic(table(fmt.Sprint(seed)))
				for n := 0; n < 300; {
					end := n + 1 + random.IntN(6)
					publish(t, topic, n, end, 1+random.IntN(32<<10))
					if random.IntN(8) == 0 {
						expect(t, topic, n, end)
						check(t, topic.Redeliver(ctx))
					}
					check(t, topic.Ack(ctx, expect(t, topic, n, end)))
					n = end
				}
			})
		})
	}
	tables.Wait()
	equal(t, "pending bytes and restarts", []int64{q.pending, int64(q.generation)}, []int64{0, 0})
}

func BenchmarkPublishFetchAck(b *testing.B) {
	for _, size := range []int{4 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			topic, m := open(b, options(b)).Topic(orders), message(1, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				check(b, topic.Publish(ctx, m))
				got, err := topic.Fetch(ctx, size)
				check(b, err)
				check(b, topic.Ack(ctx, got[0].Sequence))
			}
		})
	}
}

func BenchmarkRestartAfter3000BusyTables(b *testing.B) {
	opts := options(b)
	opts.MaxBytes = 1 << 30
	q := open(b, opts)
	for b.Loop() {
		b.StopTimer()
		for n := range 3000 {
			topic := q.Topic(table(fmt.Sprint(n)))
			publish(b, topic, 0, 10, 4<<10)
			check(b, topic.Ack(ctx, expect(b, topic, 0, 10)))
		}
		b.StartTimer()
		check(b, q.Close())
		q = open(b, opts)
	}
}
