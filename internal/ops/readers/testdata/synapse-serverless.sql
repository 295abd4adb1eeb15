-- Written by lakefeed sql synapse-serverless. It can be run again.
-- Run it on the serverless endpoint. Those who query the views need the role Storage Blob Data Reader.

USE master;
GO
IF DB_ID(N'Büro') IS NULL CREATE DATABASE [Büro] COLLATE Latin1_General_100_CI_AS_SC_UTF8;
GO
USE [Büro];
GO
IF NOT EXISTS (SELECT 1 FROM sys.external_data_sources WHERE name = 'lakefeed_80f648a6')
  CREATE EXTERNAL DATA SOURCE lakefeed_80f648a6 WITH (LOCATION = N'https://acct.blob.core.windows.net/lake/erp/delta/');
GO

IF SCHEMA_ID(N'dbo') IS NULL EXEC(N'CREATE SCHEMA [dbo]');
GO

CREATE OR ALTER VIEW [dbo].[订单] AS
SELECT * FROM OPENROWSET(BULK N'Büro.dbo.订单/', DATA_SOURCE = 'lakefeed_80f648a6', FORMAT = 'DELTA')
WITH (
  [Id] int
) AS t;
GO

USE master;
GO
IF DB_ID(N'Shop') IS NULL CREATE DATABASE [Shop] COLLATE Latin1_General_100_CI_AS_SC_UTF8;
GO
USE [Shop];
GO
IF NOT EXISTS (SELECT 1 FROM sys.external_data_sources WHERE name = 'lakefeed_80f648a6')
  CREATE EXTERNAL DATA SOURCE lakefeed_80f648a6 WITH (LOCATION = N'https://acct.blob.core.windows.net/lake/erp/delta/');
GO

IF SCHEMA_ID(N'dbo') IS NULL EXEC(N'CREATE SCHEMA [dbo]');
GO

CREATE OR ALTER VIEW [dbo].[Order Details] AS
SELECT * FROM OPENROWSET(BULK N'Shop.dbo.Order Details/', DATA_SOURCE = 'lakefeed_80f648a6', FORMAT = 'DELTA')
WITH (
  [Id] int,
  [No.] int '$."No."',
  [it's_"a]]] int '$."it''s_\"a]"'
) AS t;
GO

CREATE OR ALTER VIEW [dbo].[Order_Details] AS
SELECT * FROM OPENROWSET(BULK N'Shop.dbo.Order_Details/', DATA_SOURCE = 'lakefeed_80f648a6', FORMAT = 'DELTA')
WITH (
  [Id] int
) AS t;
GO

CREATE OR ALTER VIEW [dbo].[Orders] AS
SELECT * FROM OPENROWSET(BULK N'Shop.dbo.Orders/', DATA_SOURCE = 'lakefeed_80f648a6', FORMAT = 'DELTA')
WITH (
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
  [City] varchar(120) COLLATE Latin1_General_100_BIN2_UTF8,
  [Code] varchar(64) COLLATE Latin1_General_100_BIN2_UTF8,
  [Remark] varchar(max) COLLATE Latin1_General_100_BIN2_UTF8,
  [Body] varchar(max) COLLATE Latin1_General_100_BIN2_UTF8,
  [Guid] varchar(64) COLLATE Latin1_General_100_BIN2_UTF8,
  [Cutoff] varchar(64) COLLATE Latin1_General_100_BIN2_UTF8,
  [Thumb] varbinary(500),
  [Scan] varbinary(max)
) AS t;
GO

IF SCHEMA_ID(N'o''x]') IS NULL EXEC(N'CREATE SCHEMA [o''x]]]');
GO

-- The source's "Shop.o'x].a\"`]';\nGO\n--${x}\\".
CREATE OR ALTER VIEW [o'x]]].[a"`]]';_GO_--${x}\] AS
SELECT * FROM OPENROWSET(BULK N'Shop.o''x~5D.a~22`~5D'';~0AGO~0A--$~7Bx~7D~5C/', DATA_SOURCE = 'lakefeed_80f648a6', FORMAT = 'DELTA')
WITH (
  [Id] int
) AS t;
GO
