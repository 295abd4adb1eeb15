package testrig

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

//go:embed python.py
var pythonScript string

var python = &worker{command: func() (*exec.Cmd, error) {
	path, err := FindTool("python")
	return exec.Command(path, "-I", "-c", pythonScript), err
}}

type pythonRequest struct {
	query
	Reader  Reader            `json:"reader"`
	URI     string            `json:"uri"`
	Options map[string]string `json:"options"`
	Code    string            `json:"code"`
	Args    []string          `json:"args"`
}

func (l Location) pythonRequest() pythonRequest {
	if a := l.azure; a != nil {
		// Under az://, delta-rs 1.5.0 drops the first folder of the path.
		return pythonRequest{URI: "abfs://" + a.Container + "/" + l.path, Options: map[string]string{
			"account_name": a.Account, "account_key": a.Key, "azure_storage_endpoint": a.Endpoint, "allow_http": "true",
		}}
	}
	if s := l.s3; s != nil {
		return pythonRequest{URI: "s3://" + s.Bucket + "/" + l.path, Options: map[string]string{
			"aws_access_key_id": s.AccessKeyID, "aws_secret_access_key": s.SecretAccessKey,
			"aws_region": s.Region, "aws_endpoint_url": s.Endpoint, "aws_allow_http": "true",
		}}
	}
	return pythonRequest{URI: l.path}
}

// RunPython runs a snippet and returns what it printed. The snippet finds the
// table in uri and storage_options, and has args, deltalake, pa (pyarrow),
// pl (Polars), datetime and decimal.
func RunPython(ctx context.Context, at Location, code string, args ...string) (string, error) {
	request := at.pythonRequest()
	request.Code, request.Args = code, args
	return ask[string](ctx, python, request)
}

// Python is RunPython for a test.
func Python(t testing.TB, at Location, code string, args ...string) string {
	t.Helper()
	out, err := RunPython(context.Background(), at, code, args...)
	Check(t, err)
	return out
}

func readPython(ctx context.Context, reader Reader, at Location, q query) (*Table, error) {
	request := at.pythonRequest()
	request.Reader, request.query = reader, q
	result, err := ask[columnar](ctx, python, request)
	if err != nil {
		return nil, err
	}
	return result.table()
}

// columnar is a table as a script sends it.
type columnar struct {
	Columns, Types []string
	Cells          [][]*string // by column
}

func (result columnar) table() (_ *Table, err error) {
	t := &Table{Columns: result.Columns, Types: result.Types}
	for c, column := range result.Cells {
		for r, value := range column {
			if c == 0 {
				t.Rows = append(t.Rows, make([]string, len(t.Columns)))
			}
			if t.Rows[r][c], err = pythonCell(value, t.Types[c]); err != nil {
				return nil, fmt.Errorf("column %s: %w", t.Columns[c], err)
			}
		}
	}
	return t, nil
}

func pythonCell(value *string, deltaType string) (string, error) {
	if value == nil {
		return Null, nil
	}
	switch deltaType {
	case "float":
		f, err := strconv.ParseFloat(*value, 32)
		return Cell(float32(f)), err
	case "double":
		f, err := strconv.ParseFloat(*value, 64)
		return Cell(f), err
	case "date":
		days, err := strconv.ParseInt(*value, 10, 64)
		return dateCell(days), err
	case "timestamp", "timestamp_ntz":
		micros, err := strconv.ParseInt(*value, 10, 64)
		return Cell(time.UnixMicro(micros)), err
	}
	return Cell(*value), nil
}
