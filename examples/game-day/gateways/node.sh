#!/bin/sh
# The hosts of a second Myrmex, which the game day's own Myrmex breaks: a database, three gateways, a balancer and an
# agent. On real hosts, each `restart` would be `systemctl restart`.
set -eu
name=$(hostname) here=/opt/game-day/gateways
# Every host sees this folder. It stands for the operator, who carries join tokens and the certificate between them.
desk=$here/desk
export PGDATA=/run/postgresql/data PGUSER=postgres PGHOST=127.0.0.1
export MYRMEX_URL=https://localhost:8443 MYRMEX_CA=$desk/tls_cert.pem MYRMEX_TOKEN=only-for-the-game-day
cd /

await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }

hand_over() { cat >"$desk/.$1" && mv "$desk/.$1" "$desk/$1"; }

collect() { await test -e "$desk/$1" && cat "$desk/$1"; }

# PostgreSQL refuses to run as root. An ordinary user's game day has no second account, so there it gets a namespace
# in which the one account has another number.
as_postgres() {
  if [ "$(stat -c %U /run/postgresql)" = postgres ]; then
    setpriv --reuid postgres --regid postgres --clear-groups "$@"
  else
    unshare --map-user=1 --map-group=1 "$@"
  fi
}

restart_database() {
  as_postgres pg_ctl stop --mode immediate >/dev/null 2>&1 || :
  while pgrep --ns $$ --nslist net -x postgres >/dev/null; do sleep 0.05; done
  as_postgres pg_ctl start --timeout 20 >>/run/postgresql.log 2>&1
}

begin_database() {
  install -d /run/postgresql
  chown postgres: /run/postgresql 2>/dev/null || :
  as_postgres initdb --username postgres --auth trust --encoding UTF8 --no-sync >/dev/null
  echo 'host postgres postgres 10.77.0.0/24 trust' >>$PGDATA/pg_hba.conf
  printf '%s\n' "listen_addresses = '*'" "unix_socket_directories = ''" >>$PGDATA/postgresql.conf
  restart_database
}

is_ready() { curl --silent --fail --max-time 2 --cacert "$MYRMEX_CA" "$MYRMEX_URL/readyz"; }

restart_gateway() {
  pid=$(cat /run/gateway.pid 2>/dev/null) || pid=none
  if grep -qs myrmex-gateway "/proc/$pid/cmdline"; then
    kill "$pid"
    await test ! -e "/proc/$pid"
  fi
  setsid myrmex-gateway --config /run/gw/gateway_config.json >>/run/gateway.log 2>&1 &
  echo $! >/run/gateway.pid
  await is_ready
}

begin_first_gateway() {
  await pg_isready --host db
  myrmex-gateway init --dir /run/gw --http-addr :8443 --database-url postgres://postgres@db/postgres
  # Short waits keep the game day short.
  keys='"gateway_timeout_seconds": 4, "heartbeat_seconds": 2, "metrics_enabled": true'
  sed -i "1a $keys, \"auth_token\": \"$MYRMEX_TOKEN\"," /run/gw/gateway_config.json
  mkdir -p $desk
  awk 1 /run/gw/tls_cert.pem /run/gw/tls_key.pem | hand_over balancer.pem
  hand_over tls_cert.pem </run/gw/tls_cert.pem
  hand_over host_key.pub </run/gw/host_key.pub
  restart_gateway
  for other in gw-2 gw-3; do myrmex gateway enroll $other | hand_over $other; done
  myrmex agent enroll worker | hand_over worker
}

begin_other_gateway() {
  myrmex-gateway join "$(collect "$name")" --dir /run/gw --http-addr :8443
  restart_gateway
}

begin_worker() {
  myrmex-agent join "$(collect worker)" --dir /run/worker
  myrmex-agent allow $here/allowlist.worker.json --yes --config /run/worker/agent_config.json
  setsid myrmex-agent --config /run/worker/agent_config.json >>/run/worker.log 2>&1 &
}

begin_balancer() {
  collect balancer.pem >/run/balancer.pem
  MYRMEX_PEM=/run/balancer.pem MYRMEX_GATEWAY_1=gw-1:8443 MYRMEX_GATEWAY_2=gw-2:8443 MYRMEX_GATEWAY_3=gw-3:8443 \
    MYRMEX_CONNECTIONS=200 setsid haproxy -db -f /opt/myrmex/haproxy.cfg >>/run/haproxy.log 2>&1 &
  await is_ready
}

ask() { curl --silent --fail --max-time 2 --cacert "$MYRMEX_CA" --header "Authorization: Bearer $MYRMEX_TOKEN" "$MYRMEX_URL$1"; }

case "$name $*" in
  'db begin') begin_database ;;
  'db restart') restart_database ;;
  'gw-1 begin') begin_first_gateway ;;
  gw-?' begin') begin_other_gateway ;;
  gw-?' restart') restart_gateway ;;
  gw-?' role') ask /metrics | awk '$1 == "myrmex_gateway_leads" { print $2 ? "leader" : "follower" }' ;;
  gw-?' health') is_ready >/dev/null && ask /api/status ;;
  'worker begin') begin_worker ;;
  'worker append '*) echo "<$3>" >>"/run/$2" ;;
  'worker list '*) cat "/run/$2" 2>/dev/null || : ;;
  'client begin') begin_balancer ;;
  'client verify') myrmex audit verify --gateway --host-key $desk/host_key.pub && myrmex audit verify --agent worker ;;
  *) echo "node.sh: $name has no \"$*\"" >&2; exit 2 ;;
esac
