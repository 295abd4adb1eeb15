"""Answers each line of JSON with {result} or {error}: an Iceberg table read, or a REST catalog started.

The catalog is a thin server over pyiceberg, which parses each request, checks its
requirements and applies its updates.
"""

import datetime
import decimal
import json
import os
import sys
import threading
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote_plus, urlsplit

import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.catalog.rest import CreateTableRequest, RestCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table import CommitTableRequest, StaticTable
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

COMPARE = {
    "=": expressions.EqualTo, "!=": expressions.NotEqualTo, "<": expressions.LessThan,
    "<=": expressions.LessThanOrEqual, ">": expressions.GreaterThan, ">=": expressions.GreaterThanOrEqual,
}
PARSE = {
    "boolean": lambda text: text == "true", "string": str, "binary": bytes.fromhex,
    "float": float, "double": float, "decimal": decimal.Decimal, "date": str,
    "timestamp": lambda text: datetime.datetime.fromisoformat(text).isoformat() + "+00:00",
    "timestamp_ntz": lambda text: datetime.datetime.fromisoformat(text).isoformat(),
}
SPELL = {"boolean": lambda v: str(v).lower(), "binary": bytes.hex, "decimal": lambda v: format(v, "f")}


class Files(PyArrowFileIO):
    """PyArrowFileIO alone takes all of container@account for the container."""

    @staticmethod
    def parse_location(location: str, properties: Any = None) -> tuple[str, str, str]:
        url = urlsplit(location)
        return url.scheme, url.netloc, url.netloc.partition("@")[0] + url.path


def delta_type(t: object) -> str:
    return {"int": "integer", "timestamptz": "timestamp", "timestamp": "timestamp_ntz"}.get(str(t), str(t).replace(" ", ""))


def cells(column: pa.ChunkedArray, kind: str) -> list[str | None]:
    if kind in ("date", "timestamp", "timestamp_ntz"):
        column = column.cast(pa.int32() if kind == "date" else pa.int64())
    return [None if v is None else SPELL.get(kind, str)(v) for v in column.to_pylist()]


def read(request: dict[str, Any]) -> dict[str, Any]:
    options = request["options"]
    if request["identifier"]:
        table = RestCatalog("test", **options).load_table(tuple(request["identifier"]))
    else:
        table = StaticTable.from_metadata(request["uri"], options)
    scan = table.scan()
    if request["version"] is not None:
        ids = [s.snapshot_id for s in table.snapshots() if s.summary["lakefeed.delta-version"] == str(request["version"])]
        if not ids:
            raise LookupError("no snapshot has that version")
        scan = table.scan(snapshot_id=ids[-1])
    types = {f.name: delta_type(f.field_type) for f in scan.projection().fields}
    kinds = {name: t.partition("(")[0] for name, t in types.items()}
    for f in request["filters"] or []:
        if f["op"] in COMPARE:
            scan = scan.filter(COMPARE[f["op"]](f["column"], PARSE.get(kinds[f["column"]], int)(f["value"])))
        else:
            scan = scan.filter((expressions.IsNull if f["op"] == "is null" else expressions.NotNull)(f["column"]))
    rows = scan.to_arrow()
    return {
        "columns": rows.column_names, "types": [types[name] for name in rows.column_names],
        "cells": [cells(rows[name], kinds[name]) for name in rows.column_names],
    }


class Refusal(Exception):
    """Holds a status and a message."""


