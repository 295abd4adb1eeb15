# SQL Server with a busy shop, replicated by lakefeed into the Azure Storage
# emulator. For trying things out; see docs/local-stack.md.
name: lakefeed

x-password: &password ${MSSQL_PASSWORD:-Local-Pa55word}

x-sql-server: &sql-server
  image: mcr.microsoft.com/mssql/server:${MSSQL_VERSION:-2022}-latest
  platform: linux/amd64
  volumes:
    - ./deploy/local:/stack:ro

# Azurite's published development account.
x-azure: &azure
  AZURE_ENDPOINT: http://azurite:10000/devstoreaccount1
  AZURE_ACCOUNT: devstoreaccount1
  AZURE_KEY: Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==
  AZURE_CONTAINER: lake

services:
  sqlserver:
    <<: *sql-server
    environment:
      ACCEPT_EULA: "Y"
      MSSQL_PID: Developer
      MSSQL_AGENT_ENABLED: "true" # CDC's capture job runs under the Agent
      MSSQL_COLLATION: ${MSSQL_COLLATION:-SQL_Latin1_General_CP1_CI_AS}
      TZ: ${MSSQL_TZ:-UTC}
      MSSQL_SA_PASSWORD: *password
      SQLCMDPASSWORD: *password
    ports:
      - 127.0.0.1:${MSSQL_PORT:-1433}:1433
    volumes:
      - ./deploy/local:/stack:ro
      - sqlserver:/var/opt/mssql
    healthcheck:
      test: [CMD, /opt/mssql-tools18/bin/sqlcmd, -S, 127.0.0.1, -U, sa, -C, -b, -i, /stack/ready.sql]
      interval: 5s
      timeout: 15s
      retries: 60

  seed:
    <<: *sql-server
    environment:
      SQLCMDPASSWORD: *password
    entrypoint: [/opt/mssql-tools18/bin/sqlcmd, -S, sqlserver, -U, sa, -C, -b, -I, -i, /stack/seed.sql]
    depends_on:
      sqlserver: {condition: service_healthy}

  workload:
    <<: *sql-server
    init: true
    environment:
      SQLCMDPASSWORD: *password
    entrypoint:
      - sh
      - -c
      - while sleep 1; do /opt/mssql-tools18/bin/sqlcmd -S sqlserver -U sa -C -b -I -d Shop -i /stack/workload.sql; done
    depends_on:
      seed: {condition: service_completed_successfully}

  azurite:
    image: &azurite mcr.microsoft.com/azure-storage/azurite:3.35.0
    command: [azurite-blob, --blobHost, 0.0.0.0, --location, /data, --silent, --disableTelemetry]
    ports:
      - 127.0.0.1:${AZURITE_PORT:-10000}:10000
    volumes:
      - azurite:/data

  create-container:
    image: *azurite
    environment: *azure
    command: [node, /stack/create-container.mjs]
    volumes:
      - ./deploy/local:/stack:ro
    depends_on: [azurite]

  lakefeed: &agent
    build:
      context: .
      target: with-nats
    environment:
      <<: *azure
      MSSQL_SERVER: sqlserver
      MSSQL_PASSWORD: *password
    volumes:
      - lakefeed:/var/lib/lakefeed
      - ./deploy/local/lakefeed.yaml:/var/lib/lakefeed/lakefeed.yaml:ro
    restart: on-failure
    stop_grace_period: 1m # commits in flight finish
    depends_on:
      seed: {condition: service_completed_successfully}
      create-container: {condition: service_completed_successfully}

  # Three agents on three NATS servers; see docs/cluster.md.
  member:
    <<: *agent
    profiles: [cluster]
    deploy:
      replicas: 3
    volumes: # each gets a volume of its own from the image
      - ./deploy/local/cluster.yaml:/var/lib/lakefeed/lakefeed.yaml:ro
    depends_on:
      seed: {condition: service_completed_successfully}
      create-container: {condition: service_completed_successfully}
      nats-1: {condition: service_started}
      nats-2: {condition: service_started}
      nats-3: {condition: service_started}

  nats-1: &nats
    image: nats:2.15
    profiles: [cluster]
    command: [--config, /stack/nats.conf, --name, nats-1]
    volumes:
      - ./deploy/local:/stack:ro
      - /data

  nats-2:
    <<: *nats
    command: [--config, /stack/nats.conf, --name, nats-2]

  nats-3:
    <<: *nats
    command: [--config, /stack/nats.conf, --name, nats-3]

volumes:
  sqlserver:
  azurite:
  lakefeed:
