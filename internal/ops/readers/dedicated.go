package readers

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/names"
	"github.com/lakefeed/lakefeed/internal/target/changefiles"
)

// dedicated applies change files in a dedicated SQL pool.
//
// An event only says how far the batches go. Each table's procedure reads every
// manifest from its own last batch up to that one, so an event that comes twice,
// late or never does no harm. Such a pool has no RETURN, no CREATE OR ALTER and
// no application locks, and allows no DDL in a transaction.
func dedicated(s *script, l lake) error {
	if err := dedicatedCanRead(l.tables); err != nil {
		return err
	}
	s.line("-- Run it in the dedicated pool. The storage account needs a hierarchical namespace, and the pool's managed identity")
	s.line("-- the role Storage Blob Data Contributor on it. The pipeline's user needs ADMINISTER DATABASE BULK OPERATIONS,")
	s.line("-- and CONTROL on the schemas below.")
	s.line(dedicatedShared, changefiles.ManifestSuffix)
	named := nameTables(l.tables, func(t Table) objectName {
		return objectName{schema: names.Without(l.naming.joined(t), ""), table: names.Without(t.name(), "")}
	})
	for i, t := range l.tables {
		s.once("IF SCHEMA_ID(%s) IS NULL EXEC(%s);\nGO", tsqlText(named[i].schema), tsqlText("CREATE SCHEMA "+bracketed(named[i].schema)))
		s.begin(t, named[i])
		dedicatedTable(s, l, t, bracketed(named[i].schema)+"."+bracketed(named[i].table))
	}
	return dataFactory(s, l)
}

func dedicatedCanRead(tables []Table) error {
	if wrong := listed(tables, func(t Table) bool { return t.Compression == config.CompressionZstd }); wrong != "" {
		return fmt.Errorf("COPY INTO can't read zstd, which these tables use:%s\nSet parquet_compression: snappy, and resync them", wrong)
	}
	return nil
}

const dedicatedShared = `
IF SCHEMA_ID(N'lakefeed') IS NULL EXEC(N'CREATE SCHEMA lakefeed');
GO
IF OBJECT_ID(N'lakefeed.progress') IS NULL
  CREATE TABLE lakefeed.progress (
    folder nvarchar(1024) COLLATE Latin1_General_100_BIN2 NOT NULL, id varchar(16) NOT NULL, layout varchar(24) NOT NULL,
    batch bigint NOT NULL, applied_at datetime2 NULL, holder uniqueidentifier NULL, held_at datetime2 NULL
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
GO
IF OBJECT_ID(N'lakefeed.apply_manifest') IS NOT NULL DROP PROCEDURE lakefeed.apply_manifest;
GO
-- The pipeline calls this with each event. A folder that no table has is ignored.
CREATE PROCEDURE lakefeed.apply_manifest @folder nvarchar(1024), @file nvarchar(100) AS
BEGIN
  DECLARE @id varchar(16), @call nvarchar(200);
  SET @id = (SELECT MAX(id) FROM lakefeed.progress WHERE folder = @folder);
  IF @id IS NOT NULL
  BEGIN
    SET @call = N'EXEC lakefeed.apply_' + @id + N' ' + CAST(CAST(REPLACE(@file, N'%s', N'') AS bigint) AS nvarchar(20));
    EXEC(@call);
  END
END
GO`

const dedicatedTables = `-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '{id}' AND layout = '{layout}')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '{id}') AND OBJECT_ID({targetText}) IS NOT NULL DROP TABLE {target};
  IF OBJECT_ID(N'lakefeed.stage_{id}') IS NOT NULL DROP TABLE lakefeed.stage_{id};
  IF OBJECT_ID(N'lakefeed.manifest_{id}') IS NOT NULL DROP TABLE lakefeed.manifest_{id};
  CREATE TABLE {target} (
    {columns}
  ) WITH (DISTRIBUTION = {distribution}, {index});
  CREATE TABLE lakefeed.stage_{id} (
    {stageColumns}
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_{id} (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = '{id}' OR folder = {folder};
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES ({folder}, '{id}', '{layout}', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_{id}') IS NOT NULL DROP PROCEDURE lakefeed.read_{id};
GO
CREATE PROCEDURE lakefeed.read_{id} @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_{id} FROM ''{url}manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'{suffix}'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_{id};
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_{id});
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_{id}') IS NOT NULL DROP PROCEDURE lakefeed.apply_{id};
GO
CREATE PROCEDURE lakefeed.apply_{id} @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = '{id}' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = '{id}' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_{id} @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_{id} @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '{shape}'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_{id} FROM '
          + STRING_AGG(CAST(N'''{url}' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_{id} CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_{id};
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = '{id}' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '{id}' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM {target};
{apply}
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '{id}' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '{id}' AND holder = @me;
    THROW;
  END CATCH
END
GO`

