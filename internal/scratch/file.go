// Package scratch keeps on the local disk what is too large for memory, for as long as one piece of work takes.
package scratch

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

const writeBytes = 256 << 10

// copies are where bytes are encrypted.
var copies = sync.Pool{New: func() any { return new([writeBytes]byte) }}

// File is written from start to end, and read anywhere. It may hold rows, so it
// has no name, and is encrypted with a key that is never stored.
type File struct {
	file *os.File
	key  cipher.Block
	size int64
}

// Create makes a File in a folder.
func Create(dir string) (*File, error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	key, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	file, err := Nameless(dir)
	if err != nil {
		return nil, err
	}
	return &File{file: file, key: key}, nil
}

// Nameless makes a plain file that goes when it is closed, as by a kill.
func Nameless(dir string) (*os.File, error) {
	const flags, windowsDeleteOnClose = os.O_RDWR | os.O_CREATE | os.O_EXCL, 0x04000000
	path := filepath.Join(dir, ".lakefeed-scratch-"+rand.Text())
	if runtime.GOOS == "windows" {
		return os.OpenFile(path, flags|windowsDeleteOnClose, 0o600)
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// crypt encrypts or decrypts the bytes that lie at an offset.
func (f *File) crypt(p []byte, at int64) {
	var counter, before [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(at/aes.BlockSize))
	stream := cipher.NewCTR(f.key, counter[:])
	stream.XORKeyStream(before[:], before[:at%aes.BlockSize])
	stream.XORKeyStream(p, p)
}

// Size counts the bytes written.
func (f *File) Size() int64 { return f.size }

func (f *File) Write(p []byte) (written int, err error) {
	sealed := copies.Get().(*[writeBytes]byte)
	defer copies.Put(sealed)
	for part := range slices.Chunk(p, writeBytes) {
		part = append(sealed[:0], part...)
		f.crypt(part, f.size)
		n, err := f.file.WriteAt(part, f.size)
		if f.size, written = f.size+int64(n), written+n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// ReadAt may be called from several goroutines.
func (f *File) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.file.ReadAt(p, at)
	f.crypt(p[:n], at)
	return n, err
}

// Close frees the disk. It may be called twice.
func (f *File) Close() { _ = f.file.Close() } // its bytes are void
