//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

const bucketName = "lake"

// bucket is an S3 server in memory, which counts requests and delays each.
type bucket struct {
	objects *s3mem.Backend
	url     string

	mu       sync.Mutex
	delay    time.Duration
	requests requests
	// written is when each object's upload was answered.
	written map[string]time.Time
	// bytes counts what was sent for each object, even one that is gone again.
	bytes map[string]int64
}

// requests counts by HTTP method, and LIST.
type requests map[string]int

func (b *bench) startBucket() *bucket {
	k := &bucket{objects: s3mem.New(), requests: requests{}, written: map[string]time.Time{}, bytes: map[string]int64{}}
	_ = k.objects.CreateBucket(bucketName) // the store is empty
	store := gofakes3.New(k.objects).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { k.serve(w, r, store) }))
	b.onEnd(server.Close)
	k.url = server.URL
	return k
}

func (k *bucket) serve(w http.ResponseWriter, r *http.Request, store http.Handler) {
	kind := r.Method
	if r.URL.Query().Has("list-type") {
		kind = "LIST"
	}
	k.mu.Lock()
	k.requests[kind]++
	delay := k.delay
	k.mu.Unlock()
	time.Sleep(delay)
	if store.ServeHTTP(w, r); kind == http.MethodPut {
		k.mu.Lock()
		defer k.mu.Unlock()
		name := strings.TrimPrefix(r.URL.Path, "/"+bucketName+"/")
		k.written[name], k.bytes[name] = time.Now(), k.bytes[name]+r.ContentLength
	}
}

func (k *bucket) config() string {
	return fmt.Sprintf("storage: {storage_type: s3, s3_bucket: %s, s3_region: us-east-1, s3_endpoint: %q, s3_access_key_id: bench, s3_secret_access_key: unchecked}\n", bucketName, k.url)
}

func (k *bucket) setDelay(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.delay = d
}

// take returns the requests since the last call.
func (k *bucket) take() (r requests) {
	k.mu.Lock()
	defer k.mu.Unlock()
	r, k.requests = k.requests, requests{}
	return r
}

// takeBytes returns those written under a prefix since the last call.
func (k *bucket) takeBytes(prefix string) (total int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, n := range k.bytes {
		if strings.HasPrefix(name, prefix) {
			total += n
			delete(k.bytes, name)
		}
	}
	return total
}

// patrolCalls is the most requests a second with which an idle agent samples its tables' files.
const patrolCalls = 11

// awaitQuiet returns after a spell with no more requests than the patrol's.
func (k *bucket) awaitQuiet(ctx context.Context, spell time.Duration) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		k.take()
		if err := pause(ctx, spell); err != nil || k.take().total() <= patrolCalls*int(spell.Seconds()+1) {
			return err
		}
	}
	return errors.New("storage requests go on though nothing changes")
}

func (k *bucket) writtenAt(name string) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.written[name]
}

func (k *bucket) copyTo(dir, prefix string) error {
	list, err := k.objects.ListBucket(bucketName, &gofakes3.Prefix{HasPrefix: true, Prefix: prefix}, gofakes3.ListBucketPage{})
	if err != nil {
		return err
	}
	for _, item := range list.Contents {
		path := filepath.Join(dir, item.Key)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		object, err := k.objects.GetObject(bucketName, item.Key, nil)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(object.Contents)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (r requests) total() (n int) {
	for _, count := range r {
		n += count
	}
	return n
}

// per spells the requests for one of n things.
func (r requests) per(n int) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, fmt.Sprintf("%.2f %s", float64(r[kind])/float64(n), kind))
	}
	return fmt.Sprintf("%.2f (%s)", float64(r.total())/float64(n), strings.Join(parts, ", "))
}
