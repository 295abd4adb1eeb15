-- Written by lakefeed sql synapse-dedicated. It can be run again.
-- Run it in the dedicated pool. The storage account needs a hierarchical namespace, and the pool's managed identity
-- the role Storage Blob Data Contributor on it. The pipeline's user needs ADMINISTER DATABASE BULK OPERATIONS,
-- and CONTROL on the schemas below.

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
    SET @call = N'EXEC lakefeed.apply_' + @id + N' ' + CAST(CAST(REPLACE(@file, N'.manifest.json', N'') AS bigint) AS nvarchar(20));
    EXEC(@call);
  END
END
GO

IF SCHEMA_ID(N'Büro_dbo') IS NULL EXEC(N'CREATE SCHEMA [Büro_dbo]');
GO

-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '9955796dddf1cd46' AND layout = '253a38c4d864fad0bf54fe8d')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '9955796dddf1cd46') AND OBJECT_ID(N'[Büro_dbo].[订单]') IS NOT NULL DROP TABLE [Büro_dbo].[订单];
  IF OBJECT_ID(N'lakefeed.stage_9955796dddf1cd46') IS NOT NULL DROP TABLE lakefeed.stage_9955796dddf1cd46;
  IF OBJECT_ID(N'lakefeed.manifest_9955796dddf1cd46') IS NOT NULL DROP TABLE lakefeed.manifest_9955796dddf1cd46;
  CREATE TABLE [Büro_dbo].[订单] (
    [Id] int
  ) WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);
  CREATE TABLE lakefeed.stage_9955796dddf1cd46 (
    [Id] int,
    [_op] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_position] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_changed_at] datetime2(6)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_9955796dddf1cd46 (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = '9955796dddf1cd46' OR folder = N'lake/erp/delta/Büro.dbo.订单/manifests';
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES (N'lake/erp/delta/Büro.dbo.订单/manifests', '9955796dddf1cd46', '253a38c4d864fad0bf54fe8d', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_9955796dddf1cd46') IS NOT NULL DROP PROCEDURE lakefeed.read_9955796dddf1cd46;
GO
CREATE PROCEDURE lakefeed.read_9955796dddf1cd46 @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_9955796dddf1cd46 FROM ''https://acct.dfs.core.windows.net/lake/erp/delta/B%C3%BCro.dbo.%E8%AE%A2%E5%8D%95/manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'.manifest.json'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_9955796dddf1cd46;
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_9955796dddf1cd46);
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_9955796dddf1cd46') IS NOT NULL DROP PROCEDURE lakefeed.apply_9955796dddf1cd46;
GO
CREATE PROCEDURE lakefeed.apply_9955796dddf1cd46 @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = '9955796dddf1cd46' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = '9955796dddf1cd46' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_9955796dddf1cd46 @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_9955796dddf1cd46 @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '253a38c4d864fad0'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_9955796dddf1cd46 FROM '
          + STRING_AGG(CAST(N'''https://acct.dfs.core.windows.net/lake/erp/delta/B%C3%BCro.dbo.%E8%AE%A2%E5%8D%95/' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_9955796dddf1cd46 CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_9955796dddf1cd46;
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = '9955796dddf1cd46' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '9955796dddf1cd46' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM [Büro_dbo].[订单];
      INSERT INTO [Büro_dbo].[订单] SELECT [Id] FROM lakefeed.stage_9955796dddf1cd46;
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '9955796dddf1cd46' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '9955796dddf1cd46' AND holder = @me;
    THROW;
  END CATCH
END
GO

IF SCHEMA_ID(N'Shop_dbo') IS NULL EXEC(N'CREATE SCHEMA [Shop_dbo]');
GO

-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '37a550fb6aa12028' AND layout = '2f6093e63d520aa565d4cb44')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '37a550fb6aa12028') AND OBJECT_ID(N'[Shop_dbo].[Order Details]') IS NOT NULL DROP TABLE [Shop_dbo].[Order Details];
  IF OBJECT_ID(N'lakefeed.stage_37a550fb6aa12028') IS NOT NULL DROP TABLE lakefeed.stage_37a550fb6aa12028;
  IF OBJECT_ID(N'lakefeed.manifest_37a550fb6aa12028') IS NOT NULL DROP TABLE lakefeed.manifest_37a550fb6aa12028;
  CREATE TABLE [Shop_dbo].[Order Details] (
    [Id] int,
    [No.] int,
    [it's_"a]]] int
  ) WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);
  CREATE TABLE lakefeed.stage_37a550fb6aa12028 (
    [Id] int,
    [No.] int,
    [it's_"a]]] int,
    [_op] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_position] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_changed_at] datetime2(6)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_37a550fb6aa12028 (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = '37a550fb6aa12028' OR folder = N'lake/erp/delta/Shop.dbo.Order Details/manifests';
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES (N'lake/erp/delta/Shop.dbo.Order Details/manifests', '37a550fb6aa12028', '2f6093e63d520aa565d4cb44', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_37a550fb6aa12028') IS NOT NULL DROP PROCEDURE lakefeed.read_37a550fb6aa12028;
GO
CREATE PROCEDURE lakefeed.read_37a550fb6aa12028 @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_37a550fb6aa12028 FROM ''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Order%20Details/manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'.manifest.json'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_37a550fb6aa12028;
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_37a550fb6aa12028);
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_37a550fb6aa12028') IS NOT NULL DROP PROCEDURE lakefeed.apply_37a550fb6aa12028;
GO
CREATE PROCEDURE lakefeed.apply_37a550fb6aa12028 @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = '37a550fb6aa12028' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = '37a550fb6aa12028' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_37a550fb6aa12028 @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_37a550fb6aa12028 @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '2f6093e63d520aa5'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_37a550fb6aa12028 FROM '
          + STRING_AGG(CAST(N'''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Order%20Details/' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_37a550fb6aa12028 CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_37a550fb6aa12028;
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = '37a550fb6aa12028' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = '37a550fb6aa12028' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM [Shop_dbo].[Order Details];
      INSERT INTO [Shop_dbo].[Order Details] SELECT [Id], [No.], [it's_"a]]] FROM lakefeed.stage_37a550fb6aa12028;
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '37a550fb6aa12028' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = '37a550fb6aa12028' AND holder = @me;
    THROW;
  END CATCH
END
GO

-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'dd95d0e1f05a440a' AND layout = '253a38c4d864fad0bf54fe8d')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'dd95d0e1f05a440a') AND OBJECT_ID(N'[Shop_dbo].[Order_Details]') IS NOT NULL DROP TABLE [Shop_dbo].[Order_Details];
  IF OBJECT_ID(N'lakefeed.stage_dd95d0e1f05a440a') IS NOT NULL DROP TABLE lakefeed.stage_dd95d0e1f05a440a;
  IF OBJECT_ID(N'lakefeed.manifest_dd95d0e1f05a440a') IS NOT NULL DROP TABLE lakefeed.manifest_dd95d0e1f05a440a;
  CREATE TABLE [Shop_dbo].[Order_Details] (
    [Id] int
  ) WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);
  CREATE TABLE lakefeed.stage_dd95d0e1f05a440a (
    [Id] int,
    [_op] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_position] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_changed_at] datetime2(6)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_dd95d0e1f05a440a (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = 'dd95d0e1f05a440a' OR folder = N'lake/erp/delta/Shop.dbo.Order_Details/manifests';
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES (N'lake/erp/delta/Shop.dbo.Order_Details/manifests', 'dd95d0e1f05a440a', '253a38c4d864fad0bf54fe8d', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_dd95d0e1f05a440a') IS NOT NULL DROP PROCEDURE lakefeed.read_dd95d0e1f05a440a;
GO
CREATE PROCEDURE lakefeed.read_dd95d0e1f05a440a @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_dd95d0e1f05a440a FROM ''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Order_Details/manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'.manifest.json'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_dd95d0e1f05a440a;
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_dd95d0e1f05a440a);
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_dd95d0e1f05a440a') IS NOT NULL DROP PROCEDURE lakefeed.apply_dd95d0e1f05a440a;
GO
CREATE PROCEDURE lakefeed.apply_dd95d0e1f05a440a @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = 'dd95d0e1f05a440a' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = 'dd95d0e1f05a440a' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_dd95d0e1f05a440a @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_dd95d0e1f05a440a @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '253a38c4d864fad0'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_dd95d0e1f05a440a FROM '
          + STRING_AGG(CAST(N'''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Order_Details/' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_dd95d0e1f05a440a CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_dd95d0e1f05a440a;
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = 'dd95d0e1f05a440a' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'dd95d0e1f05a440a' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM [Shop_dbo].[Order_Details];
      INSERT INTO [Shop_dbo].[Order_Details] SELECT [Id] FROM lakefeed.stage_dd95d0e1f05a440a;
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'dd95d0e1f05a440a' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'dd95d0e1f05a440a' AND holder = @me;
    THROW;
  END CATCH
END
GO

-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b69abc2409c9d68a' AND layout = '595cb3ca75de38d0bfa8ed08')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b69abc2409c9d68a') AND OBJECT_ID(N'[Shop_dbo].[Orders]') IS NOT NULL DROP TABLE [Shop_dbo].[Orders];
  IF OBJECT_ID(N'lakefeed.stage_b69abc2409c9d68a') IS NOT NULL DROP TABLE lakefeed.stage_b69abc2409c9d68a;
  IF OBJECT_ID(N'lakefeed.manifest_b69abc2409c9d68a') IS NOT NULL DROP TABLE lakefeed.manifest_b69abc2409c9d68a;
  CREATE TABLE [Shop_dbo].[Orders] (
    [Id] int,
    [Paid] bit,
    [Lines] smallint,
    [Serial] bigint,
    [Weight] real,
    [Rate] float,
    [Total] decimal(19,4),
    [Due] date,
    [Placed] datetime2(6),
    [Sent] datetime2(6),
    [City] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Code] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Remark] nvarchar(2667) COLLATE Latin1_General_100_BIN2,
    [Body] nvarchar(max) COLLATE Latin1_General_100_BIN2,
    [Guid] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Cutoff] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Thumb] varbinary(500),
    [Scan] varbinary(max)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.stage_b69abc2409c9d68a (
    [Id] int,
    [Paid] bit,
    [Lines] smallint,
    [Serial] bigint,
    [Weight] real,
    [Rate] float,
    [Total] decimal(19,4),
    [Due] date,
    [Placed] datetime2(6),
    [Sent] datetime2(6),
    [City] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Code] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Remark] nvarchar(2667) COLLATE Latin1_General_100_BIN2,
    [Body] nvarchar(max) COLLATE Latin1_General_100_BIN2,
    [Guid] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Cutoff] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [Thumb] varbinary(500),
    [Scan] varbinary(max),
    [_op] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_position] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_changed_at] datetime2(6)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_b69abc2409c9d68a (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = 'b69abc2409c9d68a' OR folder = N'lake/erp/delta/Shop.dbo.Orders/manifests';
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES (N'lake/erp/delta/Shop.dbo.Orders/manifests', 'b69abc2409c9d68a', '595cb3ca75de38d0bfa8ed08', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_b69abc2409c9d68a') IS NOT NULL DROP PROCEDURE lakefeed.read_b69abc2409c9d68a;
GO
CREATE PROCEDURE lakefeed.read_b69abc2409c9d68a @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_b69abc2409c9d68a FROM ''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Orders/manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'.manifest.json'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_b69abc2409c9d68a;
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_b69abc2409c9d68a);
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_b69abc2409c9d68a') IS NOT NULL DROP PROCEDURE lakefeed.apply_b69abc2409c9d68a;
GO
CREATE PROCEDURE lakefeed.apply_b69abc2409c9d68a @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = 'b69abc2409c9d68a' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = 'b69abc2409c9d68a' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_b69abc2409c9d68a @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_b69abc2409c9d68a @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '595cb3ca75de38d0'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_b69abc2409c9d68a FROM '
          + STRING_AGG(CAST(N'''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.dbo.Orders/' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_b69abc2409c9d68a CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_b69abc2409c9d68a;
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = 'b69abc2409c9d68a' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b69abc2409c9d68a' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM [Shop_dbo].[Orders];
      INSERT INTO [Shop_dbo].[Orders] SELECT [Id], [Paid], [Lines], [Serial], [Weight], [Rate], [Total], [Due], [Placed], [Sent], [City], [Code], [Remark], [Body], [Guid], [Cutoff], [Thumb], [Scan] FROM lakefeed.stage_b69abc2409c9d68a;
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'b69abc2409c9d68a' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'b69abc2409c9d68a' AND holder = @me;
    THROW;
  END CATCH
END
GO

IF SCHEMA_ID(N'Shop_o''x]') IS NULL EXEC(N'CREATE SCHEMA [Shop_o''x]]]');
GO

-- The source's "Shop.o'x].a\"`]';\nGO\n--${x}\\".
-- With other columns, lengths or key, the table starts again from the latest reload.
IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b9be444cb900d386' AND layout = '253a38c4d864fad0bf54fe8d')
BEGIN
  IF EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b9be444cb900d386') AND OBJECT_ID(N'[Shop_o''x]]].[a"`]]'';_GO_--${x}\]') IS NOT NULL DROP TABLE [Shop_o'x]]].[a"`]]';_GO_--${x}\];
  IF OBJECT_ID(N'lakefeed.stage_b9be444cb900d386') IS NOT NULL DROP TABLE lakefeed.stage_b9be444cb900d386;
  IF OBJECT_ID(N'lakefeed.manifest_b9be444cb900d386') IS NOT NULL DROP TABLE lakefeed.manifest_b9be444cb900d386;
  CREATE TABLE [Shop_o'x]]].[a"`]]';_GO_--${x}\] (
    [Id] int
  ) WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);
  CREATE TABLE lakefeed.stage_b9be444cb900d386 (
    [Id] int,
    [_op] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_position] nvarchar(64) COLLATE Latin1_General_100_BIN2,
    [_changed_at] datetime2(6)
  ) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  CREATE TABLE lakefeed.manifest_b9be444cb900d386 (doc nvarchar(max)) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);
  DELETE FROM lakefeed.progress WHERE id = 'b9be444cb900d386' OR folder = N'lake/erp/delta/Shop.o''x~5D.a~22`~5D'';~0AGO~0A--$~7Bx~7D~5C/manifests';
  INSERT INTO lakefeed.progress (folder, id, layout, batch) VALUES (N'lake/erp/delta/Shop.o''x~5D.a~22`~5D'';~0AGO~0A--$~7Bx~7D~5C/manifests', 'b9be444cb900d386', '253a38c4d864fad0bf54fe8d', -1);
