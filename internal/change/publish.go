package change

import "time"

// PublishError means that something which follows a table's log, such as a catalog,
// is behind. The commits stand, but some readers lack them.
type PublishError struct {
	// Cause is the same for all tables that are behind in one way.
	Cause string
	Since time.Time
	Err   error
}

func (e *PublishError) Error() string { return e.Err.Error() }
func (e *PublishError) Unwrap() error { return e.Err }
