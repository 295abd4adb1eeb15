package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/keyed"
)

// Rows are written as text: their cells in the form of Vector.AppendText, with separator between them.
const (
	separator = "|"
	null      = "NULL"
	latest    = -1
)

// version is some columns of one version of a target table.
type version struct {
	change.Head
	rows []string
}

func readVersion(ctx context.Context, folder string, number int64, columns []string) (v version, err error) {
	store, shared := storage.NewLocal(folder), keyed.NewShared(keyed.SharedOptions{})
	var t *keyed.Table
	if number == latest {
		t, err = keyed.Open(ctx, store, shared, keyed.Options{})
	} else {
		t, err = keyed.OpenVersion(ctx, store, shared, keyed.Options{}, number)
	}
	if err != nil {
		return v, err
	}
	defer t.Close()
	if v.Head = t.Head(); v.Version < 0 {
		return v, errors.New("the lake has no such table")
	}
	places, spelled := make([]int, len(columns)), v.Schema.WithWallClock(change.Timestamp).Columns // all times in one form
	for i, name := range columns {
		if places[i] = slices.IndexFunc(v.Schema.Columns, func(c change.Column) bool { return c.Name == name }); places[i] < 0 {
			return v, fmt.Errorf("the lake has no column %s", name)
		}
	}
	err = t.Scan(ctx, func(b *change.Batch) error {
		for row := range b.Len() {
			cells := make([]string, len(places))
			for i, at := range places {
				if cells[i] = null; !b.Columns[at].Nulls[row] {
					cells[i] = string(b.Columns[at].AppendText(nil, spelled[at].Type, row))
				}
			}
			v.rows = append(v.rows, strings.Join(cells, separator))
		}
		return nil
	})
	return v, err
}

// compare matches rows by their first cell. Its error has counts and the names of columns, and no value.
func compare(columns, want, got []string) error {
	waiting := map[string][]string{}
	for _, row := range want {
		cells := strings.Split(row, separator)
		waiting[cells[0]] = cells
	}
	var extra, different int
	var wrong []string
	for _, row := range got {
		cells := strings.SplitN(row, separator, len(columns))
		wanted, found := waiting[cells[0]]
		if delete(waiting, cells[0]); !found {
			extra++
		} else if !slices.Equal(cells, wanted) {
			different++
			for i, name := range columns {
				if cells[i] != wanted[i] && !slices.Contains(wrong, name) {
					wrong = append(wrong, name)
				}
			}
		}
	}
	if len(waiting)+extra+different == 0 {
		return nil
	}
	found := fmt.Sprintf("%d missing, %d extra and %d different rows", len(waiting), extra, different)
	if slices.Sort(wrong); different > 0 {
		found += ", in " + strings.Join(wrong, ", ")
	}
	return errors.New(found)
}
