package iceberg

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/storage"
)

// writesAtOnce is how many delete files of a table are in the making together.
const writesAtOnce = 4

// draft is a snapshot being written. It comes from comparing two sets of files,
// not from replaying commits, so it may span any number of Delta versions.
type draft struct {
	store        storage.Store
	location     string
	id, sequence int64
	schema       *ice.Schema
	previous     []manifest
	// since is the Delta version of the previous snapshot, if there is one.
	since int64

	manifests int
	removed   tally
}

func (p *Publisher) newDraft(next *metadata, previous []manifest) *draft {
	id := 1 + rand.Int64N(math.MaxInt64) //nolint:gosec // it only has to be unique
	d := &draft{store: p.store, location: p.location, id: id, sequence: next.Sequence, schema: next.schema(), previous: previous}
	if len(next.Snapshots) > 0 {
		d.since = next.current().deltaVersion()
	}
	return d
}

// put starts each name with the sequence number, which is all that a sweep needs to know of it.
func (d *draft) put(ctx context.Context, tail string, data []byte) (uri string, err error) {
	name := fmt.Sprintf("%ss%d-%016x-%s", folder, d.sequence, d.id, tail)
	if err := d.store.Put(ctx, name, data); err != nil {
		return "", fmt.Errorf("write %s: %w", name, err)
	}
	return d.location + "/" + name, nil
}

// write stores all but the metadata file.
func (d *draft) write(ctx context.Context, v Version, parent *int64) (snapshot, []manifest, error) {
	wanted := map[string]bool{}
	data, deletes, err := d.newFiles(ctx, v.Files, wanted)
	if err != nil {
		return snapshot{}, nil, err
	}
	ofData, err := d.revise(ctx, ice.ManifestContentData, data, func(uri string) bool { return wanted[uri] })
	if err != nil {
		return snapshot{}, nil, err
	}
	ofDeletes, err := d.revise(ctx, ice.ManifestContentDeletes, deletes, func(uri string) bool { return wanted[deleteKeyOf(uri)] })
	if err != nil {
		return snapshot{}, nil, err
	}
	manifests := append(append([]manifest{}, ofData...), ofDeletes...)
	s := snapshot{ID: d.id, Parent: parent, Sequence: d.sequence, SchemaID: d.schema.ID, Summary: d.summary(manifests, v.Snapshot.SameRowsSince(d.since))}
	s.Summary[summaryVersion] = strconv.FormatInt(v.Snapshot.Version(), 10)
	s.ManifestList, err = d.writeList(ctx, parent, manifests)
	return s, manifests, err
}

// newFiles returns what the previous snapshot lacks. It notes in wanted the URI
// of every data file and the key of every delete file.
func (d *draft) newFiles(ctx context.Context, files []File, wanted map[string]bool) (data, deletes []ice.DataFile, err error) {
	has := map[string]bool{}
	for _, m := range d.previous {
		for _, e := range m.entries {
			if uri := e.DataFile().FilePath(); m.file.ManifestContent() == ice.ManifestContentData {
				has[uri] = true
			} else {
				has[deleteKeyOf(uri)] = true
			}
		}
	}
	uris := make([]string, len(files))
	for i, f := range files {
		name, err := f.Add.Name()
		if err != nil {
			return nil, nil, err
		}
		uris[i] = d.location + "/" + name
		if wanted[uris[i]] = true; !has[uris[i]] {
			described, err := describeData(f, uris[i], d.schema)
			if err != nil {
				return nil, nil, err
			}
			data = append(data, described)
		}
	}
	deletes = make([]ice.DataFile, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writesAtOnce)
	for i, f := range files {
		if f.Add.DeletionVector == nil || f.Add.DeletionVector.Cardinality == 0 {
			continue
		}
		key := deleteKey(f.Add)
		if wanted[key] = true; !has[key] {
			group.Go(func() (err error) {
				deletes[i], err = d.writeDeletes(ctx, f.Add, uris[i])
				return err
			})
		}
	}
	err = group.Wait()
	return data, slices.DeleteFunc(deletes, func(f ice.DataFile) bool { return f == nil }), err
}

type tally struct{ dataFiles, rows, deleteFiles, deletes, bytes int64 }

func (t *tally) count(f ice.DataFile) {
	if t.bytes += f.FileSizeBytes(); f.ContentType() == ice.EntryContentData {
		t.dataFiles, t.rows = t.dataFiles+1, t.rows+f.Count()
	} else {
		t.deleteFiles, t.deletes = t.deleteFiles+1, t.deletes+f.Count()
	}
}

// summary must be exact: engines answer count(*) from it.
func (d *draft) summary(manifests []manifest, sameRows bool) map[string]string {
	var added, total tally
	for _, m := range manifests {
		for _, e := range m.entries {
			if total.count(e.DataFile()); e.SnapshotID() == d.id {
				added.count(e.DataFile())
			}
		}
	}
	summary := map[string]string{"operation": "overwrite", "engine-name": "lakefeed"}
	if added.deleteFiles == 0 && d.removed == (tally{}) {
		summary["operation"] = "append"
	} else if sameRows {
		summary["operation"] = "replace"
	}
	for key, n := range map[string]int64{
		"added-data-files": added.dataFiles, "added-records": added.rows, "added-files-size": added.bytes,
		"added-delete-files": added.deleteFiles, "added-position-deletes": added.deletes,
		"deleted-data-files": d.removed.dataFiles, "deleted-records": d.removed.rows, "removed-files-size": d.removed.bytes,
		"removed-delete-files": d.removed.deleteFiles, "removed-position-deletes": d.removed.deletes,
		"total-data-files": total.dataFiles, "total-records": total.rows, "total-files-size": total.bytes,
		"total-delete-files": total.deleteFiles, "total-position-deletes": total.deletes, "total-equality-deletes": 0,
	} {
		summary[key] = strconv.FormatInt(n, 10)
	}
	return summary
}
