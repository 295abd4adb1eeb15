package iceberg

import "context"

// Purge publishes a version as the only snapshot, and deletes all files of the others.
// It builds on no earlier manifest, since those list removed files with their bounds.
func (p *Publisher) Purge(ctx context.Context, v Version) error {
	fresh := &Publisher{store: p.store, location: p.location, opts: p.opts, now: p.now}
	fresh.opts.Retention = 0
	p.head, p.manifests, p.announced = nil, nil, 0
	if err := fresh.publish(ctx, v, false); err != nil {
		return err
	}
	fresh.head.Snapshots, fresh.manifests = nil, nil
	if err := fresh.publish(ctx, v, false); err != nil {
		return err
	}
	if len(fresh.head.Snapshots) > 1 || fresh.head.current().Parent != nil {
		return errOvertaken
	}
	_, err := (&Retained{p: fresh, head: fresh.head}).Sweep(ctx)
	return err
}
