package scratch

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileGivesBackAnyRangeAndStoresNoneInClear(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	f, err := Create(dir)
	check(t, err)
	want := bytes.Repeat([]byte("a row's value"), 60_000)
	for rest := want; len(rest) > 0; {
		n, err := f.Write(rest[:min(random.IntN(2*writeBytes), len(rest))])
		check(t, err)
		rest = rest[n:]
	}
	for range 100 {
		at := random.IntN(len(want))
		got := make([]byte, min(random.IntN(100), len(want)-at))
		if _, err := f.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, want[at:at+len(got)]) {
			t.Fatalf("at %d: %q, %v", at, got, err)
		}
	}
	stored, err := io.ReadAll(f.file)
	if check(t, err); len(stored) != len(want) || bytes.Contains(stored, []byte("value")) {
		t.Errorf("it stores %d bytes for %d, or stores them in clear", len(stored), len(want))
	}
	f.Close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestASpillKeepsEachKeysRecordsTogetherAndInOrder(t *testing.T) {
	const keys, rounds = 5000, 3
	s := NewSpill(t.TempDir(), keys)
	defer s.Close()
	for round := range rounds {
		for key := range keys {
			sum := sha256.Sum256(fmt.Append(nil, key))
			check(t, s.Add(Record{byte(round), Hash(sum[:]), uint64(key)}))
		}
	}
	seen := map[uint64]bool{}
	for part := range s.Parts() {
		sides := map[Hash][]byte{}
		check(t, s.Read(t.Context(), part, func(r Record) { sides[r.Key], seen[r.Value] = append(sides[r.Key], r.Side), true }))
		for key, got := range sides {
			if !slices.Equal(got, []byte{0, 1, 2}) {
				t.Fatalf("part %d has the sides %v of %x", part, got, key)
			}
		}
	}
	if len(seen) != keys || s.file == nil {
		t.Errorf("%d keys came back, from the file %v", len(seen), s.file)
	}
}

func TestOnlyALargeSpillNeedsTheDisk(t *testing.T) {
	s, added := NewSpill(filepath.Join(t.TempDir(), "absent"), 0), 0
	for added < blockBytes && s.Add(Record{}) == nil {
		added++
	}
	if added != blockBytes/RecordBytes-1 {
		t.Errorf("it took %d records", added)
	}
}
