package readers

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
)

// fabric writes a notebook cell, since Fabric has no SQL that makes a shortcut. Go's quoted strings are also Python's.
func fabric(s *script, l lake) error {
	if wrong := listed(l.tables, hasNTZ); wrong != "" {
		return fmt.Errorf(`the SQL endpoint and Direct Lake of Fabric can't read timestamp_ntz, which these tables use:%s
Set timestamp_type: utc for them, or for all under data_retrieval. Run lakefeed sync, and then this command`, wrong)
	}
	s.line(`# Run it in a PySpark notebook whose default lakehouse is the one for these tables.

# The SQL endpoint and Direct Lake need neither setting. For all of Spark, copy both into the workspace's default environment.
# datetime values are stored as UTC, and another time zone would shift them.
spark.conf.set("spark.sql.session.timeZone", "UTC")
# Files that lakefeed's first release wrote don't name their calendar, and Spark would refuse their oldest dates.
spark.conf.set(%q, "CORRECTED")`, sparkCalendar)
	for _, t := range l.tables {
		if long := longColumns(t); len(long) > 0 {
			s.once("# The SQL endpoint cuts a value at 8,000 bytes, with no error. Read these columns through Spark if theirs are longer:")
			s.line("#   %q: %s", t.String(), strings.Join(long, ", "))
		}
	}
	if l.Type != config.StorageOneLake {
		return fabricShortcuts(s, l)
	}
	s.line("\n# The lakehouse finds those under Tables by itself. This reads each, and prints how many rows it has.\nfor folder in [")
	for _, t := range l.tables {
		_, folder, _ := strings.Cut(t.Folder, "/")
		s.line("    %q,", folder)
	}
	s.line("]:\n    print(folder, spark.read.format(\"delta\").load(folder).count())")
	return nil
}

func longColumns(t Table) (quoted []string) {
	for _, c := range t.Schema.Columns {
		if (c.Type.Kind == change.String || c.Type.Kind == change.Binary) && strings.Contains(synapseType(c), "(max)") {
			quoted = append(quoted, strconv.Quote(c.Name))
		}
	}
	return quoted
}

// barredFromShortcuts has what URLs reserve, and letters that aren't Latin.
func barredFromShortcuts(r rune) bool {
	return strings.ContainsRune("!#$%&'()*+,:;=?@[]", r) || r > unicode.MaxASCII && !unicode.Is(unicode.Latin, r)
}

func fabricShortcuts(s *script, l lake) error {
	if wrong := listed(l.tables, func(t Table) bool { return strings.ContainsFunc(t.Folder, barredFromShortcuts) }); wrong != "" {
		return fmt.Errorf(`a shortcut can't lead to a path with any of !$&'()+,;=@ or a letter that isn't Latin, as these have:%s
Give each an entry with a plain target_name, or write to the lakehouse with storage_type: onelake`, wrong)
	}
	kind, root, place := "amazonS3", "/", fmt.Sprintf(`"location": %q`, "https://"+l.S3Bucket+".s3."+cmp.Or(l.S3Region, "<region>")+".amazonaws.com")
	if _, dfs := l.azureHosts(); l.Type == config.StorageAzure {
		kind, root, place = "adlsGen2", "/"+l.AzureContainer, fmt.Sprintf(`"location": %q`, "https://"+dfs)
	} else if host := l.foreignS3(); host != "" {
		kind, place = "s3Compatible", fmt.Sprintf(`"location": %q, "bucket": %q`, "https://"+host, l.S3Bucket)
	}
	s.line(`
# Fill in the ID of a Fabric connection to this location. The lakehouse must have schemas.
kind, place = %q, {%s, "connectionId": "<connection id>"}
shortcuts = [`, kind, place)
	for i, name := range nameTables(l.tables, func(t Table) objectName {
		return objectName{schema: config.LakehouseSchema(l.naming.joined(t)), table: config.LakehouseTable(t.name())}
	}) {
		s.line("    (%q, %q, %q),", name.schema, name.table, path.Join(root, l.tables[i].Folder))
	}
	s.line("]\n%s", shortcutMaker)
	return nil
}

const shortcutMaker = `
import time
import requests

context = notebookutils.runtime.context
url = f"https://api.fabric.microsoft.com/v1/workspaces/{context['defaultLakehouseWorkspaceId']}/items/{context['defaultLakehouseId']}/shortcuts"


def call(method: str, address: str, body: dict | None = None) -> requests.Response:
    while True:
        token = notebookutils.credentials.getToken("pbi")
        reply = requests.request(method, address, json=body, headers={"Authorization": f"Bearer {token}"}, timeout=60)
        if reply.status_code != 429:
            return reply
        time.sleep(int(reply.headers.get("Retry-After", 60)))


for schema in sorted({schema for schema, _, _ in shortcuts}):
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS ` + "`{schema}`" + `")
for schema, name, subpath in shortcuts:
    reply = call("GET", f"{url}/Tables/{schema}/{name}")
    if reply.status_code == 404:
        reply = call("POST", url, {"path": f"Tables/{schema}", "name": name, "target": {kind: {**place, "subpath": subpath}}})
    elif reply.ok and reply.json()["target"].get(kind, {}).get("subpath", "").strip("/") != subpath.strip("/"):
        raise RuntimeError(f"{schema}.{name} leads elsewhere. Name another schema with lakefeed sql fabric --schema")
    if not reply.ok:
        raise RuntimeError(f"{schema}.{name}: HTTP {reply.status_code} {reply.text}")`