END
GO
IF OBJECT_ID(N'lakefeed.read_b9be444cb900d386') IS NOT NULL DROP PROCEDURE lakefeed.read_b9be444cb900d386;
GO
CREATE PROCEDURE lakefeed.read_b9be444cb900d386 @batch bigint, @doc nvarchar(max) OUTPUT AS
BEGIN
  DECLARE @copy nvarchar(max);
  SET @copy = N'COPY INTO lakefeed.manifest_b9be444cb900d386 FROM ''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.o%27x~5D.a~22%60~5D%27;~0AGO~0A--$~7Bx~7D~5C/manifests/' + RIGHT(REPLICATE('0', 20) + CAST(@batch AS varchar(20)), 20)
    + N'.manifest.json'' WITH (FILE_TYPE = ''CSV'', FIELDQUOTE = ''0x0B'', FIELDTERMINATOR = ''0x0C'', ROWTERMINATOR = ''0x0A'', CREDENTIAL = (IDENTITY = ''Managed Identity''))';
  TRUNCATE TABLE lakefeed.manifest_b9be444cb900d386;
  EXEC(@copy);
  SET @doc = (SELECT doc FROM lakefeed.manifest_b9be444cb900d386);
  IF @doc IS NULL THROW 50001, N'A manifest is gone. Run lakefeed resync for this table.', 1;
