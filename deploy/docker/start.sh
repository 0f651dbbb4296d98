#!/bin/sh
# The entry point of both images. What a daemon makes for itself, once, lies in MYRMEX_STATE. The keys of the file
# MYRMEX_SETTINGS, which is plain JSON, are laid over that config at each start. docs/reference/containers.md lists
# the other variables.
set -eu

state=${MYRMEX_STATE:-/var/lib/myrmex/state}

fail() {
  echo "myrmex-start: $*" >&2
  exit 2
}

run() {
  # shellcheck disable=SC2016 # The expansions are JavaScript's.
  node -e '
    const { readFileSync, writeFileSync } = require("fs");
    const [effective, ...layers] = process.argv.slice(1).filter(Boolean);
    const config = Object.assign({}, ...layers.map((path) => JSON.parse(readFileSync(path, "utf8").trim())));
    const { MYRMEX_DATABASE_URL: database, MYRMEX_JOIN_SECRET: secret, MYRMEX_PEER_HOST: host } = process.env;
    if (database && config.http_addr) {
      if (secret) config.gateway_join_secret = "env:MYRMEX_JOIN_SECRET";
      if (host) config.peer_url = `https://${host.includes(":") ? `[${host}]` : host}:${config.http_addr.split(":").pop()}`;
    }
    writeFileSync(effective, JSON.stringify(config, null, 2) + "\n", { mode: 0o600 });
  ' "$state/effective_config.json" "$state/$1_config.json" "${MYRMEX_SETTINGS-}" || {
    # The agent starts all the same, and refuses the file: that is when it aborts the leases that it left.
    echo "myrmex-start: ${MYRMEX_SETTINGS:-the config} cannot be read as plain JSON; see above" >&2
    echo '"unreadable settings"' >"$state/effective_config.json" || :
  }
  exec "myrmex-$1" --config "$state/effective_config.json"
}

join() {
  if [ -e "$state/agent_config.json" ]; then
    echo "myrmex-start: this host has joined already; to start afresh, revoke it and remove $state" >&2
  elif [ -z "${MYRMEX_JOIN_TOKEN_FILE-}" ]; then
    myrmex-agent join - --dir "$state"
  else
    [ -f "$MYRMEX_JOIN_TOKEN_FILE" ] || fail "there is no join token at $MYRMEX_JOIN_TOKEN_FILE; make one with \"myrmex agent enroll\""
    myrmex-agent join - --dir "$state" <"$MYRMEX_JOIN_TOKEN_FILE"
  fi
}

# Runs "init" or "join" of the gateway.
make_gateway() {
  myrmex-gateway "$@" --http-addr "${MYRMEX_HTTP_ADDR:-:8443}" \
    --public-url "${MYRMEX_PUBLIC_URL:?set it to the https address at which agents reach the gateway}"
}

# Its folder gets its place only when it is whole. Its id has a random end, since a pod that lost its volume is another gateway.
join_gateways() {
  draft=$state.joining
  mkdir -p "$draft" && chmod 700 "$draft" || return
  [ -s "$draft/id" ] || echo "${MYRMEX_GATEWAY_NAME:-gw}-$(od -An -N3 -tx1 /dev/urandom | tr -d ' ')" >"$draft/id"
  find "$draft" -mindepth 1 -maxdepth 1 ! -name id ! -name 'host_key*' -exec rm -r {} +
  token=$(myrmex-gateway invite "$(cat "$draft/id")" --database-url env:MYRMEX_DATABASE_URL --join-secret env:MYRMEX_JOIN_SECRET) &&
    echo "$token" | make_gateway join - --dir "$draft" --database-url env:MYRMEX_DATABASE_URL &&
    mv -T "$draft" "$state"
}

# The first gateway takes an empty database, or moves its SQLite file there. Any other joins, and waits until it can.
share_database() {
  until [ -e "$state/gateway_config.json" ]; do
    if [ "${MYRMEX_GATEWAY_NAME-}" = "${MYRMEX_FIRST_GATEWAY-}" ]; then
      ! make_gateway init --tls --dir "$state" --database-url env:MYRMEX_DATABASE_URL || break
    fi
    join_gateways || sleep 2
  done
  if [ -e "$state/gateway.db" ] || [ -e "$state/gateway.db.moving" ]; then
    myrmex-gateway move --config "$state/gateway_config.json" --database-url env:MYRMEX_DATABASE_URL
  fi
}

# A balancer needs the certificate and its key, and must see none of the other keys.
share_certificate() {
  [ -n "${MYRMEX_PEM-}" ] || return 0
  pem=$(mktemp "$MYRMEX_PEM.XXXXXX")
  awk 1 "$state/tls_cert.pem" "$state/tls_key.pem" >"$pem"
  mv "$pem" "$MYRMEX_PEM"
}

# Faults that are meant for one host must never land on another, as after a mix-up of tokens or a cloned disk.
check_identity() {
  [ -n "${MYRMEX_AGENT_ID-}" ] || return 0
  id=$(node -p 'JSON.parse(require("fs").readFileSync(0, "utf8")).agent_id' <"$state/agent_config.json")
  [ "$id" = "$MYRMEX_AGENT_ID" ] || fail "$state holds the identity of $id, but this is $MYRMEX_AGENT_ID; revoke $id and remove that folder"
}

# On cgroup v2 the kubelet has the OOM killer end a whole container at once, but for processes with this score. The
# timers of faults inherit it, and the workers of chaos.sh give it up. The container would end with tini too.
outlive_oom() {
  [ -n "${MYRMEX_OUTLIVE_OOM-}" ] || return 0
  pids=$$
  [ "$(cat "/proc/$PPID/comm")" != tini ] || pids="$pids $PPID"
  for pid in $pids; do
    echo -1000 >"/proc/$pid/oom_score_adj" ||
      echo 'myrmex-start: without CAP_SYS_RESOURCE, a memory fault can end the agent and its timers' >&2
  done
}

case ${1-} in
  gateway)
    if [ -n "${MYRMEX_DATABASE_URL-}" ]; then
      share_database
    elif [ ! -e "$state/gateway_config.json" ]; then
      make_gateway init --dir "$state"
    fi
    share_certificate
    run gateway
    ;;
  join)
    join
    check_identity
    ;;
  agent)
    [ -e "$state/agent_config.json" ] || fail 'this host has not joined; run the image once with "join" and a join token on stdin'
    outlive_oom
    run agent
    ;;
  *) fail 'expected gateway, join or agent' ;;
esac
