package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
)

// fullManifest is the most live entries in a manifest. A full one is written
// again only when one of its files goes, so a large table's stay as they are.
const fullManifest = 256

// manifest is a manifest file and its live entries.
type manifest struct {
	file    ice.ManifestFile
	entries []ice.ManifestEntry
}

// read takes a URI from the metadata. A file that is gone counts as damage.
func (p *Publisher) read(ctx context.Context, uri string) ([]byte, error) {
	name, inside := strings.CutPrefix(uri, p.location+"/")
	if !inside {
		return nil, fmt.Errorf("read %s: %w", uri, errDamaged)
	}
	data, err := p.store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(errDamaged, err)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// readManifests returns a snapshot's manifests, but for those whose URI is in skip.
func (p *Publisher) readManifests(ctx context.Context, s snapshot, skip map[string]bool) ([]manifest, error) {
	data, err := p.read(ctx, s.ManifestList)
	if err != nil {
		return nil, err
	}
	files, err := ice.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w: %w", s.ManifestList, errDamaged, err)
	}
	manifests := []manifest{}
	for _, file := range files {
		if skip[file.FilePath()] {
			continue
		}
		if data, err = p.read(ctx, file.FilePath()); err != nil {
			return nil, err
		}
		entries, err := ice.ReadManifest(file, bytes.NewReader(data), true)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w: %w", file.FilePath(), errDamaged, err)
		}
		manifests = append(manifests, manifest{file, entries})
	}
	return manifests, nil
}

// revise returns the manifests of one kind of content, with files added and
// without those that stay turns down.
func (d *draft) revise(ctx context.Context, content ice.ManifestContent, added []ice.DataFile, stays func(uri string) bool) ([]manifest, error) {
	gone := func(e ice.ManifestEntry) bool { return !stays(e.DataFile().FilePath()) }
	old := slices.DeleteFunc(slices.Clone(d.previous), func(m manifest) bool { return m.file.ManifestContent() != content || len(m.entries) == 0 })
	if len(added) == 0 && !slices.ContainsFunc(old, func(m manifest) bool { return slices.ContainsFunc(m.entries, gone) }) {
		return old, nil
	}
	var kept []manifest
	var live, removed []ice.ManifestEntry
	for _, m := range old {
		if len(m.entries) == fullManifest && !slices.ContainsFunc(m.entries, gone) {
			kept = append(kept, m)
			continue
		}
		for _, e := range m.entries {
			if gone(e) {
				removed = append(removed, e)
			} else {
				live = append(live, e)
			}
		}
	}
	for _, f := range added {
		live = append(live, ice.NewManifestEntry(ice.EntryStatusADDED, &d.id, &d.sequence, &d.sequence, f))
	}
	for len(live)+len(removed) > 0 {
		n := min(len(live), fullManifest)
		m, err := d.writeManifest(ctx, content, live[:n:n], removed)
		if err != nil {
			return nil, err
		}
		kept, live, removed = append(kept, m), live[n:], nil
	}
	return kept, nil
}

func (d *draft) writeManifest(ctx context.Context, content ice.ManifestContent, live, removed []ice.ManifestEntry) (manifest, error) {
	var out bytes.Buffer
	w, err := ice.NewManifestWriter(formatVersion, &out, *ice.UnpartitionedSpec, d.schema, d.id, ice.WithManifestWriterContent(content))
	if err != nil {
		return manifest{}, err
	}
	for _, e := range live {
		if e.SnapshotID() == d.id {
			err = errors.Join(err, w.Add(e))
		} else {
			err = errors.Join(err, w.Existing(e))
		}
	}
	for _, e := range removed {
		bare, failed := withoutStatistics(e)
		if err = errors.Join(err, failed); failed == nil {
			err = errors.Join(err, w.Delete(bare))
		}
		d.removed.count(e.DataFile())
	}
	if err = errors.Join(err, w.Close()); err != nil {
		return manifest{}, fmt.Errorf("encode a manifest: %w", err)
	}
	d.manifests++
	uri, err := d.put(ctx, fmt.Sprintf("m%d.avro", d.manifests), out.Bytes())
	if err != nil {
		return manifest{}, err
	}
	file, err := w.ToManifestFile(uri, int64(out.Len()))
	return manifest{file, live}, err
}

// withoutStatistics keeps a removed data file's bounds, which may be of values that are now hidden, out of a new manifest.
func withoutStatistics(e ice.ManifestEntry) (ice.ManifestEntry, error) {
	f := e.DataFile()
	if f.ContentType() != ice.EntryContentData {
		return e, nil
	}
	bare, err := newFile(f.ContentType(), f.FilePath(), f.Count(), f.FileSizeBytes())
	if err != nil {
		return nil, err
	}
	return ice.NewManifestEntry(e.Status(), new(e.SnapshotID()), new(e.SequenceNum()), e.FileSequenceNum(), bare.Build()), nil
}

// writeList also gives the new manifests their sequence numbers, which only the list assigns.
func (d *draft) writeList(ctx context.Context, parent *int64, manifests []manifest) (uri string, err error) {
	files := make([]ice.ManifestFile, len(manifests))
	for i, m := range manifests {
		files[i] = m.file
	}
	var out bytes.Buffer
	if err = ice.WriteManifestList(formatVersion, &out, d.id, parent, &d.sequence, 0, files); err == nil {
		files, err = ice.ReadManifestList(bytes.NewReader(out.Bytes()))
	}
	if err != nil {
		return "", fmt.Errorf("encode a manifest list: %w", err)
	}
	for i := range manifests {
		manifests[i].file = files[i]
	}
	return d.put(ctx, "snap.avro", out.Bytes())
}
