# The cluster, ClickHouse, Grafana, the gateway and the workers, on one machine. docs/operations.md has the rest.
#
#   ./secrets.sh
#   docker compose up -d --build --scale executor=3
#   docker compose run --rm admin publish /agents/shop --force
name: skillbus

x-node: &node
  image: nats:2.15.3-alpine
  working_dir: /etc/skillbus
  command: [nats-server, -c, cluster.conf]
  restart: unless-stopped
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
    interval: 3s
    start_period: 2m

x-node-settings: &node-settings
  SKILLBUS_STORE_DIR: '"/data"'
  SKILLBUS_LISTEN: '"0.0.0.0:4222"'
  SKILLBUS_CLUSTER_LISTEN: '"0.0.0.0:6222"'
  SKILLBUS_MONITOR: '"127.0.0.1:8222"'
  SKILLBUS_ROUTES: '["nats://nats-1:6222", "nats://nats-2:6222", "nats://nats-3:6222"]'
  NATS_SYSTEM_PASSWORD: ${NATS_SYSTEM_PASSWORD:?run ./secrets.sh}
  NATS_ADMIN_PASSWORD: ${NATS_ADMIN_PASSWORD:?run ./secrets.sh}
  NATS_SERVE_PASSWORD: ${NATS_SERVE_PASSWORD:?run ./secrets.sh}
  NATS_ROUTER_PASSWORD: ${NATS_ROUTER_PASSWORD:?run ./secrets.sh}
  NATS_ASSEMBLER_PASSWORD: ${NATS_ASSEMBLER_PASSWORD:?run ./secrets.sh}
  NATS_EXECUTOR_PASSWORD: ${NATS_EXECUTOR_PASSWORD:?run ./secrets.sh}
  NATS_SUMMARIZER_PASSWORD: ${NATS_SUMMARIZER_PASSWORD:?run ./secrets.sh}
  NATS_TRACER_PASSWORD: ${NATS_TRACER_PASSWORD:?run ./secrets.sh}
  NATS_GATEWAY_PASSWORD: ${NATS_GATEWAY_PASSWORD:?run ./secrets.sh}
  NATS_SHOP_PASSWORD: ${NATS_SHOP_PASSWORD:?run ./secrets.sh}
  NATS_SHOP_ANN_PASSWORD: ${NATS_SHOP_ANN_PASSWORD:?run ./secrets.sh}

x-program: &program
  image: skillbus
  pull_policy: never
  # It reaps the children of command tools.
  init: true
  volumes: ["./nats/tls/ca.pem:/etc/skillbus/ca.pem:ro"]

x-worker: &worker
  <<: *program
  restart: unless-stopped
  # Longer than SKILLBUS_DRAIN.
  stop_grace_period: 40s
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8080/readyz"]
    interval: 10s

x-common: &common
  SKILLBUS_NATS_CA: /etc/skillbus/ca.pem

x-traces: &traces
  SKILLBUS_CLICKHOUSE_DSN: clickhouse://skillbus:${CLICKHOUSE_PASSWORD}@clickhouse:9000/skillbus

# These come from .env or from the shell.
x-model: &model
  OPENAI_BASE_URL:
  OPENAI_API_KEY:
  SKILLBUS_MODEL:
  SKILLBUS_SMALL_MODEL:
  SKILLBUS_FALLBACK_MODEL:
  SKILLBUS_EMBEDDING_MODEL:

