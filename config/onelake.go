package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
)

var guid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// Resolved returns OneLake as the Azure account that its API is, and any other store as it is.
func (st Storage) Resolved() Storage {
	if st.Type == StorageOneLake {
		st.Type, st.AzureContainer = StorageAzure, st.OneLakeWorkspace
		st.AzureAccount = cmp.Or(st.AzureAccount, "onelake")
		st.AzureEndpoint = cmp.Or(st.AzureEndpoint, "https://onelake.blob.fabric.microsoft.com")
	}
	return st
}

func (st Storage) checkOneLake(s value) {
	const where = "The lakehouse's address in the browser has both IDs: .../groups/<workspace>/lakehouses/<lakehouse>."
	workspace, item := s.get("onelake_workspace"), s.get("onelake_lakehouse")
	for _, v := range []value{workspace, item} {
		name := v.required("Add its ID or its name. " + where)
		v.failIf(strings.ContainsAny(name, `/\?#%`) || name == "." || name == "..", "must be an ID or a bare name", where)
	}
	item.failIf(!workspace.reported() && guid.MatchString(st.OneLakeWorkspace) != guid.MatchString(st.OneLakeLakehouse),
		"and onelake_workspace must both be IDs or both be names", where)
	container := s.get("azure_container_name")
	container.warnIf(container.isSet(), "is not used with storage_type onelake", "Remove it: the workspace is the container.")
	// An emulator has an account and a key.
	for _, v := range []value{s.get("azure_account"), s.getSecret("azure_account_key")} {
		v.failIf(v.isSet() && st.AzureEndpoint == "", "can't be used with OneLake, which takes a Microsoft Entra identity", "Remove it.")
	}
}

// lakehouse places Delta tables where Fabric finds them. Nothing else may lie there,
// since Fabric takes each folder under Tables for a schema or a table.
type lakehouse struct {
	// tables is the folder Tables. It is empty for other stores.
	tables string
	// prefix keeps the schemas of two configs apart.
	prefix  string
	schemas bool
}

// locateLakehouse ties the folder under Files to the prefix alone, as the tables are,
// so that no other key parts them from the record of their hidden columns.
func (c *Config) locateLakehouse(base, prefix value) {
	base.failIf(base.text() != "", "can't be used with OneLake, where tables must lie under Tables",
		"Remove it. To keep two configs apart, set target_schema_prefix under dlh_ref.")
	item := c.Storage.OneLakeLakehouse
	if !guid.MatchString(item) && !strings.HasSuffix(strings.ToLower(item), ".lakehouse") {
		item += ".Lakehouse"
	}
	c.Output.lakehouse = lakehouse{path.Join(item, "Tables"), LakehouseSchema(prefix.cloudFolder()), c.Storage.OneLakeSchemas}
	c.Output.prefix, c.Placeholders = path.Join(item, "Files", "lakefeed", c.Output.lakehouse.prefix), findPlaceholders(prefix)
}

// lakehouseFolder returns the place of a table whose name is cased already. Its schema may be empty.
func (o Output) lakehouseFolder(schema, table string) string {
	l := o.lakehouse
	join := func(a, b string) string {
		if a == "" || b == "" {
			return a + b
		}
		return a + "_" + b
	}
	if schema = o.cased(join(l.prefix, schema)); !l.schemas {
		return path.Join(l.tables, LakehouseTable(join(schema, table)))
	}
	return path.Join(l.tables, LakehouseSchema(cmp.Or(schema, "dbo")), LakehouseTable(table))
}

// LakehouseSchema is LakehouseTable in ASCII, since Fabric promises other letters only for tables.
func LakehouseSchema(name string) string {
	var out strings.Builder
	for _, r := range name {
		if r > unicode.MaxASCII && unicode.IsLetter(r) {
			fmt.Fprintf(&out, "u%04x", r)
		} else if r > unicode.MaxASCII {
			out.WriteByte('_')
		} else {
			out.WriteRune(r)
		}
	}
	return LakehouseTable(out.String())
}

// LakehouseTable keeps to letters, digits and underscores, which all of Fabric's engines take.
// It puts an x before a leading underscore, which marks a folder as hidden, or as a Delta log.
func LakehouseTable(name string) string {
	const maxBytes = 128 // T-SQL takes as many UTF-16 units
	plain := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.M, unicode.Nd) {
			return r
		}
		return '_'
	}, name)
	if strings.HasPrefix(plain, "_") {
		plain = "x" + plain
	}
	if len(plain) <= maxBytes {
		return plain
	}
	suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(plain[:maxBytes-len(suffix)], "") + suffix
}
