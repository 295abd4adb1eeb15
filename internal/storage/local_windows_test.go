package storage

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestAnOpenFileIsInUse(t *testing.T) {
	s := NewLocal(t.TempDir())
	putNames(t, s, "a", "b")
	reader, err := os.Open(s.URI("a"))
	must(t, err)
	wantIs(t, s.Create(t.Context(), "a", nil), fs.ErrExist)
	var swept Swept
	must(t, swept.Delete(t.Context(), s, []Object{{Name: "a"}, {Name: "b"}}, nil))
	must(t, reader.Close())
	if swept.Files != 1 || len(swept.InUse) != 1 {
		t.Errorf("got %+v", swept)
	}
	wantListed(t, s, "", "a")
}

func TestLongPath(t *testing.T) {
	s, name := NewLocal(t.TempDir()), strings.Repeat("a folder of some length/", 15)+"a"
	must(t, s.Create(t.Context(), name, []byte("1")))
	wantIs(t, s.Create(t.Context(), name, []byte("2")), fs.ErrExist)
	wantContent(t, s, name, []byte("1"))
}
