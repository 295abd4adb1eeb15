name: Release

# A tag such as v1.2.0 makes a draft release. A run by hand only builds and tries the archives.
on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  VERSION: ${{ github.ref_type == 'tag' && github.ref_name || format('0.0.0+g{0}', github.sha) }}

jobs:
  linux:
    runs-on: ${{ matrix.os }}
    # The program needs a libstdc++ as new as this image's.
    container: golang:1.26-bookworm
    timeout-minutes: 30
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    env:
      GOFLAGS: -buildvcs=false # the checkout belongs to another user
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install --yes --no-install-recommends dpkg-dev
      - run: scripts/dist.sh
      - run: apt-get install --yes ./dist/*.deb && lakefeed --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/lakefeed_*

  windows:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - run: micromamba create --yes --prefix "$RUNNER_TEMP/mingw" --channel conda-forge gxx_impl_win-64=14
      - run: PATH=$RUNNER_TEMP/mingw/bin:$PATH scripts/dist.sh
        env:
          GOOS: windows
          CC: x86_64-w64-mingw32-gcc
          CXX: x86_64-w64-mingw32-g++
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/lakefeed_*

  windows-service:
    needs: windows
    runs-on: windows-2022
    timeout-minutes: 20
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/download-artifact@v5
        with:
          name: windows
      - run: 7z x lakefeed_*.zip
      - run: go build -o bin/ ./cmd/sqlsim
      - run: scripts/try-service.sh lakefeed_*/lakefeed.exe bin/sqlsim.exe

  publish:
    if: github.ref_type == 'tag'
    needs: [linux, windows-service]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum lakefeed_* > SHA256SUMS
      - run: gh release create "$VERSION" --draft --verify-tag --title "$VERSION" --notes 'See CHANGELOG.md in the archive.' lakefeed_* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
