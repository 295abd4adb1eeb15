package simulation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/config"
)

// scheduled sets up a table that is loaded so often that faults strike its loads.
func (s *story) scheduled(interval time.Duration) {
	s.setUp()
	s.Settings.SyncMode, s.Settings.FullRefreshInterval = config.SyncFull, interval
	if !s.oneIn(3) {
		s.Shared.CacheDir, s.Shared.Scratch = s.t.TempDir(), s.t.TempDir()
	}
}

func TestScheduledLoadsEndureFaults(t *testing.T) {
	menu := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return !slices.ContainsFunc([]string{"kill", "power cut", "disk", "failed sync", "store", "source fails", "maintain", "resync", "add a column", "data file"},
			func(kind string) bool { return strings.HasPrefix(f.name, kind) })
	})
	for seed := range uint64(max(*faultsFlag/700, 1)) {
		tellAs(t, *seedFlag+seed, func(s *story) {
			s.scheduled(2 * time.Second)
			s.endure(menu)
		})
	}
}

func TestATableThatIsAlwaysLoadingGetsItsUpkeep(t *testing.T) {
	tellAs(t, 1, func(s *story) {
		s.scheduled(time.Nanosecond)
		s.Judge.Allow(Allowed{Reload: true})
		s.owner.Start()
		for s.Judge.Head().Version < 110 && !s.t.Failed() {
			s.work(50 * time.Millisecond)
		}
		if _, err := s.Folder().Stat(s.t.Context(), "_delta_log/_last_checkpoint"); err != nil {
			s.t.Error(err)
		}
	})
}
