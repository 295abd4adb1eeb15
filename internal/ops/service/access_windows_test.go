package service

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/lakefeed/lakefeed/internal/private"
)

func TestWhoMayReadAPrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lakefeed.yaml")
	if err := private.WriteFile(path, nil); err != nil {
		t.Fatal(err)
	}
	d := Definition{User: `NT AUTHORITY\NETWORK SERVICE`, Reads: []string{path}, Replaces: []string{path + ".missing"}}
	if err := d.grant(); err != nil {
		t.Fatal(err)
	}
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		t.Fatal(err)
	}
	for entry, want := range map[string]bool{";FA;;;SY)": true, ";FA;;;BA)": true, ";FR;;;NS)": true, ";BU)": false, ";AU)": false, ";WD)": false} {
		if strings.Contains(descriptor.String(), entry) != want {
			t.Errorf("%s in %s: want %t", entry, descriptor, want)
		}
	}
}
