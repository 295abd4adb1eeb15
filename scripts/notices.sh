#!/usr/bin/env bash
# Prints the licence notices of all that is linked into lakefeed, for GOOS and GOARCH.
#
# DuckDB's Go module holds compiled libraries without their notices, so deploy/notices has those.
# After an upgrade of DuckDB, write them anew from its source:
#
#   scripts/notices.sh DUCKDB_SOURCE_FOLDER > deploy/notices/duckdb.txt
set -euo pipefail
export LC_ALL=C CGO_ENABLED=1
root=$(cd "$(dirname "$0")/.." && pwd)

names=('(' -iname 'licen[cs]e*' -o -iname 'unlicense*' -o -iname 'notice*' -o -iname 'copying*' -o -iname 'patents*' ')' ! -name '*.go' -type f)

# notice TITLE FILE
notice() {
  printf '\n======== %s\n\n' "$1"
  cat "$2"
}

duckdb="DuckDB, as in $(go -C "$root" list -m github.com/duckdb/duckdb-go-bindings)"
if (($#)); then
  cd "$1"
  echo "$duckdb"
  find LICENSE src third_party extension/{autocomplete,core_functions,icu,json,parquet} "${names[@]}" | sort |
    while read -r file; do notice "DuckDB: $file" "$file"; done
  exit
fi

cd "$root"
if [[ $(head -n 1 deploy/notices/duckdb.txt) != "$duckdb" ]]; then
  echo "deploy/notices/duckdb.txt is for another version of DuckDB. The top of $0 says how to renew it." >&2
  exit 1
fi

echo "lakefeed contains the following software of others. A Go module's source is had with: go mod download PATH@VERSION"
notice "Go" "$(go env GOROOT)/LICENSE"
# A package may have a licence of its own, in any folder up to its module's.
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/lakefeed |
  while IFS='|' read -r module top folder; do
    while ((${#folder} >= ${#top})); do
      echo "$module|$top|$folder"
      folder=${folder%[/\\]*}
    done
  done | sort -u |
  while IFS='|' read -r module top folder; do
    files=$(find "$folder" -maxdepth 1 "${names[@]}" | sort)
    if [[ $files ]]; then
      while read -r file; do notice "$module: ${file:${#top}+1}" "$file"; done <<<"$files"
    elif [[ $folder == "$top" ]]; then
      echo "$module has no licence file" >&2
      exit 1
    fi
  done
echo
cat deploy/notices/duckdb.txt
if [[ $(go env GOOS) == windows ]]; then
  cat deploy/notices/mingw-w64.txt
fi
