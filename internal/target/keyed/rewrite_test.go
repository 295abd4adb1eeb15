package keyed

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/format/datafile"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/history"
	"github.com/lakefeed/lakefeed/internal/testing/memstore"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func (r *rig) rewriting(shape change.Shape) change.Plan {
	r.tb.Helper()
	done, err := r.Rewrite(r.tb.Context(), shape)
	check(r.tb, err)
	return change.Plan{Operation: change.Reshape, Rewritten: done, Position: r.Head().Position}
}

func (r *rig) reshape(shape change.Shape) {
	r.tb.Helper()
	r.write(r.prepare(r.rewriting(shape)))
	r.schema = shape.Schema
}

// shapeWith is a head's shape with other columns in the same places.
func shapeWith(head change.Head, values map[string]change.Values, columns ...change.Column) change.Shape {
	shape := change.ShapeOf(head)
	shape.Schema.Columns, shape.Values = columns, values
	return shape
}

// marked stands in for a hash: it puts # before a value's cell.
func marked(t change.Type) func(context.Context, *change.Vector, *change.Vector) error {
	return func(_ context.Context, to, from *change.Vector) error {
		for row, null := range from.Nulls {
			if null {
				to.AppendNull()
			} else {
				to.AppendString("#" + cell(t, from, row))
			}
		}
		return nil
	}
}

// stores reports whether the files that a table needs, which must not be compressed, or their statistics hold a text.
func (r *rig) stores(text string) bool {
	r.tb.Helper()
	for path, f := range r.files {
		data, err := r.store.Get(r.tb.Context(), path)
		if check(r.tb, err); bytes.Contains(data, []byte(text)) || strings.Contains(f.add.Stats, text) {
			return true
		}
	}
	return false
}

func TestEveryTypeIsRenamedAndWidened(t *testing.T) {
	t.Parallel()
	s, rows := edgeTable()
	r := onDisk(t, t.TempDir(), s, retained(Options{}))
	r.load(rows...)
	before := after(s, rows...)
	wider := map[string]change.Type{
		"small": {Kind: change.Int32}, "int": {Kind: change.Int64}, "real": {Kind: change.Float64},
		"d9": decimal("", 18, 9).Type, "d18": decimal("", 38, 2).Type, "money": decimal("", 20, 4).Type,
	}
	shape := shapeWith(r.Head(), map[string]change.Values{})
	for _, c := range s.Columns {
		if to, widened := wider[c.Name]; widened {
			c.Type = to
		}
		shape.Values["new "+c.Name] = change.Values{From: c.Name}
		c.Name = "new " + c.Name
		shape.Schema.Columns = append(shape.Schema.Columns, c)
	}
	r.reshape(shape)
	var want []string
	for _, line := range before {
		cells, at := strings.Split(line, "\t"), columnNamed(s, "real")
		id := int(cells[0][0] - '0')
		cells[at] = cell(change.Type{Kind: change.Float64}, &rows[id].Columns[at], 0)
		want = append(want, strings.Join(cells, "\t"))
	}
	r.restart()
	r.judge(want)
	sameLines(t, "time travel", testrig.Read(t, testrig.Local(r.dir), testrig.Version(0)).Lines(), before)
	for _, line := range want[:3] { // each row has a file, so a wrong bound loses it
		cells := strings.Split(line, "\t")
		var filters []testrig.Option
		for _, name := range []string{"small", "int", "d9", "money"} {
			filters = append(filters, testrig.Where("new "+name, "=", cells[columnNamed(s, name)]))
		}
		if !slices.Contains(cells, testrig.Null) {
			sameLines(t, "filtered", testrig.Read(t, testrig.Local(r.dir), filters...).Lines(), []string{line})
		}
	}
}

// readsOf notes which files are read.
type readsOf struct {
	storage.Store
	files map[string]bool
}

func (s readsOf) Get(ctx context.Context, name string) ([]byte, error) {
	s.files[name] = true
	return s.Store.Get(ctx, name)
}

func (s readsOf) Open(ctx context.Context, name string, size int64) (storage.Reader, error) {
	s.files[name] = true
	return s.Store.Open(ctx, name, size)
}

