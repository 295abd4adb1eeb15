package capture

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/lakefeed/lakefeed/internal/scratch"
)

// A ring takes at most maxRing bytes, and a ringShare-th of the free disk.
const maxRing, ringShare = 2 << 30, 32

var errRingFull = errors.New("the spool file beside the state file has reached its limit")

// ring is a queue of bytes in a file of bounded size. They may be rows with
// columns yet to be hashed, so they are encrypted with a key that is never stored.
type ring struct {
	file                 *os.File
	size, taken, written int64
	encrypt, decrypt     cipher.Stream
	// unwritten follows the file's bytes once a write has failed, as on a full disk.
	unwritten []byte
	failure   error
}

func newRing(dir string) (*ring, error) {
	usage, err := disk.Usage(dir)
	if err != nil {
		return nil, fmt.Errorf("measure %s: %w", dir, err)
	}
	key, iv := make([]byte, 32), make([]byte, aes.BlockSize)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	file, err := scratch.Nameless(dir)
	if err != nil {
		return nil, err
	}
	return &ring{file: file, size: int64(min(usage.Free/ringShare, maxRing)), encrypt: cipher.NewCTR(block, iv), decrypt: cipher.NewCTR(block, iv)}, nil
}

func (r *ring) len() int64 {
	if r == nil {
		return 0
	}
	return r.written - r.taken + int64(len(r.unwritten))
}

// room is how much the next write may bring, which is no more than reaches to the file's end.
func (r *ring) room() (int64, error) {
	if r.failure != nil || r.len() == r.size {
		return 0, cmp.Or(r.failure, errRingFull)
	}
	return min(r.size-r.len(), r.size-r.written%r.size), nil
}

// write overwrites p.
func (r *ring) write(p []byte) {
	r.encrypt.XORKeyStream(p, p)
	if _, r.failure = r.file.WriteAt(p, r.written%r.size); r.failure != nil {
		r.unwritten = append(r.unwritten, p...)
		return
	}
	r.written += int64(len(p))
}

func (r *ring) read(p []byte) (n int, err error) {
	if r.taken == r.written {
		n = copy(p, r.unwritten)
		r.unwritten = r.unwritten[n:]
	} else {
		at := r.taken % r.size
		n, err = r.file.ReadAt(p[:min(int64(len(p)), r.written-r.taken, r.size-at)], at)
		r.taken += int64(n)
	}
	r.decrypt.XORKeyStream(p[:n], p[:n])
	return n, err
}

func (r *ring) close() { _ = r.file.Close() } // its bytes are void
