package iceberg_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/iceberg"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
	"github.com/lakefeed/lakefeed/internal/testing/faultstore"
)

func TestVacuumKeepsWhatOnlyIcebergNeeds(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	var err error
	r.Table, err = keyed.Open(t.Context(), r.store, keyed.NewShared(keyed.SharedOptions{}), keyed.Options{Iceberg: &iceberg.Options{Retention: week}})
	r.check(err)
	r.load(2, 5)
	r.merge(change.Delete, 4, 6)
	r.flush()
	old := r.lines()
	r.load(1, 3)
	r.upkeep(true)
	r.wantFiles("deletion_vector", "", 0)
	r.judgeVersion(1, old)

	r.retention = 0
	r.restart()
	r.upkeep(true)
	r.wantSnapshots(1)
	r.wantFiles("part-", "", 1)
	r.wantFiles("metadata/", "", 4) // the hint, and one each of metadata, list and manifest
	r.judge()
}

func TestNoVacuumWhileIcebergIsBehind(t *testing.T) {
	t.Parallel()
	r := onDisk(t, 0)
	store := faultstore.New(r.store, 1)
	r.store = store
	r.restart()
	r.load(2, 5)
	r.flush()
	old := r.lines()
	r.restart() // a table is not swept by the process that has just made it
	r.load(1, 3)
	store.Inject(faultstore.Faults{Fail: 1, Match: func(op faultstore.Op, name string) bool {
		return op == faultstore.Create && strings.HasPrefix(name, "metadata/")
	}})
	var jobs []change.Job
	for job := r.Upkeep(false); job != nil; job = r.Upkeep(false) {
		jobs = append(jobs, job)
	}
	_ = jobs[0].Run(t.Context())
	wantError(t, jobs[len(jobs)-1].Run(t.Context()), "vacuum: publish version 1")
	r.judgeVersion(0, old)
}

func TestSnapshotsAreBoundedAndReplacedFilesLinger(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(1, 200)
	r.flush()
	var oldest []string
	for id := range int64(109) {
		r.merge(change.Delete, id, id+1)
		if r.flush(); id == 10 {
			oldest = r.lines()
		}
	}
	r.wantSnapshots(100)
	r.upkeep(false)
	r.wantFiles("metadata/v", ".json", 110)

	yesterday := time.Now().Add(-25 * time.Hour)
	for _, name := range r.names("metadata/", "") {
		r.check(os.Chtimes(r.store.URI(name), yesterday, yesterday))
	}
	r.check(r.store.Delete(t.Context(), "_lakefeed/swept.json"))
	r.restart()
	r.merge(change.Insert, 500, 501)
	r.upkeep(false)
	r.wantFiles("metadata/v", ".json", 2)
	r.wantFiles("metadata/s", "snap.avro", 100)
	r.judgeVersion(11, oldest)
	r.judge()
}

// withOpenFile is a store in which another program keeps the first metadata file open.
type withOpenFile struct{ storage.Store }

func (s withOpenFile) Delete(ctx context.Context, name string) error {
	if name == "metadata/v1.metadata.json" {
		return storage.ErrInUse
	}
	return s.Store.Delete(ctx, name)
}

func TestSweepPassesOverAnOpenFile(t *testing.T) {
	t.Parallel()
	r := onDisk(t, 0)
	r.load(2, 5)
	r.flush()
	r.load(1, 3)
	r.store = withOpenFile{r.store}
	r.restart()
	r.upkeep(true)
	r.wantFiles("part-", "", 1)
	r.wantFiles("metadata/v", ".json", 2)
	r.wantFiles("metadata/s", "snap.avro", 1)
}
