package testrig

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

//go:embed iceberg.py
var icebergScript string

var pyIceberg = &worker{command: func() (*exec.Cmd, error) {
	path, err := FindTool("python")
	return exec.Command(path, "-I", "-c", icebergScript), err
}}

type icebergRequest struct {
	query
	URI        string            `json:"uri"`
	Options    map[string]string `json:"options"`
	Identifier []string          `json:"identifier"`
	Serve      *Catalog          `json:"serve"`
}

// icebergRequest sends whatever host the metadata names to the local server.
func (l Location) icebergRequest(options []Option) icebergRequest {
	r := icebergRequest{URI: "file://" + l.path, Options: map[string]string{"py-io-impl": "__main__.Files"}}
	for _, option := range options {
		option(&r.query)
	}
	if a := l.azure; a != nil {
		host, _, _ := strings.Cut(strings.TrimPrefix(a.Endpoint, "http://"), "/")
		r.URI = "abfss://" + a.Container + "@" + a.Account + ".dfs.core.windows.net/" + l.path
		r.Options["adls.account-name"], r.Options["adls.account-key"] = a.Account, a.Key
		for _, service := range []string{"blob", "dfs"} {
			r.Options["adls."+service+"-storage-authority"], r.Options["adls."+service+"-storage-scheme"] = host, "http"
		}
	} else if s := l.s3; s != nil {
		r.URI = "s3://" + s.Bucket + "/" + l.path
		r.Options["s3.endpoint"], r.Options["s3.region"], r.Options["s3.resolve-region"] = s.Endpoint, s.Region, "false"
		r.Options["s3.access-key-id"], r.Options["s3.secret-access-key"] = s.AccessKeyID, s.SecretAccessKey
	}
	return r
}

func readPyIceberg(ctx context.Context, request icebergRequest) (*Table, error) {
	result, err := ask[columnar](ctx, pyIceberg, request)
	if err != nil {
		return nil, fmt.Errorf("pyiceberg reading %s: %w", request.URI, err)
	}
	table, err := result.table()
	if err == nil {
		slices.SortFunc(table.Rows, slices.Compare)
	}
	return table, err
}

// ClickHouseIceberg is the table function that reads the table's Iceberg metadata, for ClickHouseSQL.
func (l Location) ClickHouseIceberg() string {
	return l.source("icebergLocal", "icebergAzure", "icebergS3", l.path, "Parquet", "")
}

// readClickHouseIceberg takes the types from another reader, because to ClickHouse a binary column is just a String.
func readClickHouseIceberg(ctx context.Context, at Location, filters []filter, like *Table) (*Table, error) {
	types := map[string]string{}
	for i, name := range like.Columns {
		types[name] = like.Types[i]
	}
	where, err := whereClause(filters, types, false)
	if err != nil {
		return nil, err
	}
	table, err := selectTable(ctx, "SELECT * FROM "+at.ClickHouseIceberg()+where+uncached+", use_iceberg_metadata_files_cache=0", types)
	if err != nil {
		return nil, fmt.Errorf("ClickHouse reading %s as Iceberg: %w", at.path, err)
	}
	slices.SortFunc(table.Rows, slices.Compare)
	return table, nil
}

// ReadIceberg reads a table's Iceberg metadata with pyiceberg and with ClickHouse,
// and fails unless they agree. Version finds the snapshot of a Delta version, which
// only pyiceberg can.
func ReadIceberg(ctx context.Context, at Location, options ...Option) (*Table, error) {
	request := at.icebergRequest(options)
	first, err := readPyIceberg(ctx, request)
	if err != nil || request.Version != nil {
		return first, err
	}
	second, err := readClickHouseIceberg(ctx, at, request.Filters, first)
	if excusable(err) {
		return first, nil
	} else if err != nil {
		return nil, err
	}
	if diff := first.Diff(second); diff != "" {
		return nil, errors.New("pyiceberg and ClickHouse disagree on " + at.path + ": " + diff)
	}
	return first, nil
}

// Catalog is an Iceberg REST catalog in which pyiceberg checks and applies each
// commit. It takes Token, or tokens for ClientID that expire after a few requests.
type Catalog struct {
	URI, Warehouse                string
	Token, ClientID, ClientSecret string
}

// StartCatalog makes an empty catalog, which ends with this process.
func StartCatalog(t testing.TB) *Catalog {
	t.Helper()
	c := &Catalog{Warehouse: "the lake", Token: "a-token-for-the-local-catalog", ClientID: "lakefeed", ClientSecret: "a secret & no more"}
	uri, err := ask[string](context.Background(), pyIceberg, icebergRequest{Serve: c})
	Check(t, err)
	c.URI = uri
	return c
}

// Read has pyiceberg look a table up by its namespace and name. at only says which store holds it.
func (c *Catalog) Read(ctx context.Context, at Location, identifier []string, options ...Option) (*Table, error) {
	request := at.icebergRequest(options)
	request.Identifier = identifier
	request.Options["uri"], request.Options["warehouse"], request.Options["token"] = c.URI, c.Warehouse, c.Token
	return readPyIceberg(ctx, request)
}
