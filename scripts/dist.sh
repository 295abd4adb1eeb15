#!/usr/bin/env bash
# Builds a release into dist/: an archive, a .deb on Linux, and SHA256SUMS.
#
#   scripts/dist.sh
#   VERSION=1.2.0 scripts/dist.sh
#   GOOS=windows CC=x86_64-w64-mingw32-gcc CXX=x86_64-w64-mingw32-g++ scripts/dist.sh
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

os=$(go env GOOS) arch=$(go env GOARCH)
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' 2>/dev/null || echo "0.0.0+g$(git rev-parse --short HEAD 2>/dev/null || echo unknown)")}
version=${version#v}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
  echo "VERSION must look like 1.2.0" >&2
  exit 2
fi

name=lakefeed_${version}_${os}_${arch}
out=${DIST:-dist}
mkdir -p "$out"
out=$(cd "$out" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
scripts/notices.sh >"$stage/NOTICES.txt"
papers=(README.md CHANGELOG.md docs config/lakefeed.schema.json "$stage/NOTICES.txt")

build() {
  local flags="-s -w -X github.com/lakefeed/lakefeed/internal/ops/cli.version=$version"
  if [[ $os == windows ]]; then
    flags+=" -extldflags=-lpthread" # DuckDB's library needs it, and not every MinGW adds it
  fi
  CGO_ENABLED=1 go build -trimpath -ldflags "$flags" -o "$stage/$name/" ./cmd/lakefeed
  cp -R "${papers[@]}" "$stage/$name/"
}

archive() {
  if [[ $os == windows ]]; then
    rm -f "$out/$name.zip"
    (cd "$stage" && zip -qr "$out/$name.zip" "$name")
  else
    tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
  fi
}

# The package has no unit, since a unit needs a config: `lakefeed service install` writes it.
deb() {
  local root=$stage/deb program=$stage/$name/lakefeed libraries
  install -D "$program" "$root/usr/bin/lakefeed"
  mkdir -p "$root/DEBIAN" "$root/usr/share/doc/lakefeed" "$root/usr/share/bash-completion/completions" "$stage/debian"
  cp -R "${papers[@]}" "$root/usr/share/doc/lakefeed/"
  "$program" completion bash >"$root/usr/share/bash-completion/completions/lakefeed"
  echo "Source: lakefeed" >"$stage/debian/control"
  libraries=$(cd "$stage" && dpkg-shlibdeps -O "$program" 2>/dev/null)
  cat >"$root/DEBIAN/control" <<CONTROL
Package: lakefeed
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${MAINTAINER:-The lakefeed authors}
Section: database
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Description: keeps Delta Lake tables equal to SQL Server tables
 Follows Change Tracking and CDC, and writes to local disk, Azure or S3.
CONTROL
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/lakefeed_${version}_$arch.deb" >/dev/null
}

build
archive
if [[ $os == linux ]]; then
  if [[ $os/$arch == "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]] && command -v dpkg-shlibdeps >/dev/null; then
    deb
  else
    echo "No .deb: that needs a native build and Debian's dpkg-dev." >&2
  fi
fi
cd "$out"
if command -v sha256sum >/dev/null; then
  sha256sum "lakefeed_${version}_"* >SHA256SUMS
else
  shasum -a 256 "lakefeed_${version}_"* >SHA256SUMS
fi
cat SHA256SUMS
