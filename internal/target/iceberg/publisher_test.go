package iceberg_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/testing/faultstore"
	"github.com/lakefeed/lakefeed/internal/testing/memstore"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func TestEachStore(t *testing.T) {
	t.Parallel()
	const folder = "iceberg/Shop.dbo.Orders"
	for name, open := range map[string]func(*testing.T) (storage.Options, testrig.Location){
		"local": func(t *testing.T) (storage.Options, testrig.Location) {
			dir := t.TempDir()
			return storage.Options{Kind: storage.Local, Path: dir}, testrig.Local(dir + "/" + folder)
		},
		"azure": func(t *testing.T) (storage.Options, testrig.Location) {
			a := testrig.StartAzurite(t)
			return storage.Options{Kind: storage.Azure, Azure: storage.AzureOptions{
				Account: a.Account, Container: a.Container, AccountKey: a.Key, Endpoint: a.Endpoint, URIScheme: "azure",
			}}, a.Table(folder)
		},
		"s3": func(t *testing.T) (storage.Options, testrig.Location) {
			s := testrig.StartS3(t)
			return storage.Options{Kind: storage.S3, S3: storage.S3Options{
				Bucket: s.Bucket, Region: s.Region, Endpoint: s.Endpoint, AccessKeyID: s.AccessKeyID, SecretAccessKey: s.SecretAccessKey,
			}}, s.Table(folder)
		},
	} {
		t.Run(name, func(t *testing.T) {
			options, at := open(t)
			store, err := storage.Open(t.Context(), options)
			r := onDisk(t, 0)
			r.check(err)
			r.store, r.at = storage.Sub(store, folder), at
			r.restart()
			r.load(3, 10)
			r.upkeep(false)
			r.merge(change.Update, 5, 15)
			r.merge(change.Delete, 8, 22)
			r.reshape(map[string]change.Values{"note": {From: "text"}}, r.schema.Columns[0], column("note", change.String))
			r.upkeep(false)
			r.judge()
			r.same(testrig.Read(t, at), nil, r.lines())
			r.upkeep(true)
			r.judge()
			r.wantFiles("", ".parquet", 2) // the rows and a checkpoint
		})
	}
}

func TestOnlyACompactionIsLabelledReplace(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	published := func(want string) {
		t.Helper()
		r.flush()
		hint, err := r.store.Get(t.Context(), "metadata/version-hint.text")
		r.check(err)
		data, err := r.store.Get(t.Context(), "metadata/v"+string(hint)+".metadata.json")
		r.check(err)
		var m struct {
			Snapshots []struct{ Summary map[string]string }
		}
		r.check(json.Unmarshal(data, &m))
		if got := m.Snapshots[len(m.Snapshots)-1].Summary["operation"]; got != want {
			t.Errorf("the operation is %s, want %s", got, want)
		}
	}
	r.load(3, 10)
	published("append")
	r.merge(change.Update, 5, 15)
	published("overwrite")
	r.upkeep(true)
	published("replace")
	r.load(3, 10) // as many rows, with other values
	published("overwrite")
}

func TestEmptyTables(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(0, 0)
	r.flush()
	r.judge()
	r.merge(change.Insert, 0, 5)
	r.flush()
	r.merge(change.Delete, 0, 5)
	r.flush()
	r.judge()
	r.merge(change.Insert, 3, 4)
	r.flush()
	r.judge()
}

func TestSchemaChangesAndTimeTravel(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(2, 3)
	r.flush()
	first := r.lines()

	r.schema = withKey(column("text", change.String), column("a.b-é", change.Int32))
	r.commit(change.Plan{Operation: change.Migrate})
	for id := range r.rows {
		r.rows[id] += "\t" + testrig.Null
	}
	r.flush()
	r.judge()
	r.merge(change.Update, 2, 4)
	r.flush()
	r.judge()
	second := r.lines()

	r.schema = withKey(column("renamed", change.String), column("a.b-é", change.Int32))
	r.load(1, 4)
	r.flush()
	r.judge()
	r.judgeVersion(0, first)
	r.judgeVersion(2, second)

	// The name mapping can't give "text" to two ids, so the snapshots with the first one must go.
	r.schema = withKey(column("text", change.Int64), column("renamed", change.Int32))
	r.load(1, 2)
	r.flush()
	r.judge()
	r.wantSnapshots(1)
}

// Every write is tried as the last one before a crash, with and without having taken effect.
func TestCrashAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, faults := range []faultstore.Faults{{Fail: 1}, {LoseReply: 1}} {
		for _, last := range []string{".parquet", "m1.avro", "m2.avro", "snap.avro", ".metadata.json", "version-hint.text"} {
			r := onDisk(t, 0)
			store := faultstore.New(r.store, 1)
			r.store = store
			r.restart()
			r.load(2, 5)
			r.flush()
			r.merge(change.Update, 3, 7)
			faults.Match = func(op faultstore.Op, name string) bool {
				return (op == faultstore.Put || op == faultstore.Create) && strings.HasSuffix(name, last)
			}
			store.Inject(faults)
			wantError(t, r.Flush(t.Context()), "injected")
			store.Heal()
			r.restart()
			r.upkeep(false)
			r.judge()
			r.wantFiles("metadata/v", ".json", 2)
		}
	}
}

