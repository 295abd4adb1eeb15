package keyindex

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// A cache file is: a header; the runs, bounds, filter and bucket starts; a
// CRC-32C of the index's name and all that; and the buckets, which have their
// own checksums. It is not synced, since damage only means building it again.
// The format must change whenever the folding or the hashing of keys does.
const diskFormat = 1

type header struct {
	Format, Rows, Runs, Low, High, Filter, Starts uint32
}

func (x *Index) header() header {
	return header{diskFormat, x.rows, uint32(len(x.runs)), uint32(len(x.low)), uint32(len(x.high)), uint32(len(x.filter)), uint32(len(x.starts))}
}

// bucketsAt is where the buckets start in the file.
func (h header) bucketsAt() int64 {
	return int64(binary.Size(h)) + 12*int64(h.Runs) + int64(h.Low) + int64(h.High) + 8*int64(h.Filter) + 4*int64(h.Starts) + sumBytes
}

func headSum(path string, head []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(filepath.Base(path)), castagnoli), castagnoli, head)
}

func (x *Index) save(path string) error {
	head, err := binary.Append(make([]byte, 0, x.header().bucketsAt()), le, x.header())
	if err != nil {
		return err
	}
	for _, r := range x.runs {
		head = le.AppendUint32(le.AppendUint64(head, uint64(r.first)), r.row)
	}
	head = append(append(head, x.low...), x.high...)
	for _, word := range x.filter {
		head = le.AppendUint64(head, word)
	}
	for _, start := range x.starts {
		head = le.AppendUint32(head, start)
	}
	return writeFile(path, le.AppendUint32(head, headSum(path, head)), x.buckets)
}

func writeFile(path string, head, buckets []byte) error {
	return replaceFile(path, func(f io.Writer) (err error) {
		if _, err = f.Write(head); err == nil {
			_, err = f.Write(buckets)
		}
		return err
	})
}

// replaceFile makes a file that only this user can read, since keys are row values.
func replaceFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), path) //nolint:forbidigo // a cache with checksums, built again if lost
	}
	if err != nil {
		_ = os.Remove(f.Name()) // Prune gets it otherwise
	}
	return err
}

// loadHead reads an index without its buckets.
func loadHead(path string) (*Index, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var h header
	if binary.Read(f, le, &h) != nil || h.Format != diskFormat || h.bucketsAt() > info.Size() {
		return nil, errDamaged
	}
	data := make([]byte, h.bucketsAt())
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, info.Size()), data); err != nil {
		return nil, err
	}
	head := data[:len(data)-sumBytes]
	if headSum(path, head) != le.Uint32(data[len(head):]) {
		return nil, errDamaged
	}
	return decodeHead(h, head[binary.Size(h):]), nil
}

func decodeHead(h header, data []byte) *Index {
	take := func(n uint32) (taken []byte) {
		taken, data = data[:n], data[n:]
		return taken
	}
	x := &Index{rows: h.Rows, runs: make([]run, h.Runs), filter: make([]uint64, h.Filter), starts: make([]uint32, h.Starts)}
	for i := range x.runs {
		x.runs[i] = run{int64(le.Uint64(take(8))), le.Uint32(take(4))}
	}
	x.low, x.high = slices.Clone(take(h.Low)), slices.Clone(take(h.High))
	for i := range x.filter {
		x.filter[i] = le.Uint64(take(8))
	}
	for i := range x.starts {
		x.starts[i] = le.Uint32(take(4))
	}
	return x
}

// findOnDisk opens the file only if a bucket is needed, and never keeps it open:
// thousands of tables would run out of handles, and Windows could not delete it.
func (x *Index) findOnDisk(path string, k *Keys) ([]uint32, error) {
	var f *os.File
	base := x.header().bucketsAt()
	rows, err := x.find(nil, k, func(dst []byte, at uint32) (err error) {
		if f == nil {
			if f, err = os.Open(path); err != nil {
				return err
			}
		}
		_, err = f.ReadAt(dst, base+int64(at))
		return err
	})
	if f != nil {
		_ = f.Close() // it was only read
	}
	return rows, err
}