func dedicatedTable(s *script, l lake, t Table, target string) {
	var fields, columns []string
	index := "CLUSTERED COLUMNSTORE INDEX"
	for i, c := range changefiles.Columns(t.Schema) {
		sqlType := dedicatedType(t.Schema, i, c)
		fields = append(fields, bracketed(shortName(c.Name)))
		columns = append(columns, fields[i]+" "+sqlType)
		if strings.Contains(sqlType, "(max)") && i < len(t.Schema.Columns) {
			index = "HEAP"
		}
	}
	distribution := "ROUND_ROBIN"
	if len(t.Schema.Key) > 0 && !strings.Contains(columns[t.Schema.Key[0].Column], "(max)") {
		distribution = "HASH(" + fields[t.Schema.Key[0].Column] + ")"
	}
	// Under another name the table is another, which starts again and drops none that it didn't make.
	owner := t.String()
	if schema := l.naming.joined(t); schema != (Naming{}).joined(t) {
		owner += "\x00" + schema
	}
	id, shape := names.Digest(l.uri()+t.Folder)+names.Digest(owner), changefiles.Shape(t.Schema)
	_, dfs := l.azureHosts()
	location := url.URL{Scheme: "https", Host: dfs, Path: "/" + l.AzureContainer + "/" + t.Folder + "/"}
	s.line("%s", strings.NewReplacer(
		"{id}", id, "{shape}", shape, "{layout}", shape+names.Digest(strings.Join(columns, ",")),
		"{target}", target, "{targetText}", tsqlText(target), "{folder}", tsqlText(l.AzureContainer+"/"+t.Folder+"/manifests"),
		"{url}", strings.NewReplacer("'", "%27", ",", "%2C").Replace(location.String()), "{suffix}", changefiles.ManifestSuffix,
		"{columns}", strings.Join(columns[:len(t.Schema.Columns)], ",\n    "), "{stageColumns}", strings.Join(columns, ",\n    "),
		"{distribution}", distribution, "{index}", index,
		"{apply}", dedicatedApply(t.Schema, fields, target, "lakefeed.stage_"+id),
	).Replace(dedicatedTables))
}

// dedicatedApply replaces each staged key's row with its last change, unless that is a delete.
func dedicatedApply(schema change.Schema, fields []string, target, stage string) string {
	list, op, position := strings.Join(fields[:len(schema.Columns)], ", "), fields[len(schema.Columns)], fields[len(schema.Columns)+1]
	if len(schema.Key) == 0 {
		return fmt.Sprintf("      INSERT INTO %s SELECT %s FROM %s;", target, list, stage)
	}
	var key, matches []string
	for _, part := range schema.Key {
		key = append(key, fields[part.Column])
		matches = append(matches, fmt.Sprintf("s.%s = %s.%[1]s", fields[part.Column], target))
	}
	return fmt.Sprintf(`      DELETE FROM %[1]s WHERE EXISTS (SELECT 1 FROM %[2]s AS s WHERE %[3]s);
      INSERT INTO %[1]s SELECT %[4]s
      FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY %[5]s ORDER BY %[6]s DESC) AS [lakefeed age] FROM %[2]s) AS s
      WHERE [lakefeed age] = 1 AND %[7]s <> N'delete';`, target, stage, strings.Join(matches, " AND "), list, strings.Join(key, ", "), position, op)
}

// dedicatedType gives a key the collation that joins the spellings which the source joins.
func dedicatedType(schema change.Schema, i int, c change.Column) string {
	if c.Type.Kind != change.String {
		return synapseType(c)
	}
	length, collation := synapseLength(c.SourceType, 1), "Latin1_General_100_BIN2"
	if n, err := strconv.Atoi(length); i >= len(schema.Columns) {
		length = "64"
	} else if err != nil || n > 4000 {
		length = "max"
	}
	for _, part := range schema.Key {
		if part.Column == i && part.Fold == change.FoldCase {
			collation = "Latin1_General_100_CI_AS_KS_WS"
		} else if part.Column == i && part.Fold == change.FoldTurkishCase {
			collation = "Turkish_100_CI_AS_KS_WS"
		}
	}
	return "nvarchar(" + length + ") COLLATE " + collation
}
