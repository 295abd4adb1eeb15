package config

import (
	"slices"
	"strings"
)

// Catalog is the REST catalog that Iceberg tables are kept in. URI is empty if there is none.
type Catalog struct {
	URI       string
	Warehouse string
	// Token excludes ClientID, which comes with ClientSecret.
	Token        Secret
	ClientID     string
	ClientSecret Secret
	TokenURI     string
	Scope        string

	// namespace is a template, with dots between its levels.
	namespace, casing string
}

func namespaceFiller(database, schema string) *strings.Replacer {
	return strings.NewReplacer("{database}", database, "{schema}", schema)
}

func fillNamespace(template, database, schema string) (levels []string) {
	for level := range strings.SplitSeq(template, ".") {
		levels = append(levels, namespaceFiller(database, schema).Replace(level))
	}
	return levels
}

func isNamespace(template string) bool {
	return !slices.Contains(strings.Split(template, "."), "") && !strings.ContainsAny(namespaceFiller("", "").Replace(template), "{}")
}

// identifier returns what a source table is called in the catalog.
func (c Catalog) identifier(database, schema, name string) (namespace []string, table string) {
	if c.casing == "lower" {
		database, schema, name = strings.ToLower(database), strings.ToLower(schema), strings.ToLower(name)
	}
	return fillNamespace(c.namespace, database, schema), name
}

func (c Catalog) check(s value) {
	if s.isSet() {
		s.get("uri").required("Add the catalog's address, without /v1, or remove the section.")
	}
	s.get("namespace").failIf(!isNamespace(c.namespace),
		"is no namespace", `Write it like "lake.{database}_{schema}". Dots separate levels, and only those two names can stand in braces.`)
	checkLogin(s)
}

// checkLogin is for a section that takes a token or an OAuth client.
func checkLogin(s value) {
	id, secret := s.get("client_id"), s.getSecret("client_secret")
	id.failIf(id.isSet() != secret.isSet(), "and client_secret go together, and one is missing", "Set both, or neither.")
	s.getSecret("token").failIf(id.isSet() && secret.isSet() && s.getSecret("token").isSet(), "can't be used with client_id", "Keep one of the two.")
}