class Catalog:
    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.namespaces: set[tuple[str, ...]] = set()
        self.tables: dict[tuple[str, ...], Any] = {}
        # How many more requests each token is good for, so that long runs see one expire.
        self.tokens = {settings["Token"]: sys.maxsize}

    def answer(self, method: str, target: str, token: str, body: bytes) -> object:
        url = urlsplit(target)
        if url.path == "/v1/oauth/tokens":
            return self.sign_in(parse_qs(body.decode()))
        if self.tokens.get(token, 0) <= 0:
            raise Refusal(401, f"{token} is no valid token")
        self.tokens[token] -= 1
        if url.path == "/v1/config":
            if parse_qs(url.query).get("warehouse") != [self.settings["Warehouse"]]:
                raise Refusal(404, "no such warehouse")
            return {"defaults": {}, "overrides": {"prefix": "tenant"}}
        match method, [unquote_plus(part) for part in url.path.split("/")[1:]]:
            case "POST", ["v1", "tenant", "namespaces"]:
                return self.create_namespace(tuple(json.loads(body)["namespace"]))
            case "GET", ["v1", "tenant", "namespaces", namespace]:
                return {"namespace": self.namespace(namespace)}
            case "POST", ["v1", "tenant", "namespaces", namespace, "tables"]:
                return self.create_table(self.namespace(namespace), CreateTableRequest.model_validate({
                    "partition-spec": None, "write-order": None, **json.loads(body)}))
            case "POST", ["v1", "tenant", "namespaces", namespace, "register"]:
                request = json.loads(body)
                key = (*self.namespace(namespace), request["name"])
                self.tables[key] = StaticTable.from_metadata(request["metadata-location"]).metadata
                return self.load(key)
            case _, ["v1", "tenant", "namespaces", namespace, "tables", name]:
                key = (*self.namespace(namespace), name)
                if key not in self.tables:
                    raise Refusal(404, "no such table")
                if method == "POST":
                    self.commit(key, json.loads(body))
                return self.load(key)
        raise Refusal(400, "no such route")

    def sign_in(self, form: dict[str, list[str]]) -> object:
        if (form["client_id"], form["client_secret"]) != ([self.settings["ClientID"]], [self.settings["ClientSecret"]]):
            raise Refusal(401, "invalid_client")
        token = uuid.uuid4().hex
        self.tokens[token] = 5
        return {"access_token": token, "token_type": "bearer"}

    def namespace(self, text: str) -> tuple[str, ...]:
        if (levels := tuple(text.split("\x1f"))) not in self.namespaces:
            raise Refusal(404, "no such namespace")
        return levels

    def create_namespace(self, levels: tuple[str, ...]) -> object:
        if levels in self.namespaces:
            raise Refusal(409, "the namespace exists")
        if len(levels) > 1:
            self.namespace("\x1f".join(levels[:-1]))
        self.namespaces.add(levels)
        return {"namespace": levels}

    def create_table(self, namespace: tuple[str, ...], request: CreateTableRequest) -> object:
        if (key := (*namespace, request.name)) in self.tables:
            raise Refusal(409, "the table exists")
        self.tables[key] = new_table_metadata(
            request.table_schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, request.location, dict(request.properties))
        return self.load(key)

    def commit(self, key: tuple[str, ...], body: dict[str, Any]) -> None:
        request = CommitTableRequest.model_validate({"identifier": {"namespace": key[:-1], "name": key[-1]}, **body})
        try:
            for requirement in request.requirements:
                requirement.validate(self.tables[key])
        except CommitFailedException as failure:
            raise Refusal(409, str(failure)) from failure
        known = {s.snapshot_id for s in self.tables[key].snapshots}
        for snapshot in (u.snapshot for u in request.updates if u.action == "add-snapshot"):
            if snapshot.parent_snapshot_id not in {None, *known}:
                raise Refusal(400, "the snapshot's parent is unknown")
            if snapshot.timestamp_ms < self.tables[key].last_updated_ms - 60_000:  # as in the Java and Rust libraries
                raise Refusal(400, "the snapshot is older than the table's last change")
            known.add(snapshot.snapshot_id)
        self.tables[key] = update_table_metadata(self.tables[key], request.updates, enforce_validation=True)

    def load(self, key: tuple[str, ...]) -> object:
        table = self.tables[key]
        return {"metadata-location": f"{table.location}/in-memory.metadata.json", "metadata": json.loads(table.model_dump_json())}


def serve(catalog: Catalog) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            try:
                status, reply = 200, catalog.answer(self.command, self.path, token, body)
            except Exception as failure:
                status, message = failure.args if isinstance(failure, Refusal) else (400, repr(failure))
                reply = {"error": {"message": message, "type": "Refusal", "code": status}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


for line in sys.stdin:
    try:
        asked = json.loads(line)
        answer = {"result": serve(Catalog(asked["serve"])) if asked["serve"] else read(asked)}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer), flush=True)
os._exit(0)  # Arrow's thread pools can hold up a normal exit
