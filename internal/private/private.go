// Package private writes files that only the current user and the machine's administrators can read.
package private

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/lakefeed/lakefeed/internal/durable"
)

// WriteFile replaces the file at path, whose folder must exist, with data.
//
// Writing in place would keep an existing file's permissions, and narrowing them
// afterwards would leave a moment in which anyone could open it. So the data goes
// into a new file that is private from its creation, which then takes the name.
func WriteFile(path string, data []byte) error {
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	file, err := create(temporary)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = durable.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
