package testrig

import (
	"context"
	"os/exec"
	"slices"
	"testing"
)

// Engine is a program that answers each line, a JSON string of SQL, as python.py answers a read.
type Engine struct{ worker }

// StartEngine runs the program from the first query until the test ends.
func StartEngine(t testing.TB, program string, args ...string) *Engine {
	dir := t.TempDir()
	e := &Engine{worker{command: func() (*exec.Cmd, error) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		return cmd, nil
	}}}
	t.Cleanup(func() {
		if e.cmd != nil {
			_ = e.cmd.Wait()
		}
	})
	return e
}

// Query runs a statement.
func (e *Engine) Query(ctx context.Context, sql string) (*Table, error) {
	result, err := ask[columnar](ctx, &e.worker, sql)
	if err != nil {
		return nil, err
	}
	table, err := result.table()
	if err == nil {
		slices.SortFunc(table.Rows, slices.Compare)
	}
	return table, err
}
