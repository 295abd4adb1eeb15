package readers

import (
	"net/url"
	"path"
	"strings"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/names"
	"github.com/lakefeed/lakefeed/internal/storage"
)

// lake is the tables and the deepest folder that holds them all, which is all that an engine is given access to.
type lake struct {
	config.Storage
	naming Naming
	tables []Table
	// root is empty or ends in a slash.
	root string
}

func newLake(store config.Storage, naming Naming, tables []Table) lake {
	root, _ := path.Split(tables[0].Folder)
	for _, t := range tables {
		for !strings.HasPrefix(t.Folder, root) {
			root, _ = path.Split(strings.TrimSuffix(root, "/"))
		}
	}
	return lake{store, naming, tables, root}
}

func (l lake) relative(t Table) string { return strings.TrimPrefix(t.Folder, l.root) + "/" }

func hostOf(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	return u.Host
}

func (l lake) azureHosts() (blob, dfs string) {
	return storage.AzureOptions{Account: l.AzureAccount, Endpoint: l.AzureEndpoint}.Hosts()
}

// foreignS3 returns the host of an S3-compatible store that isn't Amazon's, or "".
func (l lake) foreignS3() string {
	host := hostOf(l.S3Endpoint)
	if l.Type != config.StorageS3 || strings.Contains(host, ".amazonaws.com") {
		return ""
	}
	return host
}

// uri is the root as Hadoop's file systems spell it.
func (l lake) uri() string {
	if _, dfs := l.azureHosts(); l.Type == config.StorageAzure {
		return "abfss://" + l.AzureContainer + "@" + dfs + "/" + l.root
	}
	return "s3://" + l.S3Bucket + "/" + l.root
}

// name names the root in an engine. It differs between lakes: with one fixed name, IF NOT
// EXISTS would quietly leave a second agent's tables reading the first one's files.
func (l lake) name() string { return "lakefeed_" + names.Digest(l.uri()) }

func (l lake) warnOfForeignS3(s *script) {
	if host := l.foreignS3(); host != "" {
		s.line("-- WARNING: s3_endpoint is %q, but this engine will look for the bucket in Amazon S3.", host)
	}
}
