package durable

import (
	"io"
	"io/fs"
	"os"
)

// FS is a file system. Its methods and their errors are those of package os.
//
// Only what was synced is sure to outlast a power cut: File.Sync keeps a file's
// bytes, and SyncFolder keeps the names in a folder.
type FS interface {
	// CreateNew makes a file to write, unless the name is taken.
	CreateNew(path string) (File, error)
	// Open opens a file or a folder to read.
	Open(path string) (File, error)
	ReadFile(path string) ([]byte, error)
	Stat(path string) (fs.FileInfo, error)
	Lstat(path string) (fs.FileInfo, error)
	Mkdir(path string) error
	Rename(from, to string) error
	// RenameNew is Rename, unless the name is taken. The old name may stay too.
	RenameNew(from, to string) error
	Remove(path string) error
	SyncFolder(path string) error
}

// File is an open file or folder.
type File interface {
	io.WriteCloser
	io.ReaderAt
	Readdirnames(n int) ([]string, error)
	Sync() error
}

// OS is the operating system's FS. It leaves permissions to the umask, since other programs read the lake.
type OS struct{}

func (OS) CreateNew(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}
func (OS) Open(path string) (File, error)         { return os.Open(path) }
func (OS) ReadFile(path string) ([]byte, error)   { return os.ReadFile(path) }
func (OS) Stat(path string) (fs.FileInfo, error)  { return os.Stat(path) }
func (OS) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }
func (OS) Mkdir(path string) error                { return os.Mkdir(path, 0o777) }
func (OS) Rename(from, to string) error           { return rename(from, to) }
func (OS) RenameNew(from, to string) error        { return renameNew(from, to) }
func (OS) Remove(path string) error               { return os.Remove(path) }
func (OS) SyncFolder(path string) error           { return SyncFolder(path) }
