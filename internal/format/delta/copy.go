package delta

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
)

// EncodeCopy returns the first entry of another table, which has this version's definition,
// txn actions and files under an id of its own. c describes the commit, and has no actions.
func (s *Snapshot) EncodeCopy(c Commit) (*Entry, error) {
	protocol, metadata := s.protocol, s.metadata
	metadata.ID, metadata.CreatedTime = uuid.NewString(), time.Now().UnixMilli()
	c.Protocol, c.Metadata, c.Domains = &protocol, &metadata, slices.Collect(maps.Values(s.domains))
	c.Txns = slices.DeleteFunc(s.sortedTxns(), func(t Txn) bool { return t.AppID == ownTxn })
	for add := range s.Files() {
		add.DataChange = true
		c.Adds = append(c.Adds, add)
	}
	return newSnapshot(nil).Encode(c)
}
