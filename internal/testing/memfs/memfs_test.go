package memfs

import (
	crypto "crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lakefeed/lakefeed/internal/durable"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, v *View, name, content string) durable.File {
	t.Helper()
	f, err := v.CreateNew(name)
	must(t, err)
	_, err = f.Write([]byte(content))
	must(t, err)
	return f
}

func list(t *testing.T, v *View) []string {
	t.Helper()
	root, err := v.Open("/")
	must(t, err)
	names, err := root.Readdirnames(0)
	must(t, err)
	return names
}

func TestWhatAPowerCutCanLeave(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*View)
		want []string
	}{
		"nothing": {func(*View) {}, []string{"a=1"}},
		"create":  {func(v *View) { must(t, write(t, v, "/b", "2").Sync()) }, []string{"a=1", "a=1 b=2"}},
		"write":   {func(v *View) { write(t, v, "/b", "2"); must(t, v.SyncFolder("/")) }, []string{"a=1 b=", "a=1 b=\x00", "a=1 b=2"}},
		"rename":  {func(v *View) { must(t, v.Rename("/a", "/b")) }, []string{"a=1", "b=1"}},
		"link and remove": {func(v *View) { must(t, v.RenameNew("/a", "/b"), v.Remove("/a")) },
			[]string{"", "a=1", "a=1 b=1", "b=1"}},
		"new folder": {func(v *View) { must(t, v.Mkdir("/d"), v.SyncFolder("/d")) }, []string{"a=1", "a=1 d="}},
		"crash":      {func(v *View) { must(t, v.Remove("/a")); v.Crash() }, []string{"", "a=1"}},
		"failed sync": {func(v *View) {
			f := write(t, v, "/b", "2")
			v.hook = func(Call) error { return syscall.EIO }
			if err := f.Sync(); !errors.Is(err, syscall.EIO) {
				t.Errorf("the sync says %v", err)
			}
			v.hook = nil
			must(t, f.Sync(), v.SyncFolder("/"))
		}, []string{"a=1 b=", "a=1 b=\x00", "a=1 b=2"}},
	} {
		seen := map[string]bool{}
		for seed := range uint64(200) {
			d := New()
			v := d.View(nil)
			must(t, write(t, v, "/a", "1").Sync(), v.SyncFolder("/"))
			c.act(v)
			d.PowerCut(rand.New(rand.NewPCG(seed, 0)))
			v = d.View(nil)
			var left []string
			for _, name := range list(t, v) {
				data, _ := v.ReadFile("/" + name)
				left = append(left, name+"="+string(data))
			}
			seen[strings.Join(left, " ")] = true
		}
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, c.want) {
			t.Errorf("%s leaves %q, want %q", name, got, c.want)
		}
	}
}

func TestACrashEndsOneViewAndAPowerCutAll(t *testing.T) {
	d := New()
	first, second := d.View(nil), d.View(nil)
	f := write(t, first, "/a", "1")
	first.Crash()
	if data, err := second.ReadFile("/a"); string(data) != "1" {
		t.Errorf("after a crash the file holds %q: %v", data, err)
	}
	g := write(t, second, "/b", "2")
	errs := []error{f.Sync(), first.Remove("/a")}
	d.PowerCut(rand.New(rand.NewPCG(0, 0)))
	for _, err := range append(errs, g.Sync(), second.Mkdir("/d")) {
		if !errors.Is(err, ErrEnded) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFullDiskTakesPartOfAWrite(t *testing.T) {
	v := New().View(func(c Call) error {
		if c.Bytes > 2 {
			return syscall.ENOSPC
		}
		return nil
	})
	n, err := write(t, v, "/a", "12").Write([]byte("3456"))
	if data, _ := v.ReadFile("/a"); n != 2 || !errors.Is(err, syscall.ENOSPC) || string(data) != "1234" {
		t.Errorf("wrote %d bytes, leaving %q: %v", n, data, err)
	}
}

func TestASeedDecidesWhateverTheNames(t *testing.T) {
	run := func(seed uint64) (left []string) {
		d := New()
		for i := range 50 {
			write(t, d.View(nil), "/"+crypto.Text(), strings.Repeat(fmt.Sprint(i), 700))
		}
		d.PowerCut(rand.New(rand.NewPCG(seed, 0)))
		for _, name := range list(t, d.View(nil)) {
			data, err := d.View(nil).ReadFile("/" + name)
			must(t, err)
			left = append(left, string(data))
		}
		return left
	}
	for seed := range uint64(20) {
		if !slices.Equal(run(seed), run(seed)) {
			t.Errorf("seed %d left two different disks", seed)
		}
	}
}
