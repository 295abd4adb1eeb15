# Written by lakefeed sql fabric. It can be run again.
# Run it in a PySpark notebook whose default lakehouse is the one for these tables.

# The SQL endpoint and Direct Lake need neither setting. For all of Spark, copy both into the workspace's default environment.
# datetime values are stored as UTC, and another time zone would shift them.
spark.conf.set("spark.sql.session.timeZone", "UTC")
# Files that lakefeed's first release wrote don't name their calendar, and Spark would refuse their oldest dates.
spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")

# The SQL endpoint cuts a value at 8,000 bytes, with no error. Read these columns through Spark if theirs are longer:
#   "Shop.dbo.Orders": "Remark", "Body", "Scan"

# Fill in the ID of a Fabric connection to this location. The lakehouse must have schemas.
kind, place = "adlsGen2", {"location": "https://acct.dfs.core.windows.net", "connectionId": "<connection id>"}
shortcuts = [
    ("Shop_dbo", "Order_Details_def1142a", "/lake/erp/delta/Shop.dbo.Order Details"),
    ("Shop_dbo", "Order_Details_9624521c", "/lake/erp/delta/Shop.dbo.Order_Details"),
    ("Shop_dbo", "Orders", "/lake/erp/delta/Shop.dbo.Orders"),
]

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
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS `{schema}`")
for schema, name, subpath in shortcuts:
    reply = call("GET", f"{url}/Tables/{schema}/{name}")
    if reply.status_code == 404:
        reply = call("POST", url, {"path": f"Tables/{schema}", "name": name, "target": {kind: {**place, "subpath": subpath}}})
    elif reply.ok and reply.json()["target"].get(kind, {}).get("subpath", "").strip("/") != subpath.strip("/"):
        raise RuntimeError(f"{schema}.{name} leads elsewhere. Name another schema with lakefeed sql fabric --schema")
    if not reply.ok:
        raise RuntimeError(f"{schema}.{name}: HTTP {reply.status_code} {reply.text}")
