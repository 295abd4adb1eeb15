package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakefeed/lakefeed/internal/storage"
)

const (
	// maxGrace is the longest that a replaced metadata file stays readable, for
	// queries under way and engines that were pointed at it. A busy table writes
	// too many to keep them as long as its data files.
	maxGrace = 24 * time.Hour
)

var draftName = regexp.MustCompile(`^` + folder + `s(\d+)-[0-9a-f]{16}-[^/]+$`)

// Retain publishes a version, expires old snapshots and returns the others, whose
// files a vacuum of that version must keep. Later snapshots need only files that
// the version has, or that came after it.
func (p *Publisher) Retain(ctx context.Context, v Version) (*Retained, error) {
	p.head, p.manifests, p.announced = nil, nil, 0 // what is deleted must not rest on memory
	if err := p.publish(ctx, v, true); err != nil {
		return nil, err
	}
	err := p.checkFiles(ctx)
	if errors.Is(err, errDamaged) {
		p.warnOfDamage(err)
		bare := *p.head
		bare.Snapshots, p.head, p.manifests = nil, &bare, nil
		err = p.publish(ctx, v, false)
	}
	if err != nil {
		return nil, err
	}
	return &Retained{p: p, head: p.head}, nil
}

// checkFiles looks for the current snapshot's manifests and delete files, which
// another engine's vacuum of the Delta table takes for orphans.
func (p *Publisher) checkFiles(ctx context.Context) error {
	manifests, err := p.readManifests(ctx, p.head.current(), nil)
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	for _, m := range manifests {
		if m.file.ManifestContent() == ice.ManifestContentDeletes {
			for _, e := range m.entries {
				missing[e.DataFile().FilePath()] = true
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	_, present, err := p.list(ctx)
	for _, o := range present {
		delete(missing, p.location+"/"+o.Name)
	}
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("%s lacks %d delete files: %w", folder, len(missing), errDamaged)
	}
	return err
}

// Retained is the snapshots that a table had at one time. Its method may run
// beside the Publisher's.
type Retained struct {
	p    *Publisher
	head *metadata
}

// Sweep deletes the Iceberg files that no snapshot needs any more, and returns
// the names of the data files that one does.
func (r *Retained) Sweep(ctx context.Context) (needed map[string]bool, err error) {
	p, uris := r.p, map[string]bool{}
	for _, s := range r.head.Snapshots {
		if err := p.note(ctx, s, uris); err != nil {
			return nil, err
		}
	}
	if err := r.deleteOld(ctx, uris); err != nil {
		return nil, err
	}
	needed = make(map[string]bool, len(uris))
	for uri := range uris {
		needed[strings.TrimPrefix(uri, p.location+"/")] = true
	}
	return needed, nil
}

// note adds all of a snapshot's files to uris. One that can't be read needs none.
func (p *Publisher) note(ctx context.Context, s snapshot, uris map[string]bool) error {
	manifests, err := p.readManifests(ctx, s, uris)
	if errors.Is(err, errDamaged) {
		return nil
	}
	uris[s.ManifestList] = true
	for _, m := range manifests {
		uris[m.file.FilePath()] = true
		for _, e := range m.entries {
			uris[e.DataFile().FilePath()] = true
		}
	}
	return err
}

type numbered struct {
	storage.Object
	sequence int64
}

// deleteOld finds the metadata file that was current when the grace began. History
// is a line and a file that leaves it never returns, so the snapshots from that one
// on need only its own files and those written later. Those of uris stay as well.
func (r *Retained) deleteOld(ctx context.Context, uris map[string]bool) error {
	p := r.p
	versions, others, err := p.list(ctx)
	if err != nil {
		return err
	}
	var horizon int64
	for _, v := range versions {
		if grace := min(p.opts.Retention, maxGrace); v.sequence <= r.head.Sequence && (grace == 0 || p.now().Sub(v.Modified) >= grace) {
			horizon = v.sequence
		}
	}
	if horizon == 0 {
		return nil
	}
	if oldest, err := readMetadata(ctx, p.store, horizon); errors.Is(err, errDamaged) {
		return nil
	} else if err != nil {
		return err
	} else if err := p.note(ctx, oldest.current(), uris); err != nil {
		return err
	}
	versions = slices.DeleteFunc(versions, func(v numbered) bool { return v.sequence >= horizon })
	others = slices.DeleteFunc(others, func(o numbered) bool { return o.sequence > horizon || uris[p.location+"/"+o.Name] })
	var old []storage.Object
	for _, o := range append(versions, others...) {
		old = append(old, o.Object)
	}
	var swept storage.Swept
	err = swept.Delete(ctx, p.store, old, nil)
	swept.WarnOfUse(p.opts.Log)
	return err
}

// list returns the metadata files, oldest first, and the files that drafts wrote.
// What a catalog has put in the folder is its own.
func (p *Publisher) list(ctx context.Context) (versions, others []numbered, err error) {
	err = p.store.List(ctx, folder, func(o storage.Object) error {
		if sequence, ok := metadataNumber(o.Name); ok {
			versions = append(versions, numbered{o, sequence})
		} else if match := draftName.FindStringSubmatch(o.Name); match != nil {
			if sequence, err := strconv.ParseInt(match[1], 10, 64); err == nil {
				others = append(others, numbered{o, sequence})
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("list %s: %w", folder, err)
	}
	slices.SortFunc(versions, func(a, b numbered) int { return cmp.Compare(a.sequence, b.sequence) })
	return versions, others, nil
}
