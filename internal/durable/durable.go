// Package durable changes the names in a folder so that a power cut cannot undo
// it. Syncing a file keeps its bytes, but its name belongs to the folder.
package durable

import (
	"path/filepath"
)

// Rename is os.Rename, followed by a sync of the folder that has the new name.
// After an error either name may hold.
func Rename(from, to string) error {
	if err := rename(from, to); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(to))
}
