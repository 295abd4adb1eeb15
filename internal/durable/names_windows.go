package durable

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// SyncFolder does nothing: Windows has no documented way to flush a folder. Instead each
// rename is written through, and NTFS's journal then has the changes before it too.
func SyncFolder(string) error { return nil }

func rename(from, to string) error { return move(from, to, windows.MOVEFILE_REPLACE_EXISTING) }

// renameNew needs no hard links, which older ReFS volumes and many shares lack.
func renameNew(from, to string) error { return move(from, to, 0) }

func move(from, to string, flags uint32) error {
	source, err := longPath(from)
	if err != nil {
		return err
	}
	target, err := longPath(to)
	if err != nil {
		return err
	}
	if err := windows.MoveFileEx(source, target, flags|windows.MOVEFILE_WRITE_THROUGH); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// longPath spells a path so that it may exceed 260 characters on Windows Server 2016 too, as package os does.
func longPath(path string) (*uint16, error) {
	path, err := filepath.Abs(path)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`):
	case strings.HasPrefix(path, `\\`):
		path = `\\?\UNC` + path[1:]
	default:
		path = `\\?\` + path
	}
	return windows.UTF16PtrFromString(path)
}
