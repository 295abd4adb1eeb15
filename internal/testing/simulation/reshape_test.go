package simulation

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/report"
)

// TestReshapes has worlds in which nothing gives cause for a reload, so the judge allows none after the first.
func TestReshapes(t *testing.T) {
	menu := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return !slices.Contains([]string{
			"add a column", "drop a column", "rename a column", "widen a column", "swap two columns", "column excluded or hashed", "new profile",
			"kill", "power cut", "queue loses a message", "source fails", "capture job stops", "maintain",
		}, f.name)
	})
	var told string
	for n := range uint64(max(8, *faultsFlag/1000)) {
		seed := *seedFlag + n
		s := tellAs(t, seed, func(s *story) {
			s.setUp()
			s.Settings.SyncMode, s.Settings.OnDrift, s.Shared.CacheDir = config.SyncAuto, config.DriftMigrate, s.t.TempDir()
			s.Settings.WriteStrategy = []config.WriteStrategy{config.WriteMerge, config.WriteAppend, config.WriteSCD2, config.WriteMerge}[seed/2%4]
			s.Settings.DeleteMode = map[bool]config.DeleteMode{false: config.DeletePhysical, true: config.DeleteSoft}[seed/2%4 == 3]
			for range 3 {
				s.Source.AddColumn(true)
			}
			s.endure(menu)
		})
		if t.Failed() {
			t.Fatalf("run it again with: go test ./internal/testing/simulation -run TestReshapes -faults 0 -seed %d", seed)
		}
		for _, a := range s.agents() {
			for _, notice := range a.Notices() {
				if notice.Kind == report.ReshapingNotice {
					told += notice.Message
				}
			}
		}
	}
	for _, want := range []string{"renamed", "changed from", "becomes NULL", "only the key", "is hashed", "is removed", "delta_profile"} {
		if !strings.Contains(told, want) {
			t.Errorf("no reshape was announced with %q", want)
		}
	}
}
