package readers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/report"
)

// objectName is a table's name in an engine, unquoted.
type objectName struct{ database, schema, table string }

// maxName is the most UTF-16 units in a T-SQL name, and no engine here takes fewer.
const maxName = 128

func digest(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// nameTables names each table by rule. Where two would get one name, both get a suffix made from
// their source name. Numbering them would let a new table take over the name of an old one.
func nameTables(tables []Table, rule func(Table) objectName) []objectName {
	names, uses := make([]objectName, len(tables)), map[objectName]int{}
	for i, t := range tables {
		n := rule(t)
		names[i] = objectName{shorten(n.database), shorten(n.schema), shorten(n.table)}
		uses[names[i].folded()]++
	}
	for i, t := range tables {
		if uses[names[i].folded()] > 1 {
			names[i].table = shorten(names[i].table + "_" + digest(t.Database+"\x00"+t.Name.Schema+"\x00"+t.Table))
		}
	}
	return names
}

// Naming says in which databases and schemas of an engine the tables go.
type Naming struct {
	// Prefix starts each database's name, unless Database is set.
	Prefix string
	// Database and Schema, if set, stand in place of the source's, which they may quote as {database} and {schema}.
	Database, Schema string
}

func fill(template, database, schema string) string {
	return strings.NewReplacer("{database}", database, "{schema}", schema).Replace(template)
}

func (n Naming) check(store config.Storage) error {
	switch {
	case strings.ContainsAny(fill(n.Database, "", "")+fill(n.Schema, "", ""), "{}"):
		return report.UsageError("only {database} and {schema} can stand in braces in --database and --schema")
	case store.Type == config.StorageOneLake && n.Database+n.Schema != "":
		return report.UsageError("--database and --schema don't apply to OneLake, where a table has its folder's name. Set table_name_structure or target_schema_prefix")
	}
	return nil
}

func (n Naming) of(t Table) (database, schema string) {
	if database = t.Database; n.Prefix != "" {
		database = n.Prefix + "_" + database
	}
	return cmp.Or(fill(n.Database, t.Database, t.Name.Schema), database), cmp.Or(fill(n.Schema, t.Database, t.Name.Schema), t.Name.Schema)
}

// eachPart is the rule that keeps database, schema and table apart.
func (n Naming) eachPart(spell func(string) string) func(Table) objectName {
	return func(t Table) objectName {
		database, schema := n.of(t)
		return objectName{spell(database), spell(schema), spell(t.Table)}
	}
}

// joined is for an engine that has one level above its tables. A template that is set alone names that level.
func (n Naming) joined(t Table) string {
	switch database, schema := n.of(t); {
	case n.Database != "" && n.Schema == "":
		return database
	case n.Database == "" && n.Schema != "":
		return schema
	default:
		return database + "_" + schema
	}
}

func (n objectName) folded() objectName {
	return objectName{strings.ToLower(n.database), strings.ToLower(n.schema), strings.ToLower(n.table)}
}

func shorten(name string) string {
	suffix, units, cut := "_"+digest(name), 0, 0
	for i, r := range name {
		if units <= maxName-len(suffix) {
			cut = i
		}
		if units++; r > 0xFFFF {
			units++
		}
	}
	if units <= maxName {
		return name
	}
	return name[:cut] + suffix
}

// without puts an underscore for each of the characters, and for all that could end a line:
// tools split a script into batches by its lines, whatever the quotes say.
func without(name, characters string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || strings.ContainsRune(characters, r) {
			return '_'
		}
		return r
	}, name)
}

func enclose(open, text, end string) string {
	return open + strings.ReplaceAll(text, end, end+end) + end
}

// backslashed is a string literal for the engines in which a backslash escapes. In Spark and
// Hive a doubled quote would not do: it ends one literal and starts another.
func backslashed(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`).Replace(text) + "'"
}
