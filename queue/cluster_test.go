package queue

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lakefeed/lakefeed/internal/change"
)

func startServer(t *testing.T, opts server.Options) *Cluster {
	t.Helper()
	opts.Host, opts.Port, opts.NoSigs, opts.JetStream, opts.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, true, cmp.Or(opts.StoreDir, t.TempDir())
	s, err := server.NewServer(&opts)
	check(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(requestLimit) {
		t.Fatal("the server did not start")
	}
	return &Cluster{URL: "nats://" + s.Addr().String(), Group: "test"}
}

func member(t *testing.T, c *Cluster) *Queue {
	t.Helper()
	opts := options(t)
	opts.Cluster = c
	return open(t, opts)
}

func headAt(n int64) change.Head {
	return change.Head{Origin: change.Origin{Epoch: message(0, 0).Epoch}, Position: change.AtVersion(n)}
}

func TestASuccessorInheritsWhatTheLogLacks(t *testing.T) {
	c := startServer(t, server.Options{})
	publish(t, member(t, c).Topic(orders), 0, 5, 100)
	next := member(t, c).Topic(orders)
	next.Inherit(ctx, headAt(3))
	publish(t, next, 5, 6, 100)
	expect(t, next, 3, 6)
	check(t, next.Redeliver(ctx))
	check(t, next.Ack(ctx, expect(t, next, 3, 6)))
	equal(t, "backlog", backlog(next), 0)
	equal(t, "retained", retained(t, next), span(0, 6))
}

func TestAFormerOwnerTakesNothingFromItsSuccessor(t *testing.T) {
	c := startServer(t, server.Options{})
	former, q := member(t, c), member(t, c)
	old, next, other := former.Topic(orders), q.Topic(orders), q.Topic(table("Other"))
	publish(t, other, 0, 2, 100)
	publish(t, old, 0, 3, 100)
	next.Inherit(ctx, headAt(3))
	publish(t, next, 3, 6, 100)

	check(t, old.Ack(ctx, 1<<62))
	check(t, old.Skip(ctx))
	check(t, former.sweep(ctx, time.Now().Add(2*time.Hour)))
	publish(t, old, 3, 4, 100)
	check(t, next.Ack(ctx, expect(t, next, 3, 6)))
	expect(t, other, 0, 2)

	// Trimming its late message does take those before it. That shows as a loss, never as a hole.
	publish(t, next, 6, 8, 100)
	publish(t, old, 4, 5, 100)
	publish(t, next, 8, 9, 100)
	check(t, old.Skip(ctx))
	check(t, former.sweep(ctx, time.Now().Add(2*time.Hour)))
	expect(t, next, 0, 0)
	equal(t, "backlog", backlog(next), 0)
}

func TestALostStreamIsMadeAgain(t *testing.T) {
	c := startServer(t, server.Options{})
	queues := []*Queue{member(t, c), member(t, c)}
	topics := []*Topic{queues[0].Topic(orders), queues[1].Topic(table("Other"))}
	for _, topic := range topics {
		publish(t, topic, 0, 5, 100)
	}
	stale := expect(t, topics[0], 0, 5)
	check(t, queues[0].broker.js.DeleteStream(ctx, "LAKEFEED_test"))
	for _, topic := range topics {
		publish(t, topic, 5, 7, 100)
		check(t, topic.Ack(ctx, stale))
		expect(t, topic, 5, 7)
	}
}

func TestGroupsAndDeselectedTables(t *testing.T) {
	c := startServer(t, server.Options{})
	ours, theirs := member(t, c), member(t, &Cluster{URL: c.URL, Group: "other"})
	for _, topic := range []*Topic{ours.Topic(orders), ours.Topic(table("Gone. *")), theirs.Topic(table("Gone. *"))} {
		publish(t, topic, 0, 2, 100)
	}
	check(t, member(t, c).Retain(ctx, func(name change.Table) bool { return name == orders }))
	expect(t, ours.Topic(orders), 0, 2)
	expect(t, ours.Topic(table("Gone. *")), 0, 0)
	expect(t, theirs.Topic(table("Gone. *")), 0, 2)
}

func TestTheLargestMessageFitsADefaultServer(t *testing.T) {
	longest := strings.Repeat("€", 128)
	topic := member(t, startServer(t, server.Options{MaxControlLine: 4096})).Topic(change.Table{Database: longest, Schema: longest, Name: longest})
	publish(t, topic, 0, 2, change.MaxMessageBytes)
	expect(t, topic, 0, 2)
}

func TestLoginAndTLS(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	good := *startServer(t, server.Options{
		Username: "feed", Password: "sesame", TLSTimeout: 30, AuthTimeout: 30,
		TLSConfig: &tls.Config{Certificates: web.TLS.Certificates, MinVersion: tls.VersionTLS12},
	})
	good.Username, good.Password, good.CAFile = "feed", "sesame", ca
	check(t, good.Probe(ctx))
	publish(t, member(t, &good).Topic(orders), 0, 1, 100)

	for remedy, c := range map[string]Cluster{
		"queue.password": {URL: strings.Replace(good.URL, "//", "//feed:hunter2@", 1), CAFile: ca},
		"queue.ca_file":  {URL: good.URL, Username: "feed", Password: "hunter2"},
		"max_payload":    *startServer(t, server.Options{MaxPayload: 64 << 10}),
	} {
		if err := c.Probe(ctx); err == nil || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %s named, got %v", remedy, err)
		}
	}
}

func TestMembersShareAStreamThatMustHaveALimit(t *testing.T) {
	account := server.NewAccount("lake")
	opts := server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		Accounts: []*server.Account{account}, Users: []*server.User{{Username: "feed", Password: "sesame", Account: account}},
	}
	s, err := server.NewServer(&opts)
	check(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(requestLimit) {
		t.Fatal("the server did not start")
	}
	account, err = s.LookupAccount("lake")
	check(t, err)
	check(t, account.EnableJetStream(map[string]server.JetStreamAccountLimits{
		"": {MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxConsumers: -1, MaxBytesRequired: true},
	}, nil))
	settings := options(t)
	settings.MaxBytes, settings.Cluster = MinBytes, &Cluster{URL: s.ClientURL(), Username: "feed", Password: "sesame", Group: "test"}
	// What one member has committed and keeps for replay must not stop the next.
	for _, name := range []string{"A", "B", "C"} {
		topic := open(t, settings).Topic(table(name))
		for i := range 12 {
			publish(t, topic, i, i+1, MinBytes/16)
			check(t, topic.Ack(ctx, expect(t, topic, i, i+1)))
		}
	}
}
