-- Written by lakefeed sql snowflake. It can be run again.
-- Fill in what stands in <angle brackets>, and run it as ACCOUNTADMIN.

CREATE EXTERNAL VOLUME IF NOT EXISTS LAKEFEED_80F648A6
  STORAGE_LOCATIONS = ((
    NAME = 'lakefeed'
    STORAGE_PROVIDER = 'AZURE'
    STORAGE_BASE_URL = 'azure://acct.blob.core.windows.net/lake/erp/delta/'
    AZURE_TENANT_ID = '<tenant id>'
  ))
  ALLOW_WRITES = FALSE;

-- The first time, stop after the next statement, and
-- open AZURE_CONSENT_URL, and give the app AZURE_MULTI_TENANT_APP_NAME the role Storage Blob Data Reader.
DESCRIBE EXTERNAL VOLUME LAKEFEED_80F648A6;

CREATE CATALOG INTEGRATION IF NOT EXISTS LAKEFEED_DELTA
  CATALOG_SOURCE = OBJECT_STORE
  TABLE_FORMAT = DELTA
  ENABLED = TRUE
  REFRESH_INTERVAL_SECONDS = 30;

CREATE DATABASE IF NOT EXISTS "Büro";

CREATE SCHEMA IF NOT EXISTS "Büro"."DBO";

CREATE ICEBERG TABLE IF NOT EXISTS "Büro"."DBO"."订单"
  EXTERNAL_VOLUME = 'LAKEFEED_80F648A6'
  CATALOG = 'LAKEFEED_DELTA'
  BASE_LOCATION = 'Büro.dbo.订单/'
  AUTO_REFRESH = TRUE;

CREATE DATABASE IF NOT EXISTS "SHOP";

CREATE SCHEMA IF NOT EXISTS "SHOP"."DBO";

CREATE ICEBERG TABLE IF NOT EXISTS "SHOP"."DBO"."Order Details"
  EXTERNAL_VOLUME = 'LAKEFEED_80F648A6'
  CATALOG = 'LAKEFEED_DELTA'
  BASE_LOCATION = 'Shop.dbo.Order Details/'
  AUTO_REFRESH = TRUE;

CREATE ICEBERG TABLE IF NOT EXISTS "SHOP"."DBO"."ORDER_DETAILS"
  EXTERNAL_VOLUME = 'LAKEFEED_80F648A6'
  CATALOG = 'LAKEFEED_DELTA'
  BASE_LOCATION = 'Shop.dbo.Order_Details/'
  AUTO_REFRESH = TRUE;

CREATE ICEBERG TABLE IF NOT EXISTS "SHOP"."DBO"."ORDERS"
  EXTERNAL_VOLUME = 'LAKEFEED_80F648A6'
  CATALOG = 'LAKEFEED_DELTA'
  BASE_LOCATION = 'Shop.dbo.Orders/'
  AUTO_REFRESH = TRUE;
-- The table stores datetime values as UTC, and shows them shifted in other time zones. Query this view instead.
CREATE OR REPLACE VIEW "SHOP"."DBO"."ORDERS_WALL_CLOCK" COPY GRANTS AS SELECT
  "ID",
  "PAID",
  "LINES",
  "SERIAL",
  "WEIGHT",
  "RATE",
  "TOTAL",
  "DUE",
  TO_TIMESTAMP_NTZ(DATE_PART(EPOCH_MICROSECOND, "PLACED"), 6) AS "PLACED",
  "SENT",
  "CITY",
  "CODE",
  "REMARK",
  "BODY",
  "GUID",
  "CUTOFF",
  "THUMB",
  "SCAN"
FROM "SHOP"."DBO"."ORDERS";

CREATE SCHEMA IF NOT EXISTS "SHOP"."o'x]";

-- The source's "Shop.o'x].a\"`]';\nGO\n--${x}\\".
CREATE ICEBERG TABLE IF NOT EXISTS "SHOP"."o'x]"."a""`]';_GO_--${x}\"
  EXTERNAL_VOLUME = 'LAKEFEED_80F648A6'
  CATALOG = 'LAKEFEED_DELTA'
  BASE_LOCATION = 'Shop.o\'x~5D.a~22`~5D\';~0AGO~0A--$~7Bx~7D~5C/'
  AUTO_REFRESH = TRUE;

-- A refresh that has stopped raises no error, so run this now and then. Each executionState should be RUNNING.
SELECT '"Büro"."DBO"."订单"' AS name, SYSTEM$AUTO_REFRESH_STATUS('"Büro"."DBO"."订单"') AS status
UNION ALL SELECT '"SHOP"."DBO"."Order Details"' AS name, SYSTEM$AUTO_REFRESH_STATUS('"SHOP"."DBO"."Order Details"') AS status
UNION ALL SELECT '"SHOP"."DBO"."ORDER_DETAILS"' AS name, SYSTEM$AUTO_REFRESH_STATUS('"SHOP"."DBO"."ORDER_DETAILS"') AS status
UNION ALL SELECT '"SHOP"."DBO"."ORDERS"' AS name, SYSTEM$AUTO_REFRESH_STATUS('"SHOP"."DBO"."ORDERS"') AS status
UNION ALL SELECT '"SHOP"."o\'x]"."a""`]\';_GO_--${x}\\"' AS name, SYSTEM$AUTO_REFRESH_STATUS('"SHOP"."o\'x]"."a""`]\';_GO_--${x}\\"') AS status;

-- Snowflake now refreshes each table every 30 seconds. To refresh one by hand, or to restart its refresh:
--   ALTER ICEBERG TABLE "SHOP"."o'x]"."a""`]';_GO_--${x}\" SET AUTO_REFRESH = FALSE;
--   ALTER ICEBERG TABLE "SHOP"."o'x]"."a""`]';_GO_--${x}\" REFRESH;
--   ALTER ICEBERG TABLE "SHOP"."o'x]"."a""`]';_GO_--${x}\" SET AUTO_REFRESH = TRUE;
