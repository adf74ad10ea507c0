# `make compose-up` writes the secrets to .env and starts this. See docs/how-to/run-the-service.md.
name: queueing

x-queueing: &queueing
  build:
    context: .
    args:
      PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  QUEUEING_DATABASE_URL: postgresql://queueing:${POSTGRES_PASSWORD:?run make compose-up}@postgres:5432/queueing

x-redis: &redis
  QUEUEING_REDIS_URL: redis://:${REDIS_PASSWORD:?run make compose-up}@redis:6379/0

x-after-migration: &after-migration
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-health: &health
  interval: 5s
  timeout: 15s
  retries: 6
  # A busy machine can need over a minute. A quick start waits no longer for this.
  start_period: 3m

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:18}
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: queueing
      POSTGRES_DB: queueing
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make compose-up}
      # The default of version 18. An older POSTGRES_IMAGE would otherwise keep its data outside the volume.
      PGDATA: /var/lib/postgresql/18/docker
    volumes:
      - postgres:/var/lib/postgresql
    shm_size: 256m
    healthcheck:
      <<: *health
      # Over TCP, because the image's first start runs a passing server on the Unix socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, queueing]
    restart: unless-stopped

  # Redis carries only wake-up calls, so it keeps nothing.
  redis:
    image: ${REDIS_IMAGE:-redis:8}
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?run make compose-up}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make compose-up}
    # Some of its images declare a volume here, and each `down` would leave one behind.
    tmpfs: [/data]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
    restart: unless-stopped

  migrate:
    <<: *queueing
    command: [queueing, migrate]
    environment:
      <<: *database
      QUEUEING_DASHBOARD_PASSWORD: ${QUEUEING_DASHBOARD_PASSWORD:?run make compose-up}
    depends_on:
      postgres: {condition: service_healthy}
    restart: "no"

  api:
    <<: *queueing
    command: [queueing, api, --host, 0.0.0.0, --port, "8080", --local-port, "8081"]
    stop_grace_period: 20s # It drains for up to 15 s.
    environment:
      <<: [*database, *redis]
      QUEUEING_ADMIN_TOKEN: ${QUEUEING_ADMIN_TOKEN:?run make compose-up}
      QUEUEING_TLS_CERT: ${QUEUEING_TLS_CERT:+/etc/queueing/tls.crt}
      QUEUEING_TLS_KEY: ${QUEUEING_TLS_KEY:+/etc/queueing/tls.key}
    volumes:
      - ${QUEUEING_TLS_CERT:-/dev/null}:/etc/queueing/tls.crt:ro
      - ${QUEUEING_TLS_KEY:-/dev/null}:/etc/queueing/tls.key:ro
    networks:
      default: {}
      agents:
        aliases: ["${QUEUEING_TLS_NAME:-api}"]
    ports:
      - ${QUEUEING_BIND:-127.0.0.1}:${QUEUEING_PORT:-8080}:8080
    depends_on: *after-migration
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client; api = http.client.HTTPConnection('127.0.0.1', 8081);
          api.request('GET', '/readyz'); raise SystemExit(api.getresponse().status != 200)
    restart: unless-stopped

  # More with: docker compose up --detach --scale worker=4
  worker:
    <<: *queueing
    command: [queueing, worker, --alive-file, /tmp/worker-alive]
    stop_grace_period: 20s
    environment:
      <<: [*database, *redis]
    depends_on: *after-migration
    healthcheck:
      <<: *health
      test: [CMD-SHELL, find /tmp/worker-alive -mmin -1 | grep -q .]
    restart: unless-stopped

  # It runs submitted commands, and is off unless .env has COMPOSE_PROFILES=agent and QUEUEING_AGENT_TOKEN.
  agent:
    <<: *queueing
    profiles: [agent]
    command: [
      queueing, agent, --data-dir, /var/lib/queueing-agent, --alive-file, /run/agent-alive,
      --label, "${QUEUEING_AGENT_LABELS:-pool=compose}",
    ]
    # Only root can run commands as another account, nobody, who cannot read the token and has no capabilities.
    user: "0"
    cap_add: [CHOWN, DAC_OVERRIDE, KILL, SETGID, SETUID, SYS_PTRACE]
    environment:
      QUEUEING_URL: http${QUEUEING_TLS_CERT:+s}://${QUEUEING_TLS_NAME:-api}:8080
      QUEUEING_CA_FILE: ${QUEUEING_CA_FILE:+/etc/queueing/ca.crt}
      QUEUEING_TOKEN: ${QUEUEING_AGENT_TOKEN:-}
      QUEUEING_AGENT_NAME: ${QUEUEING_AGENT_NAME:-compose}
    volumes:
      - agent:/var/lib/queueing-agent
      - ${QUEUEING_CA_FILE:-/dev/null}:/etc/queueing/ca.crt:ro
    # Postgres, Redis and Grafana are not on this network.
    networks: [agents]
    depends_on:
      api: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, find /run/agent-alive -mmin -1 | grep -q .]
    restart: unless-stopped

  grafana:
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.4.4}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run make compose-up}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run make compose-up}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      QUEUEING_DASHBOARD_PASSWORD: ${QUEUEING_DASHBOARD_PASSWORD:?run make compose-up}
    ports:
      - ${GRAFANA_BIND:-127.0.0.1}:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      migrate: {condition: service_completed_successfully}
    restart: unless-stopped

networks:
  agents:

volumes:
  agent:
  grafana:
  postgres:
