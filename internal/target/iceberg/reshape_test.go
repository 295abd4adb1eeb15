package iceberg_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/lakefeed/lakefeed/internal/change"
)

func (r *rig) reshape(values map[string]change.Values, columns ...change.Column) {
	r.t.Helper()
	shape := change.ShapeOf(r.Head())
	shape.Schema.Columns, shape.Values = columns, values
	done, err := r.Rewrite(r.t.Context(), shape)
	r.check(err)
	r.schema = shape.Schema
	r.commit(change.Plan{Operation: change.Reshape, Rewritten: done})
	r.flush()
}

func TestReshapes(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.schema = change.Schema{Columns: []change.Column{column("id", change.Int32), column("text", change.String), column("n", change.Int32)}, Key: []change.KeyPart{{}}}
	r.clock = 987654
	r.load(2, 5)
	r.merge(change.Update, 3, 7)
	r.flush()
	first := r.lines()

	r.reshape(map[string]change.Values{"note": {From: "text"}}, column("id", change.Int64), column("note", change.String), column("n", change.Int64))
	r.judge()
	r.judgeVersion(1, first)
	r.merge(change.Update, 6, 9)

	// A hash has another type, so the name gets a new id, and the snapshots with the values go.
	before := r.names("metadata/", ".avro")
	hash := func(_ context.Context, to, from *change.Vector) error {
		for range from.Nulls {
			to.AppendString("hashed")
		}
		return nil
	}
	r.reshape(map[string]change.Values{"n": {From: "n", Hash: hash}}, column("id", change.Int64), column("n", change.String))
	for id := range r.rows {
		r.rows[id] = fmt.Sprint(id, "\thashed")
	}
	r.judge()
	r.wantSnapshots(1)
	r.wantNoBound("98765", slices.DeleteFunc(r.names("metadata/", ".avro"), func(name string) bool { return slices.Contains(before, name) }))
}

// wantNoBound looks at all entries, the deleted ones too, in the manifests among some files.
func (r *rig) wantNoBound(text string, names []string) {
	r.t.Helper()
	deleted := 0
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "m1.avro") }) {
		data, err := r.store.Get(r.t.Context(), name)
		r.check(err)
		entries, err := ice.ReadManifest(ice.NewManifestFile(2, name, int64(len(data)), 0, 1).Build(), bytes.NewReader(data), false)
		r.check(err)
		for _, e := range entries {
			if e.Status() == ice.EntryStatusDELETED {
				deleted++
			}
			for _, bound := range e.DataFile().LowerBoundValues() {
				if bytes.Contains(bound, []byte(text)) {
					r.t.Fatalf("%s has the bound %q", name, bound)
				}
			}
		}
	}
	if deleted == 0 {
		r.t.Fatal("no manifest names the old files")
	}
}
