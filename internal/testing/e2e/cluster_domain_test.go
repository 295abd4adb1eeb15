//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func serveNATS(t *testing.T, config string) *server.Server {
	file := filepath.Join(t.TempDir(), "nats.conf")
	testrig.Check(t, os.WriteFile(file, []byte("listen: 127.0.0.1:-1\n"+config), 0o600))
	opts, err := server.ProcessConfigFile(file)
	testrig.Check(t, err)
	opts.NoSigs = true
	s := server.New(opts)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return s
}

// The agent connects to a leaf node with a JetStream of its own. The queue belongs
// on the hub, whose account demands a size limit of each stream, as hosted ones do.
func TestAGroupInAnotherDomainWithLimits(t *testing.T) {
	t.Parallel()
	hub := serveNATS(t, fmt.Sprintf(`jetstream {store_dir: %q, domain: hub}
		accounts {lake {users: [{user: feed, password: sesame}], jetstream {max_bytes_required: true, max_file: 64MB}}}
		leafnodes {listen: "127.0.0.1:-1"}`, t.TempDir()))
	facts, err := hub.Varz(nil)
	testrig.Check(t, err)
	leaf := serveNATS(t, fmt.Sprintf(`jetstream {store_dir: %q, domain: edge}
		leafnodes {remotes: [{url: "nats://feed:sesame@127.0.0.1:%d"}]}`, t.TempDir(), facts.LeafNode.Port))

	w := newWorld(t, t.TempDir(), ct, local)
	w.set("queue", map[string]any{"url": leaf.ClientURL(), "domain": "hub", "max_bytes": "4MiB", "replicas": 1})
	w.db.Exec("CREATE TABLE T (id int PRIMARY KEY); INSERT T VALUES (1)")
	w.track("T")
	w.start()
	defer w.stop()
	w.same("T")
	w.db.Exec("INSERT T VALUES (2)")
	w.same("T")
	for s, want := range map[*server.Server]int{hub: 2, leaf: 0} {
		if info, err := s.Jsz(nil); err != nil || info.Streams != want {
			t.Errorf("got %+v and %v, want %d streams", info, err, want)
		}
	}

	// A member takes up a catalog while it runs.
	unity := testrig.StartUnity(t, "")
	w.set("catalogs", map[string]any{"type": "unity", "uri": unity.URI, "token": unity.Token, "namespace": "lake.erp"})
	w.lakefeed(0, "reconfigure")
	w.eventually(func() error { return lacks(fmt.Sprint(unity.Table("lake.erp.t")), `"name":"id"`) })
}
