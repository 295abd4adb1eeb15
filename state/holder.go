package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/lakefeed/lakefeed/internal/lockfile"
)

// HeldError means that another process has the file open. What is not known of
// that process is zero.
type HeldError struct {
	Path    string    `json:"-"`
	PID     int       `json:"pid"`
	Host    string    `json:"host"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
}

func (e *HeldError) Error() string {
	who := "another process"
	if e.Command != "" {
		who = "`lakefeed " + strings.TrimPrefix(e.Command, "lakefeed ") + "`"
	}
	if e.PID != 0 {
		who += fmt.Sprintf(", pid %d", e.PID)
	}
	if e.Host != "" {
		who += " on " + e.Host
	}
	if !e.Since.IsZero() {
		who += ", since " + e.Since.Format(time.RFC3339)
	}
	return fmt.Sprintf("%s is in use by %s; stop it, or set state_db_path to another file", e.Path, who)
}

// hold takes a lock of our own beside the file. DuckDB's says little about its
// holder, and has gaps while the file is checked, backed up or set aside.
func hold(path, command string) (*lockfile.Lock, error) {
	host, _ := os.Hostname()
	note, err := json.Marshal(HeldError{PID: os.Getpid(), Host: host, Command: command, Since: time.Now().Truncate(time.Second)})
	if err != nil {
		return nil, err
	}
	lock, err := lockfile.Take(path+".lock", note)
	return lock, explainLock(path, err)
}

// WhileUnheld runs brief work, during which no lakefeed has the file. One that
// comes meanwhile waits. If one has it already, the error is a HeldError.
func WhileUnheld(path string, work func() error) error {
	path, err := resolve(path)
	if err != nil {
		return fmt.Errorf("use state_db_path: %w", err)
	}
	lock, err := lockfile.Share(path + ".lock")
	if errors.Is(err, fs.ErrNotExist) { // made here, it could belong to a user whom the agent isn't
		return work()
	} else if err != nil {
		return explainLock(path, err)
	}
	return errors.Join(work(), lock.Release())
}

func explainLock(path string, err error) error {
	if errors.Is(err, lockfile.ErrHeld) {
		held := &HeldError{Path: path}
		if note, err := os.ReadFile(path + ".lock"); err == nil {
			_ = json.Unmarshal(note, held) // the holder may not have written it yet
		}
		return held
	} else if err != nil {
		return fmt.Errorf("use state_db_path: %w", err)
	}
	return nil
}

var (
	lockRefusal = regexp.MustCompile(`Could not set lock|already open in|used by another process`)
	lockHolder  = regexp.MustCompile(`\(PID (\d+)\)`)
)

// sharingViolation is Windows's refusal to open such a file. Its text depends on the system's language.
const sharingViolation = syscall.Errno(32)

// heldElsewhere recognizes the lock of another program, such as the DuckDB shell.
func heldElsewhere(path string, err error) *HeldError {
	refused := runtime.GOOS == "windows" && errors.Is(err, sharingViolation)
	if err == nil || !refused && !lockRefusal.MatchString(err.Error()) {
		return nil
	}
	held := &HeldError{Path: path}
	if match := lockHolder.FindStringSubmatch(err.Error()); match != nil {
		held.PID, _ = strconv.Atoi(match[1])
	}
	return held
}
