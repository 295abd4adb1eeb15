package delta

import (
	"slices"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/storage"
)

func (f *fixture) vacuum(keep func(string) bool) int {
	f.t.Helper()
	swept, err := f.Vacuum(f.t.Context(), f.retention(), keep)
	f.check(err)
	return swept.Files
}

func (f *fixture) cleanLog() (oldest int64) {
	f.t.Helper()
	_, err := f.CleanLog(f.t.Context(), f.retention())
	f.check(err)
	oldest, err = oldestVersion(f.t.Context(), f.store)
	f.check(err)
	return oldest
}

func (f *fixture) vectorFile(a Add) string {
	name, err := a.DeletionVector.FileName(f.store)
	f.check(err)
	return name
}

func TestVacuumKeepsWhatTheRetentionNeeds(t *testing.T) {
	for _, checkpoints := range []bool{false, true} {
		f := newFixture(t)
		early, late := f.insert(1), f.insert(2)
		first := f.mark(f.insert(3, 4, 5), 0)
		second := f.mark(first, 0, 1)
		f.drop(early)
		f.pass(6 * day)
		f.drop(late)
		for _, want := range []int{0, 2} {
			if f.commit(Commit{}); checkpoints {
				f.checkpoint()
			}
			equal(t, f.vacuum(nil), want)
			f.pass(2 * day)
		}
		equal(t, []bool{f.has(early.Path), f.has(f.vectorFile(first))}, []bool{false, false})
		equal(t, []bool{f.has(late.Path), f.has(second.Path), f.has(f.vectorFile(second))}, []bool{true, true, true})
	}
}

func TestVacuumJudgesOrphansByTheSnapshotsAge(t *testing.T) {
	f := newFixture(t)
	orphan, staged := f.file(1), f.file(2)
	spared := []string{
		staged.Path, "_lakefeed/a.parquet", ".hidden.parquet", "metadata/a.parquet", "notes.txt", "other.bin",
		"inner/" + commitName(0), "inner/deep/a.parquet",
	}
	for _, name := range spared {
		f.put(name, "x")
	}
	keep := func(name string) bool { return name == staged.Path }
	f.pass(30 * day)
	equal(t, f.vacuum(keep), 0)
	fresh := f.file(3)
	f.pass(23 * time.Hour)
	f.commit(Commit{})
	equal(t, f.vacuum(keep), 1)
	equal(t, []bool{f.has(orphan.Path), f.has(fresh.Path)}, []bool{false, true})
}

func TestVacuumSparesWhatIsCommittedMeanwhile(t *testing.T) {
	f := newFixture(t)
	old := f.file(1)
	f.pass(30 * day)
	f.commit(Commit{})
	background := f.Clone()
	swept, err := background.Vacuum(t.Context(), f.retention(), func(string) bool {
		if f.NumFiles() == 0 {
			f.commit(Commit{Adds: []Add{old}})
		}
		return false
	})
	f.check(err)
	equal(t, swept, storage.Swept{})
}

func TestVacuumKnowsEverySpellingOfALiveFile(t *testing.T) {
	f := newFixture(t)
	f.put("a b.parquet", "x")
	f.put("c.parquet", "x")
	f.pass(30 * day)
	f.commit(Commit{Adds: []Add{{Path: "a%20b.parquet", Size: 1}, {Path: f.store.URI("c.parquet"), Size: 1}}})
	equal(t, f.vacuum(nil), 0)
}

func TestCleanLogKeepsEveryVersionOfTheRetention(t *testing.T) {
	f := newFixture(t)
	for hour := range int64(10 * 24) {
		f.pass(time.Hour)
		f.advanceTo(hour + 1)
		f.check(f.WriteChecksum(t.Context()))
		if f.Version()%2 == 0 {
			f.checkpoint()
		}
	}
	equal(t, f.cleanLog(), 3*24)
	l, err := listAll(t.Context(), f.store)
	f.check(err)
	equal(t, l.oldest, 3*24)
	if n := len(l.checkpoints(f.Version())); n > keptCheckpoints+4 {
		t.Errorf("%d checkpoints are left", n)
	}
	for v := l.oldest; v <= f.Version(); v += 7 {
		s, err := OpenAt(t.Context(), f.store, v)
		f.check(err)
		position, _ := s.Txn("position")
		equal(t, position, v)
	}
	f.pass(365 * day)
	equal(t, f.cleanLog(), f.Version())
	equal(t, stateOf(f.open()), stateOf(f.Snapshot))
}

func TestCleanLogNeverStartsAtADamagedCheckpoint(t *testing.T) {
	f := newFixture(t)
	for _, v := range []int64{2, 4} {
		f.advanceTo(v)
		f.checkpoint()
	}
	f.put(checkpointName(4), "damaged")
	f.pass(30 * day)
	equal(t, f.cleanLog(), 2)
	equal(t, stateOf(f.open()), stateOf(f.Snapshot))
}

func TestCleanLogKeepsForeignCommitsThatNobodyHasJudged(t *testing.T) {
	f := newFixture(t)
	f.foreign(1, "OPTIMIZE")
	f.foreign(2, "OPTIMIZE")
	f.Snapshot = f.open()
	f.checkpoint()
	f.pass(30 * day)
	equal(t, f.cleanLog(), 0)
}

func TestAnInterruptedCleanupLeavesATable(t *testing.T) {
	f := newFixture(t)
	f.insert(1)
	f.advanceTo(50)
	f.checkpoint()
	f.pass(30 * day)
	f.store.before = func(op, name string) error {
		if op == "delete" && slices.Contains([]string{commitName(0), commitName(20)}, name) {
			return errOutage
		}
		return nil
	}
	_, err := f.CleanLog(t.Context(), f.retention())
	refused(t, err, errOutage, "delete")
	equal(t, stateOf(f.open()), stateOf(f.Snapshot))
	f.store.before = nil
	equal(t, f.cleanLog(), 50)
}

// hold has another program keep files open.
func (f *fixture) hold(names ...string) {
	f.store.before = func(op, name string) error {
		if op == "delete" && slices.Contains(names, name) {
			return storage.ErrInUse
		}
		return nil
	}
}

func TestVacuumPassesOverAnOpenFile(t *testing.T) {
	f := newFixture(t)
	var names []string
	for i := range int64(40) {
		names = append(names, f.file(i).Path)
	}
	f.pass(30 * day)
	f.commit(Commit{})
	f.hold(names[0], names[20])
	equal(t, f.vacuum(nil), 38)
	f.hold()
	equal(t, f.vacuum(nil), 2)
}

func TestCleanLogPassesOverAnOpenCheckpointAndEndsAtAnOpenEntry(t *testing.T) {
	f := newFixture(t)
	for _, v := range []int64{2, 60} {
		f.advanceTo(v)
		f.checkpoint()
	}
	f.pass(30 * day)
	f.hold(checkpointName(2), commitName(30))
	f.cleanLog()
	equal(t, []bool{f.has(checkpointName(2)), f.has(commitName(29)), f.has(commitName(30)), f.has(commitName(31))}, []bool{true, false, true, true})
	equal(t, stateOf(f.open()), stateOf(f.Snapshot))
	f.hold()
	equal(t, f.cleanLog(), 60)
}
