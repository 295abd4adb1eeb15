#!/usr/bin/env bash
# Takes a Windows program through init, service install, status and stop, against the simulator.
# It needs Git Bash, an administrator, and a machine without a service called lakefeed.
#
#   scripts/try-service.sh bin/lakefeed.exe bin/sqlsim.exe
set -euxo pipefail
export MSSQL_PASSWORD=Local-Pa55word MSYS_NO_PATHCONV=1

work=$(mktemp -d -p "${RUNNER_TEMP:-/c}")
cp "$1" "$work/lakefeed.exe"
cp "$2" "$work/sqlsim.exe"
cd "$work"

cat >shop.sql <<'END'
CREATE DATABASE Shop
GO
ALTER DATABASE Shop SET CHANGE_TRACKING = ON
ALTER DATABASE Shop SET ALLOW_SNAPSHOT_ISOLATION ON
GO
USE Shop
CREATE TABLE Orders (Id int PRIMARY KEY)
ALTER TABLE Orders ENABLE CHANGE_TRACKING
INSERT Orders VALUES (1), (2), (3)
END
./sqlsim.exe --password "$MSSQL_PASSWORD" --listen 127.0.0.1:14330 --script shop.sql >sqlsim.log &
trap 'kill $! || true; cat logs/lakefeed.log' EXIT

# eventually COMMAND... tries for a minute.
eventually() {
  for _ in {1..60}; do
    if "$@"; then return; fi
    sleep 1
  done
  return 1
}

# shows STATE is true if status reports the table so.
shows() {
  ./lakefeed.exe status --json | grep "\"state\": \"$1\""
}

# serve FLAG... goes through a service's life.
serve() {
  ./lakefeed.exe service install "$@"
  reg add 'HKLM\SYSTEM\CurrentControlSet\Services\lakefeed' /v Environment /t REG_MULTI_SZ /d "MSSQL_PASSWORD=$MSSQL_PASSWORD" /f
  icacls . /grant 'NT SERVICE\lakefeed:(OI)(CI)M' # private files inherit nothing from this
  ./lakefeed.exe service start
  eventually shows streaming
  ./lakefeed.exe verify
  ./lakefeed.exe queue env >/dev/null
  ./lakefeed.exe service stop
  eventually shows stopped
  ./lakefeed.exe service uninstall
}

eventually grep listening sqlsim.log
./lakefeed.exe init --server 127.0.0.1,14330 --user sa --database Shop --trust-server-certificate
serve
# This account is no administrator, and meets the token that LocalSystem has left.
serve --user 'NT SERVICE\lakefeed'
