package memfs

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lakefeed/lakefeed/internal/durable"
)

// Op is a kind of call.
type Op string

// The calls that a Hook sees.
const (
	Create     Op = "create"
	Open       Op = "open"
	Read       Op = "read"
	Write      Op = "write"
	Sync       Op = "sync"
	Close      Op = "close"
	Stat       Op = "stat"
	List       Op = "list"
	Mkdir      Op = "mkdir"
	Link       Op = "link"
	Rename     Op = "rename"
	Remove     Op = "remove"
	SyncFolder Op = "sync folder"
)

// Call is a call about to be made. The Path of a Link or a Rename is the new name.
type Call struct {
	Op   Op
	Path string
	// Bytes is the size of a Write.
	Bytes int
}

// Hook runs before each call, in the caller's goroutine and with no lock held. It may
// sleep, crash the view or cut the power. Its error, such as syscall.EIO or ENOSPC, fails
// the call, which then has no effect, except that a Write stores half of its bytes, and
// that after a failed Sync no later one makes the file safe.
type Hook func(Call) error

var (
	// ErrSkip, from a Hook, makes a Sync or a SyncFolder succeed without doing anything.
	ErrSkip = errors.New("skip this sync")
	// ErrEnded fails all calls to a view and its files after a Crash or a PowerCut.
	ErrEnded = errors.New("the process has crashed or lost power")
)

// View is the disk as one process sees it. All views see the same files.
type View struct {
	disk    *Disk
	hook    Hook
	cuts    int
	crashed bool
}

var _ durable.FS = (*View)(nil)

// View starts a view. The hook may be nil.
func (d *Disk) View(hook Hook) *View {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &View{disk: d, hook: hook, cuts: d.cuts}
}

// Crash ends the view as a kill does. Nothing is lost, and what was not synced is still not safe.
func (v *View) Crash() {
	v.disk.mu.Lock()
	defer v.disk.mu.Unlock()
	v.crashed = true
}

// Ended reports whether the view has crashed or lost power.
func (v *View) Ended() bool {
	v.disk.mu.Lock()
	defer v.disk.mu.Unlock()
	return v.ended()
}

func (v *View) ended() bool { return v.crashed || v.cuts != v.disk.cuts }

// call asks the hook, and then runs act under the lock, or failed if the hook said so.
func (v *View) call(c Call, act func() error, failed func()) error {
	var err error
	if v.hook != nil && !v.Ended() {
		err = v.hook(c)
	}
	v.disk.mu.Lock()
	defer v.disk.mu.Unlock()
	switch {
	case v.ended():
		err = ErrEnded
	case err == nil:
		err = act()
	case errors.Is(err, ErrSkip) && (c.Op == Sync || c.Op == SyncFolder):
		err = nil
	case failed != nil:
		failed()
	}
	if err != nil {
		return &fs.PathError{Op: string(c.Op), Path: c.Path, Err: err}
	}
	return nil
}

func slashed(name string) string { return filepath.ToSlash(name[len(filepath.VolumeName(name)):]) }

func (d *Disk) find(name string) (*node, error) {
	n := d.root
	for part := range strings.SplitSeq(slashed(name), "/") {
		if part == "" {
			continue
		}
		if n.names == nil {
			return nil, syscall.ENOTDIR
		}
		if n = n.names[part]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

// onNode is a call to something that exists.
func (v *View) onNode(op Op, name string, act func(*node) error) error {
	return v.call(Call{Op: op, Path: name}, func() error {
		n, err := v.disk.find(name)
		if err != nil {
			return err
		}
		return act(n)
	}, nil)
}

// onName is a call that changes a name in its folder.
func (v *View) onName(op Op, name string, act func(folder *node, base string) error) error {
	return v.call(Call{Op: op, Path: name}, func() error {
		dir, base := path.Split(slashed(name))
		folder, err := v.disk.find(dir)
		switch {
		case err != nil:
			return err
		case folder.names == nil:
			return syscall.ENOTDIR
		case base == "":
			return syscall.EEXIST
		}
		return act(folder, base)
	}, nil)
}

func (d *Disk) add(folder *node, base string, n *node) error {
	if folder.names[base] != nil {
		return syscall.EEXIST
	}
	d.edit(folder, edit{add: base, node: n})
	return nil
}

func (v *View) CreateNew(name string) (durable.File, error) {
	f := &file{view: v, path: name, writable: true}
	return f, v.onName(Create, name, func(folder *node, base string) error {
		f.node = v.disk.newFile()
		return v.disk.add(folder, base, f.node)
	})
}

func (v *View) Mkdir(name string) error {
	return v.onName(Mkdir, name, func(folder *node, base string) error { return v.disk.add(folder, base, v.disk.newFolder()) })
}

// RenameNew makes a hard link, as on Unix.
func (v *View) RenameNew(from, to string) error {
	return v.onName(Link, to, func(folder *node, base string) error {
		n, err := v.disk.find(from)
		if err != nil {
			return err
		}
		if n.names != nil {
			return syscall.EPERM
		}
		return v.disk.add(folder, base, n)
	})
}

func (v *View) Rename(from, to string) error {
	return v.onName(Rename, to, func(folder *node, base string) error {
		n, err := v.disk.find(from)
		switch old := folder.names[base]; {
		case err != nil:
			return err
		case filepath.Dir(from) != filepath.Dir(to):
			return syscall.EXDEV
		case old != nil && old.names != nil:
			return syscall.EISDIR
		}
		v.disk.edit(folder, edit{remove: filepath.Base(from), add: base, node: n})
		return nil
	})
}

func (v *View) Remove(name string) error {
	return v.onName(Remove, name, func(folder *node, base string) error {
		switch n := folder.names[base]; {
		case n == nil:
			return syscall.ENOENT
		case len(n.names) > 0:
			return syscall.ENOTEMPTY
		}
		v.disk.edit(folder, edit{remove: base})
		return nil
	})
}

func (v *View) SyncFolder(name string) error {
	return v.onNode(SyncFolder, name, func(n *node) error { v.disk.sync(n); return nil })
}

// Open lists a folder as it is now, in order of creation.
func (v *View) Open(name string) (durable.File, error) {
	f := &file{view: v, path: name}
	return f, v.onNode(Open, name, func(n *node) error {
		f.node = n
		f.unlisted = slices.SortedFunc(maps.Keys(n.names), func(a, b string) int {
			return cmp.Or(cmp.Compare(n.names[a].id, n.names[b].id), cmp.Compare(a, b))
		})
		return nil
	})
}

func (v *View) ReadFile(name string) (data []byte, err error) {
	err = v.onNode(Read, name, func(n *node) error {
		if n.names != nil {
			return syscall.EISDIR
		}
		data = bytes.Clone(n.data)
		return nil
	})
	return data, err
}

func (v *View) Stat(name string) (found fs.FileInfo, err error) {
	err = v.onNode(Stat, name, func(n *node) error {
		found = info{filepath.Base(name), int64(len(n.data)), n.modified, n.names != nil}
		return nil
	})
	return found, err
}

func (v *View) Lstat(name string) (fs.FileInfo, error) { return v.Stat(name) }
