# Written by lakefeed sql fabric. It can be run again.
# Run it in a PySpark notebook whose default lakehouse is the one for these tables.

# The SQL endpoint and Direct Lake need neither setting. For all of Spark, copy both into the workspace's default environment.
# datetime values are stored as UTC, and another time zone would shift them.
spark.conf.set("spark.sql.session.timeZone", "UTC")
# Files that lakefeed's first release wrote don't name their calendar, and Spark would refuse their oldest dates.
spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")

# The SQL endpoint cuts a value at 8,000 bytes, with no error. Read these columns through Spark if theirs are longer:
#   "Shop.dbo.Orders": "Remark", "Body", "Scan"

# The lakehouse finds those under Tables by itself. This reads each, and prints how many rows it has.
for folder in [
    "Tables/Shop_dbo/Orders",
]:
    print(folder, spark.read.format("delta").load(folder).count())