func TestRandomHistoryUnderFaults(t *testing.T) {
	t.Parallel()
	const seed = 8
	random, r := rand.New(rand.NewPCG(seed, seed)), onDisk(t, 0)
	store := faultstore.New(r.store, seed)
	r.store = store
	r.restart()
	r.load(4, 25)
	inMetadata := func(_ faultstore.Op, name string) bool { return strings.HasPrefix(name, "metadata/") }
	for step := range 40 {
		from := random.Int64N(110)
		r.merge([]change.Op{change.Update, change.Update, change.Delete}[random.IntN(3)], from, from+1+random.Int64N(12))
		store.Inject(faultstore.Faults{Match: inMetadata, Fail: 0.04, LoseReply: 0.04})
		_ = r.tryUpkeep(random.IntN(8) == 0)
		store.Heal()
		if random.IntN(5) == 0 {
			r.restart()
		}
		if step%10 == 9 {
			r.flush()
			r.judge()
		}
	}
	if hits := store.Hits(); hits.Failed == 0 || hits.LostReplies == 0 {
		t.Fatalf("faults: %+v", hits)
	}
	r.upkeep(true)
	r.judge()
	r.wantFiles("metadata/", ".parquet", 0)
	r.wantFiles("metadata/", ".json", 1)
}

func TestCostFollowsTheChange(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.store = memstore.New()
	r.restart()
	r.load(600, 2)
	r.merge(change.Delete, 0, 1)
	r.flush()
	r.wantFiles("metadata/", ".avro", 3+1+1)
	r.restart()
	r.flush()
	r.wantFiles("metadata/", "", 5+1+2)
	r.merge(change.Update, 700, 701)
	r.flush()
	r.wantFiles("metadata/", ".avro", 5+3)
	r.wantFiles("metadata/", ".parquet", 2)
}

func TestManyManifests(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(260, 1)
	r.flush()
	r.merge(change.Insert, 300, 302)
	r.flush()
	r.restart()
	r.merge(change.Delete, 301, 302)
	r.merge(change.Delete, 3, 250)
	r.flush()
	r.judge()
}

func TestAStaleProcessPublishesNothing(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(1, 5)
	stale := r.Table
	r.restart()
	r.merge(change.Delete, 0, 2)
	r.flush()
	r.check(stale.Flush(t.Context()))
	r.wantSnapshots(1)
	r.judge()

	r.merge(change.Delete, 2, 3)
	r.flush()
	r.Table = stale
	r.check(r.Refresh(t.Context()))
	r.merge(change.Delete, 3, 4)
	r.flush()
	r.wantSnapshots(3)
	r.judge()
}

func TestHealsWhatWasDoneToTheFolder(t *testing.T) {
	t.Parallel()
	remove := func(r *rig, prefix, suffix string) {
		for _, name := range r.names(prefix, suffix) {
			r.check(r.store.Delete(t.Context(), name))
		}
	}
	for name, harm := range map[string]func(*rig){
		"all metadata deleted": func(r *rig) { remove(r, "metadata/", "") },
		"manifests deleted":    func(r *rig) { remove(r, "metadata/", ".avro") },
		"delete files deleted": func(r *rig) { remove(r, "metadata/", ".parquet") },
		"metadata cut short":   func(r *rig) { r.check(r.store.Put(t.Context(), "metadata/v2.metadata.json", []byte(`{"format-`))) },
		"moved": func(r *rig) {
			dir := r.t.TempDir() + "/elsewhere"
			r.check(os.Rename(r.store.URI(""), dir))
			r.store, r.at = storage.NewLocal(dir), testrig.Local(dir)
		},
		"log deleted": func(r *rig) {
			remove(r, "_delta_log/", "")
			r.restart()
			r.load(1, 2)
		},
		"log restored": func(r *rig) {
			remove(r, "_delta_log/", "1.json")
			r.rows[4], r.rows[5] = "4\t0", "5\t0"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := onDisk(t, week)
			r.load(2, 5)
			r.flush()
			r.merge(change.Delete, 4, 6)
			r.flush()
			harm(r)
			r.restart()
			r.upkeep(false)
			if name == "manifests deleted" || name == "delete files deleted" {
				r.sweep()
			}
			r.judge()
		})
	}
}

func TestRefusesANewerFormat(t *testing.T) {
	t.Parallel()
	const name = "metadata/v1.metadata.json"
	r := onDisk(t, week)
	r.load(1, 1)
	r.flush()
	data, err := r.store.Get(t.Context(), name)
	r.check(err)
	r.check(r.store.Put(t.Context(), name, bytes.Replace(data, []byte(`"lakefeed.format":"1"`), []byte(`"lakefeed.format":"2"`), 1)))
	r.restart()
	wantError(t, r.Flush(t.Context()), "upgrade lakefeed")
}

// BenchmarkPublish publishes a change of one row in each of 10 files, which have 20,000 deleted rows each.
func BenchmarkPublish(b *testing.B) {
	r := onDisk(b, week)
	r.store = memstore.New()
	r.restart()
	r.load(10, 100_000)
	for file := range int64(10) {
		r.merge(change.Delete, file*100_000, file*100_000+20_000)
	}
	for row := int64(20_000); b.Loop(); row++ {
		b.StopTimer()
		for file := range int64(10) {
			r.merge(change.Delete, file*100_000+row, file*100_000+row+1)
		}
		b.StartTimer()
		r.flush()
	}
}

func TestAnotherWritersRowsAreNotPublished(t *testing.T) {
	t.Parallel()
	r := onDisk(t, 0)
	r.load(1, 5)
	r.flush()
	removal := `{"remove":{"path":"` + r.names("part-", "")[0] + `","deletionTimestamp":1,"dataChange":true}}`
	r.check(r.store.Create(t.Context(), "_delta_log/00000000000000000001.json", []byte(removal)))
	r.check(r.Refresh(t.Context()))
	r.upkeep(true)
	r.judge()
	r.load(1, 2)
	r.upkeep(true)
	r.judge()
}
