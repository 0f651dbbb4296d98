# PostgreSQL, three gateways and HAProxy. docs/reference/containers.md has the steps.
name: myrmex-several

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment # Agents and people reach the balancer here. The certificate is made for this name at the first start.
  MYRMEX_PUBLIC_URL: ${MYRMEX_PUBLIC_URL:-https://balancer:8443}
  MYRMEX_SETTINGS: /etc/myrmex/settings.json
  MYRMEX_DATABASE_URL: postgres://myrmex:${MYRMEX_DATABASE_PASSWORD:?set it in .env}@database/myrmex
  MYRMEX_JOIN_SECRET: ${MYRMEX_JOIN_SECRET:?set it in .env}
  MYRMEX_FIRST_GATEWAY: gw-1
  MYRMEX_PEM: /var/lib/myrmex-tls/myrmex.pem

x-gateway: &gateway
  <<: *hardened
  build: { context: ../.., dockerfile: deploy/docker/gateway.Dockerfile }
  networks: [default, store]
  depends_on:
    database: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, -e, "require('net').connect(8443, '127.0.0.1', process.exit)"]
    interval: 5s
    start_period: 5m
  # It drains for up to drain_seconds, which is 300 unless gateway.json says otherwise.
  stop_grace_period: 330s

x-mounts:
  - &settings ./gateway.json:/etc/myrmex/settings.json:ro
  - &tls tls:/var/lib/myrmex-tls

services:
  database:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: myrmex
      POSTGRES_PASSWORD: ${MYRMEX_DATABASE_PASSWORD:?set it in .env}
    networks: [store]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, myrmex]
      interval: 2s
      start_period: 1m

  gw-1:
    <<: *gateway
    hostname: gw-1
    environment: { <<: *environment, MYRMEX_GATEWAY_NAME: gw-1 }
    volumes: ["gw-1:/var/lib/myrmex", *settings, *tls]

  gw-2:
    <<: *gateway
    hostname: gw-2
    environment: { <<: *environment, MYRMEX_GATEWAY_NAME: gw-2 }
    volumes: ["gw-2:/var/lib/myrmex", *settings, *tls]

  gw-3:
    <<: *gateway
    hostname: gw-3
    environment: { <<: *environment, MYRMEX_GATEWAY_NAME: gw-3 }
    volumes: ["gw-3:/var/lib/myrmex", *settings, *tls]

  balancer:
    <<: *hardened
    image: haproxy:2.6
    # The gateways' user, who owns the certificate's key.
    user: "1000:1000"
    environment:
      MYRMEX_GATEWAY_1: gw-1:8443
      MYRMEX_GATEWAY_2: gw-2:8443
      MYRMEX_GATEWAY_3: gw-3:8443
      MYRMEX_PEM: /var/lib/myrmex-tls/myrmex.pem
      MYRMEX_DNS: 127.0.0.11:53
    depends_on:
      gw-1: { condition: service_healthy }
    ports: ["${MYRMEX_LISTEN:-127.0.0.1:8443}:8443"]
    ulimits: { nofile: 65536 }
    volumes:
      - ../haproxy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
      - tls:/var/lib/myrmex-tls:ro

  agent:
    extends: { file: compose.yaml, service: agent }

networks:
  store: { internal: true }

volumes:
  database:
  gw-1:
  gw-2:
  gw-3:
  tls:
  agent:
