//go:build interop

package interop

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// trinoFiles are the server's settings, once FOLDER and PORT are filled in.
var trinoFiles = map[string]string{
	"etc/config.properties": `node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=PORT
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:PORT
web-ui.enabled=false
log.levels-file=etc/log.properties
plugin.dir=FOLDER/plugin`,
	"etc/log.properties": "Bootstrap=WARN\nio=ERROR\norg=ERROR",
	"etc/catalog/delta.properties": `connector.name=delta_lake
hive.metastore=file
hive.metastore.catalog.dir=file://FOLDER/delta
delta.register-table-procedure.enabled=true`,
	"etc/catalog/iceberg.properties": `connector.name=iceberg
iceberg.catalog.type=TESTING_FILE_METASTORE
hive.metastore.catalog.dir=file://FOLDER/iceberg
iceberg.register-table-procedure.enabled=true`,
}

func startTrino(t *testing.T) *engine {
	home, dir := installed(t, "trino/opt/trino-server"), t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testrig.Check(t, err)
	server := trino("http://" + listener.Addr().String())
	values := strings.NewReplacer("FOLDER", dir, "PORT", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	testrig.Check(t, errors.Join(listener.Close(), os.MkdirAll(dir+"/etc/catalog", 0o700), os.Mkdir(dir+"/plugin", 0o700),
		os.Symlink(home+"/plugin/delta-lake", dir+"/plugin/delta-lake"), os.Symlink(home+"/plugin/iceberg", dir+"/plugin/iceberg")))
	for name, text := range trinoFiles {
		testrig.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(values.Replace(text)), 0o600))
	}
	cmd := command(t, "java", slices.Concat(shortLived, []string{
		"-Djdk.attach.allowAttachSelf=true", "-Djava.io.tmpdir=" + dir, "-Dconfig=etc/config.properties",
		"-cp", home + "/lib/*", "io.trino.server.TrinoServer",
	})...)
	cmd.Dir = dir
	background(t, "Trino", cmd)
	e := &engine{query: server.query, sees: toMilliseconds, literals: map[string]string{
		"timestamp": "TIMESTAMP '%s UTC'", "timestamp_ntz": "TIMESTAMP '%s'",
	}}
	within(t, 5*patience, func() error { _, err := e.query(t.Context(), "SELECT * FROM system.runtime.nodes"); return err })
	e.run(t, "CREATE SCHEMA delta.lake")
	e.run(t, "CREATE SCHEMA iceberg.lake")
	tables := 0
	register := func(t *testing.T, catalog, folder string) string {
		tables++
		e.run(t, fmt.Sprintf("CALL %s.system.register_table('lake', 't%d', 'file://%s')", catalog, tables, folder))
		return fmt.Sprintf("%s.lake.t%d", catalog, tables)
	}
	e.iceberg = func(t *testing.T, folder string) string { return register(t, "iceberg", folder) }
	e.delta = func(t *testing.T, folder string, version int) string {
		if version != newest { // this Trino has no time travel in Delta
			return ""
		}
		return register(t, "delta", folder)
	}
	return e
}

// toMilliseconds rounds as Trino does, whose type for Delta's timestamp has three digits.
func toMilliseconds(table *testrig.Table) {
	for _, row := range table.Rows {
		for c, cell := range row {
			if at, err := time.Parse(testrig.TimestampLayout, cell); err == nil && table.Types[c] == "timestamp" {
				row[c] = testrig.Cell(at.Round(time.Millisecond))
			}
		}
	}
}

// trino is a server's address.
type trino string

// trinoPage is a part of a result, in Trino's client protocol.
type trinoPage struct {
	NextURI string
	Columns []struct{ Name, Type string }
	Data    [][]json.RawMessage
	Error   *struct{ Message string }
}

var trinoTypes = map[string]string{
	"smallint": "short", "bigint": "long", "real": "float", "varchar": "string", "varbinary": "binary",
	"timestamp(6)": "timestamp_ntz", "timestamp(3) with time zone": "timestamp", "timestamp(6) with time zone": "timestamp",
}

// query waits for a server that answers, but has yet to count itself as a worker for its catalogs.
func (s trino) query(ctx context.Context, sql string) (*testrig.Table, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		table, err := s.try(ctx, sql)
		if err == nil || !strings.Contains(err.Error(), "No nodes available") || time.Now().After(deadline) {
			return table, err
		}
	}
}

func (s trino) try(ctx context.Context, sql string) (*testrig.Table, error) {
	table := &testrig.Table{}
	for method, uri := http.MethodPost, string(s)+"/v1/statement"; uri != ""; {
		page, err := fetchPage(ctx, method, uri, sql)
		if err != nil {
			return nil, err
		} else if page.Error != nil {
			return nil, errors.New(page.Error.Message)
		}
		for _, c := range page.Columns[min(len(table.Columns), len(page.Columns)):] {
			table.Columns, table.Types = append(table.Columns, c.Name), append(table.Types, cmp.Or(trinoTypes[c.Type], strings.ReplaceAll(c.Type, " ", "")))
		}
		for _, values := range page.Data {
			row := make([]string, len(values))
			for c, value := range values {
				row[c] = trinoCell(table.Types[c], value)
			}
			table.Rows = append(table.Rows, row)
		}
		method, uri, sql = http.MethodGet, page.NextURI, ""
	}
	slices.SortFunc(table.Rows, slices.Compare)
	return table, nil
}

func fetchPage(ctx context.Context, method, uri, body string) (page trinoPage, err error) {
	request, err := http.NewRequestWithContext(ctx, method, uri, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	request.Header = http.Header{"X-Trino-User": {"judge"}, "X-Trino-Time-Zone": {zone}, "X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&page)
	return page, err
}

// trinoCell leaves a value that it can't parse in a form that equals no expected one.
func trinoCell(deltaType string, value json.RawMessage) string {
	text := string(value)
	if text == "null" {
		return testrig.Null
	}
	_ = json.Unmarshal(value, &text) // numbers stay as they are
	switch deltaType {
	case "float":
		f, _ := strconv.ParseFloat(text, 32)
		return testrig.Cell(float32(f))
	case "double":
		f, _ := strconv.ParseFloat(text, 64)
		return testrig.Cell(f)
	case "binary":
		b, _ := base64.StdEncoding.DecodeString(text)
		return testrig.Cell(b)
	case "timestamp":
		seconds, fraction, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(text, "+"), " UTC"), ".")
		return seconds + "." + fraction + strings.Repeat("0", max(6-len(fraction), 0))
	}
	return testrig.Cell(text)
}