func TestARenameKeepsChunksVectorsAndIndexes(t *testing.T) {
	for _, indexBytes := range []int64{0, 1} { // with 1, an index is only on disk
		store := readsOf{memstore.New(), map[string]bool{}}
		r := newRig(t, store, pairs, SharedOptions{WriterBytes: 1, IndexBytes: indexBytes, CacheDir: t.TempDir()}, Options{})
		rows, deletes := span(change.Load, 0, 500_000, 5, "a"), span(change.Delete, 0, 500_000, 5000, "")
		r.load(rows)
		r.merge(deletes)
		old := r.oldestFirst()[0].add
		progress, shape := 0, shapeWith(r.Head(), map[string]change.Values{"no": {From: "id"}, "note": {From: "text"}}, column("no", change.Int64), column("note", change.String))
		shape.Progress = func(rows int) { progress += rows }
		r.reshape(shape)
		next := r.oldestFirst()[0].add
		was, _ := store.Get(t.Context(), old.Path)
		now, _ := store.Get(t.Context(), next.Path)
		chunks := len(was) - 1000 // less the footer
		if !bytes.Equal(was[:chunks], now[:chunks]) || next.DeletionVector.ID() != old.DeletionVector.ID() || progress != 99_900 {
			t.Fatalf("%+v became %+v, with a progress of %d rows", old, next, progress)
		}
		clear(store.files)
		changes := span(change.Update, 5, 500_000, 70_000, "b")
		if r.merge(changes); store.files[next.Path] {
			t.Fatal("the key index was built again")
		}
		r.expect(after(pairs, rows, deletes, changes))
	}
}

func TestAKilledRewriteGoesOn(t *testing.T) {
	store := memstore.New()
	r := newRig(t, store, pairs, SharedOptions{}, retained(Options{}))
	batches := []*change.Batch{span(change.Load, 0, 10, 1, "a"), span(change.Load, 10, 20, 1, "b"), span(change.Load, 20, 30, 1, "c")}
	r.load(batches...)
	batches = append(batches, span(change.Delete, 0, 30, 7, ""))
	r.merge(batches[3])
	hashed, limit := 0, 2
	shape := shapeWith(r.Head(), map[string]change.Values{"text": {From: "text", Hash: func(ctx context.Context, to, from *change.Vector) error {
		if hashed++; hashed > limit {
			return errors.New("killed")
		}
		return marked(pairs.Columns[1].Type)(ctx, to, from)
	}}}, pairs.Columns...)
	if _, err := r.Rewrite(t.Context(), shape); err == nil {
		t.Fatal("the error was lost")
	}
	r.restart()
	r.expect(after(pairs, batches...))
	hashed, limit = 0, 1
	r.reshape(shape)
	var want []string
	for _, line := range after(pairs, batches...) {
		want = append(want, strings.Replace(line, "\t", "\t#", 1))
	}
	r.expect(want)
	for _, f := range r.files {
		if !strings.Contains(f.add.Stats, `"text":"#`) || !isLoose(f.add.Stats) {
			t.Fatalf("statistics %s", f.add.Stats)
		}
	}
}

func TestCompactionDuringARewrite(t *testing.T) {
	r := inMemory(t, pairs, Options{})
	batches := []*change.Batch{span(change.Load, 0, 10, 1, "a"), span(change.Load, 10, 20, 1, "b"), span(change.Delete, 0, 20, 3, "")}
	r.load(batches[:2]...)
	r.merge(batches[2])
	shape := shapeWith(r.Head(), map[string]change.Values{"note": {From: "text"}}, pairs.Columns[0], column("note", change.String))
	plan, late := r.rewriting(shape), r.Upkeep(true)
	check(t, late.Run(t.Context()))
	r.finish(late)
	r.write(r.prepare(plan))
	r.schema = shape.Schema
	r.maintain(true)
	r.restart()
	r.expect(after(pairs, batches...))
}

func TestProfilesChangeTheProtocol(t *testing.T) {
	t.Parallel()
	at := change.Column{Name: "at", SourceType: "datetime2(6)", Type: change.Type{Kind: change.TimestampNTZ}}
	s := change.Schema{Columns: append(slices.Clone(pairs.Columns), at), Key: pairs.Key}
	timed := func(b *change.Batch) *change.Batch {
		b.Columns = append(b.Columns, b.Columns[0])
		return b
	}
	r := onDisk(t, t.TempDir(), s, retained(Options{NTZ: true}))
	batches := []*change.Batch{timed(span(change.Load, 0, 20, 1, "a")), timed(span(change.Update, 0, 30, 3, "b")), timed(span(change.Update, 0, 40, 4, "c"))}
	r.load(batches[0])
	r.merge(batches[1])
	first := testrig.Read(t, testrig.Local(r.dir)).Lines()
	protocol := func(want string) {
		t.Helper()
		r.maintain(false)
		r.restart()
		got := deltaRS(t, r.dir, `t = deltalake.DeltaTable(uri); p = t.protocol()
print(p.min_reader_version, p.min_writer_version, sorted(p.reader_features or []), t.metadata().configuration.get("delta.enableDeletionVectors"))`)
		if head := r.Head(); got != want || head.Rewrites != strings.HasSuffix(want, "None") || head.NTZ != strings.Contains(want, "Ntz") {
			t.Fatalf("delta-rs sees %q, want %q; head %+v", got, want, head)
		}
	}

	shape := change.ShapeOf(r.Head())
	shape.Schema, shape.Rewrites, shape.NTZ = s.WithWallClock(change.Timestamp), true, false
	plan := r.rewriting(shape)
	r.schema = shape.Schema
	plan.Position, plan.Changes = r.tick(), r.stage(batches[2])
	r.write(r.prepare(plan))
	protocol("1 2 [] None")
	r.judge(after(r.schema, batches...))
	sameLines(t, "time travel", testrig.Read(t, testrig.Local(r.dir), testrig.Version(1)).Lines(), first)
	if r.snapshot.LastCheckpoint() != 2 {
		t.Fatal("readers must replay the commits that have deletion vectors")
	}
	for path := range r.files {
		if got := deltaRS(t, r.dir, `import pyarrow.parquet as pq; print(pq.read_metadata(uri + "/`+path+`").row_group(0).column(0).compression)`); got != "SNAPPY" {
			t.Fatalf("%s has the codec %s", path, got)
		}
	}

	files := r.dataFiles()
	shape.Rewrites = false
	r.reshape(shape)
	protocol("3 7 ['deletionVectors'] true")
	if !slices.Equal(r.dataFiles(), files) {
		t.Fatal("files were rewritten for the fast profile")
	}
	shape.Schema, shape.NTZ = s, true
	r.reshape(shape)
	protocol("3 7 ['deletionVectors', 'timestampNtz'] true")
	batches = append(batches, timed(span(change.Delete, 0, 40, 5, "")))
	r.merge(batches[3])
	shape.Schema, shape.NTZ = s.WithWallClock(change.Timestamp), false
	r.reshape(shape)
	protocol("3 7 ['deletionVectors'] true")
	r.judge(after(r.schema, batches...))
}

func TestAnotherEnginesFilesAreReshaped(t *testing.T) {
	t.Parallel()
	s := change.Schema{Columns: []change.Column{column("id", change.Int32), column("text", change.String), decimal("price", 9, 2)}, Key: pairs.Key}
	priced := func(b *change.Batch) *change.Batch {
		b.Columns = append(b.Columns, b.Columns[0])
		return b
	}
	r := onDisk(t, t.TempDir(), s, retained(Options{Compatible: true}))
	batches := []*change.Batch{priced(span(change.Load, 0, 10, 1, "a")), priced(span(change.Load, 10, 20, 1, "b")), priced(span(change.Delete, 0, 20, 3, ""))}
	r.load(batches[:2]...)
	deltaRS(t, r.dir, `deltalake.DeltaTable(uri).optimize.compact()
deltalake.DeltaTable(uri).alter.set_column_metadata("text", {"comment": "what was said"})`)
	check(t, r.Refresh(t.Context()))
	fast := change.ShapeOf(r.Head())
	fast.Rewrites = false
	r.reshape(fast)
	r.merge(batches[2])
	r.reshape(shapeWith(r.Head(), map[string]change.Values{"note": {From: "text"}}, column("id", change.Int64), column("note", change.String), decimal("price", 30, 2)))
	r.judge(after(s, batches...))
	if fields, _ := r.snapshot.Metadata().Schema(); fields[1].Text("comment") != "what was said" {
		t.Fatalf("the renamed column is %+v", fields[1])
	}
}

func TestTheFirstReleasesFilesAreReshaped(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader(filepath.Join(testrig.RepoRoot(), "testdata", "upgrade", "ct.zip"))
	check(t, err)
	defer archive.Close()
	for _, name := range []string{"Types", "TextKey", "Compatible", "Scd2", "Appended"} {
		dir := t.TempDir()
		folder, err := fs.Sub(archive, "lake/delta/Shop.dbo."+name)
		check(t, errors.Join(err, os.CopyFS(dir, folder)))
		before := testrig.ClickHouse.MustRead(t, testrig.Local(dir))
		s := &saga{rig: onDisk(t, dir, change.Schema{}, retained(Options{}))}
		var k keeping = plain{s.Table}
		if s.mode = history.Mode(s.Head().History.Mode); s.mode != history.None {
			k = s.target()
		}
		shape := shapeWith(k.Head(), map[string]change.Values{})
		for _, c := range k.Head().Schema.Columns {
			shape.Values["new_"+c.Name] = change.Values{From: c.Name}
			c.Name = "new_" + c.Name
			shape.Schema.Columns = append(shape.Schema.Columns, c)
		}
		c, err := k.Prepare(t.Context(), s.rewriting(shape))
		check(t, err)
		s.write(c)
		now := testrig.ClickHouse.MustRead(t, testrig.Local(dir))
		if sameLines(t, name, now.Lines(), before.Lines()); len(now.Rows) == 0 || now.Columns[0] != "new_"+before.Columns[0] {
			t.Fatalf("%s has %d rows of %q", name, len(now.Rows), now.Columns)
		}
	}
}

func TestWhatOnlyALoadCanDoIsRefused(t *testing.T) {
	s := newSaga(t, memstore.New(), history.SCD2, 1)
	s.play(3)
	id, text, head := pairs.Columns[0], pairs.Columns[1], s.target().Head()
	for want, shape := range map[string]change.Shape{
		"from long to integer":          shapeWith(head, nil, column("id", change.Int32), text),
		"no column gone":                shapeWith(head, map[string]change.Values{"more": {From: "gone"}}, id, text, column("more", change.String)),
		"give the key other columns":    shapeWith(head, nil, column("other", change.Int64), text),
		"have values in column text":    shapeWith(head, map[string]change.Values{"text": {}}, id, text),
		"a name that write_strategy sc": shapeWith(head, map[string]change.Values{"_valid_to": {From: "text"}}, id, column("_valid_to", change.String)),
	} {
		if _, err := s.Rewrite(t.Context(), shape); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// The values come in another order than the rows, are too many for one part, and some are long.
func TestFillingJoinsByKey(t *testing.T) {
	const rows = 60_000
	r := newRig(t, memstore.New(), pairs, SharedOptions{WriterBytes: 1, CacheDir: t.TempDir()}, Options{Compression: "none"})
	batches := []*change.Batch{span(change.Load, 0, rows/2, 1, "a"), span(change.Load, rows/2, rows, 1, "b"), span(change.Update, 0, rows, 999, "c")}
	r.load(batches[:2]...)
	r.merge(batches[2])
	value := func(id int64) string {
		if id%7 == 0 {
			return testrig.Null // the source no longer has the row
		} else if id < 400 {
			return strings.Repeat("x", 9000)
		}
		return fmt.Sprint("v", id)
	}
	shape := shapeWith(r.Head(), map[string]change.Values{"more": {Filled: true}}, pairs.Columns[0], pairs.Columns[1], column("more", change.String))
	shape.Fill = func(_ context.Context, visit func(*change.Batch) error) error {
		b := change.NewBatch(shape.FillSchema())
		for _, id := range rand.New(rand.NewPCG(1, 1)).Perm(rows + 10) {
			if text := value(int64(id)); text != testrig.Null {
				b.AppendRow(span(change.Load, int64(id), int64(id)+1, 1, text), 0)
			}
		}
		return visit(b)
	}
	r.reshape(shape)
	want := after(pairs, batches...)
	for i, line := range want {
		var id int64
		_, _ = fmt.Sscan(line, &id)
		want[i] += "\t" + value(id)
	}
	r.expect(want)
}

func TestHiddenAndDroppedValuesAreInNoNewByte(t *testing.T) {
	r := inMemory(t, pairs, Options{Compression: "none"})
	r.load(span(change.Load, 0, 10, 1, "secret"), span(change.Load, 10, 20, 1, "other"))
	r.merge(span(change.Delete, 0, 9, 1, ""), span(change.Update, 9, 10, 1, "other"), span(change.Update, 20, 22, 1, "secret"), span(change.Update, 20, 21, 1, "other"))
	shape := change.ShapeOf(r.Head())
	shape.Drop = &change.Filter{Columns: pairs.Columns[1:], Matches: func(_ context.Context, b *change.Batch) (rows []int, _ error) {
		for row := range b.Len() {
			if string(b.Columns[0].BytesAt(row)) == "secret" {
				rows = append(rows, row)
			}
		}
		return rows, nil
	}}
	plan := r.rewriting(shape)
	if r.write(r.prepare(plan)); r.stores("secret") || plan.Rewritten.Dropped != 1 || len(plan.Rewritten.Replaced) != 1 {
		t.Fatalf("%+v", plan.Rewritten)
	}
	r.expect(lines(pairs, span(change.Load, 9, 21, 1, "other")))
	if r.reshape(shapeWith(r.Head(), nil, pairs.Columns[0])); r.stores("other") {
		t.Fatal("an excluded column is still stored")
	}
}

func TestLongValuesAreCopiedOrHashed(t *testing.T) {
	r := newRig(t, memstore.New(), pairs, SharedOptions{WriterBytes: 1}, Options{})
	long := strings.Repeat("x", 2<<20)
	r.load(span(change.Load, 0, 1, 1, long))
	r.reshape(shapeWith(r.Head(), map[string]change.Values{"copy": {From: "text"}, "text": {From: "text", Hash: marked(pairs.Columns[1].Type)}},
		pairs.Columns[0], pairs.Columns[1], column("copy", change.String)))
	r.expect([]string{"0\t#" + long + "\t" + long})
	check(t, r.read(t.Context(), r.oldestFirst()[0].add, nil, func(file *datafile.Reader) error {
		if !file.HasLongRows() {
			return errors.New("the row is no longer known to be long")
		}
		return nil
	}))
}
