"""Answers each line, a JSON string of SQL, with {result} or {error}. Takes the engine and its time zone."""

import importlib.resources
import json
import os
import re
import sys
from collections.abc import Callable

import deltalake
import duckdb
import pyarrow as pa

DELTA_TYPES = {
    "bool": "boolean", "int16": "short", "int32": "integer", "int64": "long", "date32[day]": "date",
    "string_view": "string", "large_string": "string", "binary_view": "binary", "large_binary": "binary",
}
SPELL = {"boolean": lambda v: str(v).lower(), "binary": bytes.hex, "decimal": lambda v: format(v, "f")}


def start_duckdb(zone: str) -> Callable[[str], pa.Table]:
    os.environ["HOME"] = os.getcwd()
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("avro", "delta", "iceberg"):
        folder = importlib.resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        db.install_extension(str(folder / f"{name}.duckdb_extension"))
        db.load_extension(name)
    db.execute("SET TimeZone = ?", [zone])
    return lambda sql: db.execute(sql).to_arrow_table()


def start_deltalake(zone: str) -> Callable[[str], pa.Table]:
    """A query names its table as "folder@version", and the version may be empty."""
    os.environ["TZ"] = zone

    def query(sql: str) -> pa.Table:
        name, folder, version = re.search(r'("([^"]+)@(\d*)")', sql).groups()
        table = deltalake.DeltaTable(folder, version=int(version) if version else None)
        return pa.table(deltalake.QueryBuilder().register("t", table).execute(sql.replace(name, "t")).read_all())

    return query


def delta_type(t: pa.DataType) -> str:
    if pa.types.is_decimal(t):
        return f"decimal({t.precision},{t.scale})"
    if pa.types.is_timestamp(t):
        return "timestamp" if t.tz else "timestamp_ntz"
    return DELTA_TYPES.get(str(t), str(t))


def cells(column: pa.ChunkedArray) -> list[str | None]:
    """Dates and timestamps stay numbers here; the caller spells them."""
    spell = SPELL.get(delta_type(column.type).partition("(")[0], str)
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
    return [None if v is None else spell(v) for v in column.to_pylist()]


run = {"duckdb": start_duckdb, "deltalake": start_deltalake}[sys.argv[1]](sys.argv[2])
for line in sys.stdin:
    try:
        rows = run(json.loads(line))
        types = [delta_type(t) for t in rows.schema.types]
        reply = {"result": {"columns": rows.column_names, "types": types, "cells": [cells(c) for c in rows.columns]}}
    except BaseException as failure:  # noqa: BLE001 - a panic in Rust is not an Exception
        reply = {"error": repr(failure)}
    print(json.dumps(reply), flush=True)
os._exit(0)  # the engines' thread pools can hold up a normal exit