END
GO
IF OBJECT_ID(N'lakefeed.apply_b9be444cb900d386') IS NOT NULL DROP PROCEDURE lakefeed.apply_b9be444cb900d386;
GO
CREATE PROCEDURE lakefeed.apply_b9be444cb900d386 @newest bigint AS
BEGIN
  DECLARE @me uniqueidentifier, @now datetime2, @batch bigint, @reload bigint, @doc nvarchar(max), @copy nvarchar(max);
  SET @me = NEWID();
  SET @now = SYSUTCDATETIME();
  UPDATE lakefeed.progress SET holder = @me, held_at = @now
  WHERE id = 'b9be444cb900d386' AND (holder IS NULL OR held_at < DATEADD(hour, -2, @now));
  SET @batch = (SELECT batch + 1 FROM lakefeed.progress WHERE id = 'b9be444cb900d386' AND holder = @me);
  IF @batch IS NULL THROW 50002, N'Another run is applying this table. The pipeline tries again.', 1;
  BEGIN TRY
    IF @batch <= @newest
    BEGIN
      EXEC lakefeed.read_b9be444cb900d386 @newest, @doc OUTPUT;
      SET @reload = CAST(JSON_VALUE(@doc, '$.last_replace') AS bigint);
      IF @batch < @reload SET @batch = @reload;
    END
    WHILE @batch <= @newest
    BEGIN
      EXEC lakefeed.read_b9be444cb900d386 @batch, @doc OUTPUT;
      IF JSON_VALUE(@doc, '$.shape') <> '253a38c4d864fad0'
        THROW 50003, N'The columns have changed. Run lakefeed resync for this table, then print this script again and run it.', 1;
      SET @copy = (
        SELECT N'COPY INTO lakefeed.stage_b9be444cb900d386 FROM '
          + STRING_AGG(CAST(N'''https://acct.dfs.core.windows.net/lake/erp/delta/Shop.o%27x~5D.a~22%60~5D%27;~0AGO~0A--$~7Bx~7D~5C/' + REPLACE(f.path, N'''', N'%27') + N'''' AS nvarchar(max)), N', ')
          + N' WITH (FILE_TYPE = ''PARQUET'', CREDENTIAL = (IDENTITY = ''Managed Identity''))'
        FROM lakefeed.manifest_b9be444cb900d386 CROSS APPLY OPENJSON(doc, '$.files') WITH (path nvarchar(400)) AS f);
      TRUNCATE TABLE lakefeed.stage_b9be444cb900d386;
      IF @copy IS NOT NULL EXEC(@copy);
      SET @now = SYSUTCDATETIME();
      BEGIN TRANSACTION;
      UPDATE lakefeed.progress SET batch = @batch, applied_at = @now, held_at = @now WHERE id = 'b9be444cb900d386' AND holder = @me;
      IF NOT EXISTS (SELECT 1 FROM lakefeed.progress WHERE id = 'b9be444cb900d386' AND holder = @me)
        THROW 50004, N'Another run took this table over.', 1;
      IF JSON_VALUE(@doc, '$.mode') = 'replace' DELETE FROM [Shop_o'x]]].[a"`]]';_GO_--${x}\];
      INSERT INTO [Shop_o'x]]].[a"`]]';_GO_--${x}\] SELECT [Id] FROM lakefeed.stage_b9be444cb900d386;
      COMMIT;
      SET @batch = @batch + 1;
    END
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'b9be444cb900d386' AND holder = @me;
  END TRY
  BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    UPDATE lakefeed.progress SET holder = NULL WHERE id = 'b9be444cb900d386' AND holder = @me;
    THROW;
  END CATCH
END
GO

/* The Data Factory pipeline. Fill in the linked service.
{
  "name": "lakefeed_80f648a6",
  "properties": {
    "parameters": {"folder": {"type": "string"}, "file": {"type": "string"}},
    "activities": [{
      "name": "Apply",
      "type": "SqlServerStoredProcedure",
      "linkedServiceName": {"referenceName": "<the pool's linked service>", "type": "LinkedServiceReference"},
      "policy": {"timeout": "0.02:00:00", "retry": 60, "retryIntervalInSeconds": 60},
      "typeProperties": {
        "storedProcedureName": "[lakefeed].[apply_manifest]",
        "storedProcedureParameters": {
          "folder": {"type": "String", "value": {"type": "Expression", "value": "@pipeline().parameters.folder"}},
          "file": {"type": "String", "value": {"type": "Expression", "value": "@pipeline().parameters.file"}}
        }
      }
    }]
  }
}
*/

/* Its storage event trigger. Fill in the subscription and the resource group.
{
  "name": "lakefeed_80f648a6_manifests",
  "properties": {
    "type": "BlobEventsTrigger",
    "typeProperties": {
      "scope": "/subscriptions/<subscription>/resourceGroups/<group>/providers/Microsoft.Storage/storageAccounts/acct",
      "events": ["Microsoft.Storage.BlobCreated"],
      "blobPathBeginsWith": "/lake/blobs/erp/delta/",
      "blobPathEndsWith": ".manifest.json",
      "ignoreEmptyBlobs": true
    },
    "pipelines": [{
      "pipelineReference": {"referenceName": "lakefeed_80f648a6", "type": "PipelineReference"},
      "parameters": {"folder": "@triggerBody().folderPath", "file": "@triggerBody().fileName"}
    }]
  }
}
*/
