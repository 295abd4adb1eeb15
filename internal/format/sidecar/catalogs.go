package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/lakefeed/lakefeed/internal/storage"
)

const catalogsName, catalogsFormat = "_lakefeed/catalogs.json", 1

// catalogsNote has a digest of each entry that a catalog is known to have of a table. It only saves requests.
type catalogsNote struct {
	Format  int      `json:"format"`
	Entries []string `json:"entries"`
}

// CatalogEntries returns none if there is no usable note.
func CatalogEntries(ctx context.Context, folder storage.Store) ([]string, error) {
	data, err := folder.Get(ctx, catalogsName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", catalogsName, err)
	}
	var note catalogsNote
	if usable := json.Unmarshal(data, &note) == nil && note.Format == catalogsFormat; !usable {
		return nil, nil
	}
	return note.Entries, nil
}

// NoteCatalogEntries replaces the note.
func NoteCatalogEntries(ctx context.Context, folder storage.Store, digests []string) error {
	data, _ := json.Marshal(catalogsNote{catalogsFormat, digests}) // plain values can't fail
	if err := folder.Put(ctx, catalogsName, data); err != nil {
		return fmt.Errorf("write %s: %w", catalogsName, err)
	}
	return nil
}
