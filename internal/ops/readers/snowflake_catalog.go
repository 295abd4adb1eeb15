package readers

import (
	"cmp"
	"strings"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/names"
)

// Iceberg describes the Iceberg metadata of a table that has it.
type Iceberg struct {
	// Catalog has no URI if there is none. Namespace and Name are the table's there.
	Catalog   config.Catalog
	Namespace []string
	Name      string
}

// snowflakeSource declares the catalog integration that a table needs, and
// returns the clauses that say where the table is.
func snowflakeSource(s *script, l lake, t Table) string {
	if i := t.Iceberg; i != nil && i.Catalog.URI != "" {
		return "CATALOG = '" + snowflakeREST(s, i.Catalog) + "'\n  CATALOG_NAMESPACE = " + backslashed(strings.Join(i.Namespace, ".")) +
			"\n  CATALOG_TABLE_NAME = " + backslashed(i.Name)
	}
	s.once(`CREATE CATALOG INTEGRATION IF NOT EXISTS LAKEFEED_DELTA
  CATALOG_SOURCE = OBJECT_STORE
  TABLE_FORMAT = DELTA
  ENABLED = TRUE
  REFRESH_INTERVAL_SECONDS = 30;`)
	if t.Iceberg != nil {
		s.once(`-- Snowflake follows Iceberg metadata by itself only through a catalog, and iceberg_catalog is not set.
-- So it reads the Iceberg tables through their Delta logs, which name the same files.`)
	}
	return "CATALOG = 'LAKEFEED_DELTA'\n  BASE_LOCATION = " + backslashed(l.relative(t))
}

// snowflakeREST leaves the credentials open, as Snowflake should have its own, which only read.
func snowflakeREST(s *script, c config.Catalog) (name string) {
	name = strings.ToUpper("lakefeed_rest_" + names.Digest(c.URI+" "+c.Warehouse))
	where, login := "CATALOG_URI = "+backslashed(c.URI), "TYPE = BEARER\n    BEARER_TOKEN = '<token that may read the tables>'"
	if c.Warehouse != "" {
		where += "\n    CATALOG_NAME = " + backslashed(c.Warehouse)
	}
	if c.ClientID != "" {
		login = "TYPE = OAUTH\n    OAUTH_TOKEN_URI = " + backslashed(cmp.Or(c.TokenURI, c.URI+"/v1/oauth/tokens")) +
			"\n    OAUTH_CLIENT_ID = '<id of a client that may read the tables>'\n    OAUTH_CLIENT_SECRET = '<its secret>'" +
			"\n    OAUTH_ALLOWED_SCOPES = (" + backslashed(cmp.Or(c.Scope, "catalog")) + ")"
	}
	s.once(`CREATE CATALOG INTEGRATION IF NOT EXISTS %s
  CATALOG_SOURCE = ICEBERG_REST
  TABLE_FORMAT = ICEBERG
  REST_CONFIG = (
    %s
  )
  REST_AUTHENTICATION = (
    %s
  )
  ENABLED = TRUE
  REFRESH_INTERVAL_SECONDS = 30;`, name, where, login)
	return name
}
