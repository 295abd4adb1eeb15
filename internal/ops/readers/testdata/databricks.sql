-- Written by lakefeed sql databricks. It can be run again.
-- Fill in the name of a Unity Catalog storage credential that can read the location.

CREATE EXTERNAL LOCATION IF NOT EXISTS lakefeed_80f648a6
  URL 'abfss://lake@acct.dfs.core.windows.net/erp/delta/'
  WITH (STORAGE CREDENTIAL `<storage credential>`);

CREATE CATALOG IF NOT EXISTS `büro`;

CREATE SCHEMA IF NOT EXISTS `büro`.`dbo`;

CREATE TABLE IF NOT EXISTS `büro`.`dbo`.`订单`
  USING DELTA
  LOCATION 'abfss://lake@acct.dfs.core.windows.net/erp/delta/Büro.dbo.订单/';

CREATE CATALOG IF NOT EXISTS `shop`;

CREATE SCHEMA IF NOT EXISTS `shop`.`dbo`;

-- The source's "Shop.dbo.Order Details".
CREATE TABLE IF NOT EXISTS `shop`.`dbo`.`order_details_def1142a`
  USING DELTA
  LOCATION 'abfss://lake@acct.dfs.core.windows.net/erp/delta/Shop.dbo.Order Details/';

-- The source's "Shop.dbo.Order_Details".
CREATE TABLE IF NOT EXISTS `shop`.`dbo`.`order_details_9624521c`
  USING DELTA
  LOCATION 'abfss://lake@acct.dfs.core.windows.net/erp/delta/Shop.dbo.Order_Details/';

CREATE TABLE IF NOT EXISTS `shop`.`dbo`.`orders`
  USING DELTA
  LOCATION 'abfss://lake@acct.dfs.core.windows.net/erp/delta/Shop.dbo.Orders/';
-- The table stores datetime values as UTC, and shows them shifted in other time zones. Query this view instead.
CREATE VIEW IF NOT EXISTS `shop`.`dbo`.`orders_wall_clock` AS SELECT 1 AS pending;
ALTER VIEW `shop`.`dbo`.`orders_wall_clock` AS SELECT
  `Id`,
  `Paid`,
  `Lines`,
  `Serial`,
  `Weight`,
  `Rate`,
  `Total`,
  `Due`,
  TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * unix_micros(`Placed`) AS `Placed`,
  `Sent`,
  `City`,
  `Code`,
  `Remark`,
  `Body`,
  `Guid`,
  `Cutoff`,
  `Thumb`,
  `Scan`
FROM `shop`.`dbo`.`orders`;

CREATE SCHEMA IF NOT EXISTS `shop`.`o'x]`;

-- The source's "Shop.o'x].a\"`]';\nGO\n--${x}\\".
CREATE TABLE IF NOT EXISTS `shop`.`o'x]`.`a"``]';_go_--$_x_\`
  USING DELTA
  LOCATION 'abfss://lake@acct.dfs.core.windows.net/erp/delta/Shop.o\'x~5D.a~22`~5D\';~0AGO~0A--$~7Bx~7D~5C/';

-- Files that lakefeed's first release wrote don't name their calendar. Spark then refuses or shifts their dates
-- before 1582 and times before 1900. To be rid of them, run lakefeed resync for each such table that keeps no history.
-- Until then, put this in the cluster's Spark config:
--   spark.sql.parquet.datetimeRebaseModeInRead CORRECTED
