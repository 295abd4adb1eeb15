package changefiles

import (
	"context"

	"github.com/lakefeed/lakefeed/internal/change"
)

// Rewrite refuses, since the files hold changes.
func (f *Feed) Rewrite(context.Context, change.Shape) (*change.Rewritten, error) {
	return nil, errOnlyChanges
}