# Add each name that your agents list under "env".
x-tools: &tools
  SHOP_URL: ${SHOP_URL:-http://shop:8090}

services:
  nats-1:
    <<: *node
    environment: {<<: *node-settings, SKILLBUS_NODE: nats-1}
    volumes: ["./nats:/etc/skillbus:ro", "nats-1:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-2:
    <<: *node
    environment: {<<: *node-settings, SKILLBUS_NODE: nats-2}
    volumes: ["./nats:/etc/skillbus:ro", "nats-2:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats-3:
    <<: *node
    environment: {<<: *node-settings, SKILLBUS_NODE: nats-3}
    volumes: ["./nats:/etc/skillbus:ro", "nats-3:/data"]
    ports: ["127.0.0.1:4224:4222"]

  clickhouse:
    image: clickhouse/clickhouse-server:26.8
    restart: unless-stopped
    environment:
      CLICKHOUSE_DB: skillbus
      CLICKHOUSE_USER: skillbus
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run ./secrets.sh}
    ulimits: {nofile: 262144}
    volumes: ["clickhouse:/var/lib/clickhouse"]

  grafana:
    image: grafana/grafana:13.2.0
    restart: unless-stopped
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./secrets.sh}
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
    volumes:
      - ./clickhouse/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./clickhouse/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

  # It builds the image, creates the streams, and ends.
  setup:
    <<: *program
    build: ..
    pull_policy: build
    command: [skillbus, setup]
    depends_on:
      nats-1: {condition: service_healthy}
      nats-2: {condition: service_healthy}
      nats-3: {condition: service_healthy}
    environment:
      <<: *common
      SKILLBUS_NATS_URL: &admin tls://admin:${NATS_ADMIN_PASSWORD}@nats-1:4222,tls://admin:${NATS_ADMIN_PASSWORD}@nats-2:4222,tls://admin:${NATS_ADMIN_PASSWORD}@nats-3:4222
      SKILLBUS_RETENTION_DAYS:

  # The command line: docker compose run --rm admin sql "SELECT count() FROM turns"
  admin:
    <<: *program
    profiles: [admin]
    entrypoint: [skillbus]
    volumes: ["./nats/tls/ca.pem:/etc/skillbus/ca.pem:ro", "${AGENTS:-../examples}:/agents:ro"]
    environment:
      <<: [*common, *traces, *model, *tools]
      SKILLBUS_NATS_URL: *admin

  gateway:
    <<: *worker
    command: [gateway, --http, ":8080"]
    # To scale it, give a range of ports, as GATEWAY_PORTS=8080-8082.
    ports: ["127.0.0.1:${GATEWAY_PORTS:-8080}:8080"]
    environment:
      <<: [*common, *traces]
      SKILLBUS_NATS_URL: tls://gateway:${NATS_GATEWAY_PASSWORD}@nats-1:4222,tls://gateway:${NATS_GATEWAY_PASSWORD}@nats-2:4222,tls://gateway:${NATS_GATEWAY_PASSWORD}@nats-3:4222
      SKILLBUS_ADMIN_KEY: ${SKILLBUS_ADMIN_KEY:?run ./secrets.sh}

  router:
    <<: *worker
    command: [router, --http, ":8080"]
    environment:
      <<: [*common, *model]
      SKILLBUS_NATS_URL: tls://router:${NATS_ROUTER_PASSWORD}@nats-1:4222,tls://router:${NATS_ROUTER_PASSWORD}@nats-2:4222,tls://router:${NATS_ROUTER_PASSWORD}@nats-3:4222

  assembler:
    <<: *worker
    command: [assembler, --http, ":8080"]
    environment:
      <<: [*common, *tools]
      SKILLBUS_NATS_URL: tls://assembler:${NATS_ASSEMBLER_PASSWORD}@nats-1:4222,tls://assembler:${NATS_ASSEMBLER_PASSWORD}@nats-2:4222,tls://assembler:${NATS_ASSEMBLER_PASSWORD}@nats-3:4222

  executor:
    <<: *worker
    command: [executor, --http, ":8080"]
    environment:
      <<: [*common, *model, *tools]
      SKILLBUS_NATS_URL: tls://executor:${NATS_EXECUTOR_PASSWORD}@nats-1:4222,tls://executor:${NATS_EXECUTOR_PASSWORD}@nats-2:4222,tls://executor:${NATS_EXECUTOR_PASSWORD}@nats-3:4222

  summarizer:
    <<: *worker
    command: [summarizer, --http, ":8080"]
    environment:
      <<: [*common, *model]
      SKILLBUS_NATS_URL: tls://summarizer:${NATS_SUMMARIZER_PASSWORD}@nats-1:4222,tls://summarizer:${NATS_SUMMARIZER_PASSWORD}@nats-2:4222,tls://summarizer:${NATS_SUMMARIZER_PASSWORD}@nats-3:4222

  tracer:
    <<: *worker
    command: [tracer, --http, ":8080"]
    environment:
      <<: [*common, *traces]
      SKILLBUS_NATS_URL: tls://tracer:${NATS_TRACER_PASSWORD}@nats-1:4222,tls://tracer:${NATS_TRACER_PASSWORD}@nats-2:4222,tls://tracer:${NATS_TRACER_PASSWORD}@nats-3:4222

  # The back end of the example agent.
  shop:
    <<: *program
    restart: unless-stopped
    command: [shopd, -http, ":8090"]
    depends_on: [setup]

volumes:
  nats-1:
  nats-2:
  nats-3:
  clickhouse:
  grafana:
