name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/toolchains
      - run: .ci/run

  # selftest and the capture tests, on servers that are as little like the defaults as can be.
  selftest:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          # The image of 2017 is reported to crash on the Linux runners' kernels.
          - {version: "2017", os: windows-2022}
          - {version: "2022", os: ubuntu-24.04}
          - {version: "2025", os: ubuntu-24.04}
    defaults:
      run:
        shell: bash
    env:
      MSSQL_VERSION: ${{ matrix.version }}
      MSSQL_COLLATION: Latin1_General_100_CS_AS
      MSSQL_TZ: America/New_York
      MSSQL_PASSWORD: Local-Pa55word
      LAKEFEED_TEST_MSSQL: sqlserver://sa:Local-Pa55word@127.0.0.1:1433?TrustServerCertificate=true
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - if: runner.os == 'Linux'
        run: docker compose up --wait sqlserver
      - if: runner.os == 'Windows'
        shell: pwsh
        run: Set-TimeZone -Id 'Eastern Standard Time'
      - if: runner.os == 'Windows'
        uses: tediousjs/setup-sqlserver@v4
        with:
          sqlserver-version: ${{ matrix.version }}
          sa-password: ${{ env.MSSQL_PASSWORD }}
          db-collation: ${{ env.MSSQL_COLLATION }}
          install-updates: true
      - if: runner.os == 'Windows'
        shell: pwsh
        run: Start-Service SQLSERVERAGENT
      - id: build
        run: go build -o bin/ ./cmd/lakefeed
      - name: Run selftest
        run: |
          cat > test-server.yaml <<'END'
          connection_information: {server_name_or_ip: 127.0.0.1, username: sa, password: "${MSSQL_PASSWORD}", trust_server_certificate: true}
          END
          bin/lakefeed selftest --config test-server.yaml --yes --json | tee report.json
      # A skip fails no run, so without this a server with no Agent would pass.
      - name: Check what selftest tried
        run: |
          jq --exit-status '.server.collation == env.MSSQL_COLLATION and .server.utc_offset != "+00:00"
            and all(.checks[] | select(.check | test("^cdc|sql enable grants")); .status == "PASS")' report.json
      - if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: go test -timeout 90m -parallel 4 ./capture
      - if: failure() && runner.os == 'Linux'
        run: docker compose logs

  # The end-to-end suite, with SQL Server in the simulator's place.
  sql-server:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        version: ["2019", "2022", "2025"]
    env:
      MSSQL_VERSION: ${{ matrix.version }}
      MSSQL_PASSWORD: Local-Pa55word
      LAKEFEED_TEST_MSSQL: sqlserver://sa:Local-Pa55word@127.0.0.1:1433?TrustServerCertificate=true
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/toolchains
      - run: docker compose up --wait sqlserver
      - run: make test PKG=./internal/testing/e2e/... TESTFLAGS='-timeout 80m'
      - if: failure()
        run: docker compose logs

  local-stack:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --detach
      - name: Wait for changes to pass through the queue
        run: timeout 300 sh -c 'until docker compose exec -T lakefeed nats consumer report LAKEFEED | grep Payments; do sleep 5; done'
      - run: docker compose exec -T lakefeed lakefeed status
      - name: Check that every table is healthy
        run: docker compose stop lakefeed && docker compose run --rm --no-deps -T lakefeed sync
      - if: failure()
        run: docker compose logs

  windows:
    # This image's own GCC links DuckDB's prebuilt library; MSYS2's GCC 16 does not.
    runs-on: windows-2022
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go vet ./...
      - run: go build -o bin/ ./cmd/...
      - run: scripts/try-service.sh bin/lakefeed.exe bin/sqlsim.exe
        shell: bash
      # The readers and object stores are not installed here, so their tests must be free to skip.
      - run: CI=false go test -timeout 30m ./...
        shell: bash
