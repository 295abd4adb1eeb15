package scratch

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	// keysPerPart is how many keys a reader has in memory at once, up to maxParts of them.
	keysPerPart, minParts, maxParts = 200_000, 8, 2048

	// RecordBytes is what a Record takes on the disk.
	RecordBytes = 1 + len(Hash{}) + 8
	blockBytes  = 16 << 10 / RecordBytes * RecordBytes
)

// Hash stands for a key or a row. Its bits must be evenly spread.
type Hash = [16]byte

// Record says that one side of a comparison has a key.
type Record struct {
	Side  byte
	Key   Hash
	Value uint64
}

// Spill shares records out over parts, so that those of a key meet in one, and each
// part's keys fit in memory. Sorting the sides would need the server's collation;
// hashing needs only its equality. A small Spill touches no disk.
type Spill struct {
	dir   string
	file  *File
	parts []part
	block []byte
}

// part is the blocks at some offsets of the file, and then its tail.
type part struct {
	blocks []int64
	tail   []byte
}

// NewSpill suits about so many keys.
func NewSpill(dir string, keys int64) *Spill {
	return &Spill{dir: dir, parts: make([]part, min(keys/keysPerPart+minParts, maxParts))}
}

// Parts counts the parts.
func (s *Spill) Parts() int { return len(s.parts) }

// Add may also follow a Read.
func (s *Spill) Add(r Record) (err error) {
	p := &s.parts[binary.LittleEndian.Uint64(r.Key[:])%uint64(len(s.parts))]
	p.tail = binary.LittleEndian.AppendUint64(append(append(p.tail, r.Side), r.Key[:]...), r.Value)
	if len(p.tail) < blockBytes {
		return nil
	}
	if s.file == nil {
		s.file, err = Create(s.dir)
	}
	if err == nil {
		p.blocks = append(p.blocks, s.file.Size())
		_, err = s.file.Write(p.tail)
	}
	if p.tail = p.tail[:0]; err != nil {
		return fmt.Errorf("make room for the comparison on the local disk: %w", err)
	}
	return nil
}

// Read visits a part's records in the order in which they were added.
func (s *Spill) Read(ctx context.Context, part int, visit func(Record)) error {
	decode := func(block []byte) {
		for r := range slices.Chunk(block, RecordBytes) {
			visit(Record{r[0], Hash(r[1:]), binary.LittleEndian.Uint64(r[RecordBytes-8:])})
		}
	}
	for _, at := range s.parts[part].blocks {
		s.block = slices.Grow(s.block[:0], blockBytes)[:blockBytes]
		if _, err := s.file.ReadAt(s.block, at); err != nil {
			return fmt.Errorf("read the comparison from the local disk: %w", err)
		}
		decode(s.block)
	}
	decode(s.parts[part].tail)
	return ctx.Err()
}

// Close frees the disk.
func (s *Spill) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
