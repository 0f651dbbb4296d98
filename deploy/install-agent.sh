#!/bin/sh
# Installs or upgrades the agent as a systemd service. It downloads nothing, and is safe to run again.
set -eu
umask 022
export LC_ALL=C

usage() {
  cat <<'USAGE'
Usage: install-agent.sh [OPTION]... < JOIN_TOKEN

  --unit NAME         let commands kill, pause, stop, start and restart this service; may be repeated
  --remove-unit NAME  take that right back
  --allowlist FILE    fill an empty allowlist with the allowed_commands of FILE
  --with NAME         add the drop-in network-faults or ai-trials, in place of the other
  --agent FILE        the myrmex-agent.cjs to install (default: ../dist/myrmex-agent.cjs from this script)
  --root DIR          install into the system at DIR, and start nothing

The join token is read from stdin, and only if this host has not joined.
USAGE
}

fail() {
  echo "install-agent.sh: $*" >&2
  exit 2
}

# Prints the whole name of the service $1.
service_name() {
  case $1 in
    [!A-Za-z0-9_]* | *[!A-Za-z0-9:_.@-]* | *@ | *@.service) fail 'a unit is the name of one service, such as nginx, and no pattern' ;;
    *.socket | *.target | *.timer | *.mount | *.automount | *.swap | *.path | *.slice | *.scope | *.device) fail "$1 is not a service" ;;
  esac
  echo "${1%.service}.service"
}

here=$(dirname "$(readlink -f "$0")")
agent=$here/../dist/myrmex-agent.cjs
chaos=$here/../examples/service-test-harness/chaos.sh
root='' drop_in='' allowlist='' named='' removed='' changed='' must_reload=''

while [ $# -gt 0 ]; do
  case $1 in
    --help) usage && exit 0 ;;
    --unit | --remove-unit | --allowlist | --with | --agent | --root) [ -n "${2-}" ] || fail "$1 needs a value" ;;
    # Not quoted back, as it may be a token.
    *) fail 'unknown argument; see --help. The join token goes on stdin, where other users cannot read it' ;;
  esac
  case $1=$2 in
    --unit=*) named="$named $(service_name "$2")" ;;
    --remove-unit=*) removed="$removed $(service_name "$2")" ;;
    --allowlist=*) allowlist=$2 ;;
    --with=network-faults | --with=ai-trials)
      [ "${drop_in:-$2}" = "$2" ] || fail 'one agent cannot have both: bubblewrap refuses a user who has capabilities'
      drop_in=$2
      ;;
    --with=*) fail '--with takes network-faults or ai-trials' ;;
    --agent=*) agent=$2 ;;
    --root=*) root=$(cd "$2" 2>/dev/null && pwd) || fail "--root $2 is not a folder" ;;
  esac
  shift 2
done

root=${root%/}
programs=$root/opt/myrmex
state=$root/var/lib/myrmex-agent
config=$root/etc/myrmex/agent_config.json
unit=$root/etc/systemd/system/myrmex-agent.service
# Only polkit may read its rules, so the doctor reads this list.
unit_list=$root/etc/myrmex/units
rule=$root/etc/polkit-1/rules.d/50-myrmex-agent.rules
HOME_FOLDER=/var/lib/myrmex-agent/home

# ---- Checks, which change nothing ----

# The service's PATH, and not that of whoever runs this, decides which Node.js it gets.
system_node() {
  PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin command -v node
}

check_host() {
  [ "$(id -u)" = 0 ] || fail 'run this as root'
  [ -n "$root" ] || [ -d /run/systemd/system ] || fail 'this host was not booted with systemd; use "myrmex-agent join" and your own supervisor'
  [ -f "$agent" ] || fail "there is no $agent; name myrmex-agent.cjs with --agent"
  if [ -n "$root" ]; then node=$(command -v node); else node=$(system_node); fi ||
    fail 'install Node.js 20.19 or later in /usr/bin or /usr/local/bin'
  "$node" -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 20019 ? 1 : 0)' ||
    fail "$node is older than 20.19"
  help=$("$node" "$agent" --help 2>/dev/null </dev/null) || help=''
  case $help in
    'Usage: myrmex-agent'*--user*) ;;
    'Usage: myrmex-agent'*) fail "$agent is older than this script; use the two from one package" ;;
    *) fail "$agent is not a working agent" ;;
  esac
}

check_polkit() {
  [ -e "$root/usr/share/dbus-1/system-services/org.freedesktop.PolicyKit1.service" ] ||
    fail '--unit needs polkit. Install the package polkitd (Debian, Ubuntu) or polkit, and run this again'
  [ -z "$root" ] || return 0
  case $(pkaction --version) in
    *' 0.10'[0-5] | *' 0.'[0-9][0-9])
      fail 'this polkit is older than 0.106, so it can give the right to all units or to none. Debian 12, Ubuntu 24.04 and RHEL 8 have a newer one. Here, aim faults at pid files: see docs/production.md'
      ;;
  esac
}

# Prints the name by which systemd asks polkit about the service $1, which may be an alias.
true_name() {
  if [ -n "$root" ]; then
    basename "$(readlink "$root/etc/systemd/system/$1" | grep '\.service$' | grep -v '@\.service$' || echo "$1")"
  else
    systemctl show --property=Id --value "$1"
  fi
}

# Whoever may start a name that has no unit file might be able to define it, and so run anything as root.
check_unit() {
  case $1 in
    myrmex-agent.service | dbus.service | dbus-broker.service | polkit.service) fail "faults are ended through $1, so it cannot be their target" ;;
  esac
  [ -z "$root" ] || return 0
  [ "$(systemctl show --property=LoadState --value "$1")" = loaded ] || fail "this host has no unit $1, or it is masked; see systemctl list-unit-files"
  [ "$(systemctl show --property=Transient --value "$1")" = no ] || fail "$1 is transient; give it a unit file"
}

# Sets units to those that are to have the right, and losing to those that are to lose it.
choose_units() {
  units=$(cat "$unit_list" 2>/dev/null) || units=''
  losing=''
  for name in $removed; do
    echo "$units" | grep -qxF "$name" || name=$(true_name "$name")
    if echo "$units" | grep -qxF "$name"; then losing="$losing $name"; else echo "$name had no right to take back." >&2; fi
    units=$(echo "$units" | grep -vxF "$name") || :
  done
  [ -z "$named" ] || check_polkit
  for name in $named; do
    name=$(true_name "$name")
    check_unit "$name"
    case "$losing $removed " in *" $name "*) fail "$name is named by both --unit and --remove-unit" ;; esac
    units=$(printf '%s\n' "$units" "$name" | grep . | sort -u)
  done
}

# Prints the config $1 with the allowlist of --allowlist. A list that someone has written is never replaced.
with_allowlist() {
  "$node" -e '
    const stop = (message) => { console.error("install-agent.sh: " + message); process.exit(2); };
    const read = (path) => {
      try { return JSON.parse(require("fs").readFileSync(path, "utf8")); }
      catch (error) { stop("--allowlist cannot read " + path + " as plain JSON (" + (error.code ?? "bad syntax") + ")"); }
    };
    const [from, to] = process.argv.slice(1);
    const { allowed_commands } = read(from) ?? {};
    if (!Array.isArray(allowed_commands)) stop(from + " has no list under allowed_commands");
    const config = to ? read(to) : {};
    if (config.allowed_commands?.length && !require("util").isDeepStrictEqual(config.allowed_commands, allowed_commands))
      stop(to + " has an allowlist already; add the entries of " + from + " to it yourself");
    console.log(JSON.stringify({ ...config, allowed_commands }, null, 2));' -- "$allowlist" "$1"
}

# Prints the paths that follow the pattern $1 in the config, up to a closing quote.
paths_in_config() {
  grep -vE '^[[:space:]]*(//|/\*|\*)' "$config" | grep -oE "$1"'[^"]+' | sed -E "s/^$1//; s/ +\$//" |
    while read -r path; do
      case $path in /*) realpath -m "$root$path" ;; *) realpath -m "${config%/*}/$path" ;; esac
    done
}

# As the running agent would, with the groups of its commands.
keeper_may() {
  setpriv --reuid="$keeper" --regid="$keeper_group" --groups="$groups" test "$@"
}

# Version 0.1.0 read all of these as myrmex-agent. Nothing is stopped until its successor is known to be able to.
check_keeper_can_read() {
  problems=$(
    paths_in_config '(" *file: *|"gateway_ca_path" *: *")' | while read -r path; do
      case $path in
        "$state"/*) echo "  $path: move it to ${config%/*}, chown it to myrmex-keeper, and correct the config" ;;
        *) keeper_may -r "$path" || echo "  $path: chown it to myrmex-keeper, who must be able to enter its folder" ;;
      esac
    done
    paths_in_config '"(private_key_path|audit_log_path)" *: *"' | while read -r path; do
      case $path in
        "$state"/host_key | "$state"/audit.log) ;;
        *) keeper_may -O "$path" -a -O "${path%/*}" ||
          echo "  $path: stop the agent, and give this and what the agent keeps beside it a folder that myrmex-keeper owns" ;;
      esac
    done
  )
  [ -z "$problems" ] || fail "the agent will run as myrmex-keeper, who cannot use these files. The old agent is untouched. Mend them, and run this again:
$problems"
}

# ---- Accounts and state ----

# Prints field $2 of the account $1.
account_field() {
  awk -F: -v name="$1" -v field="$2" '$1 == name { print $field; found = 1 } END { exit !found }' "$root/etc/passwd" ||
    fail "the user $1 is not in $root/etc/passwd; it must be a local account"
}

add_users() {
  mkdir -p "$root/etc/myrmex" "$root/var/lib"
  systemd-sysusers --root="${root:-/}" --inline "u myrmex-agent - \"Myrmex commands\" $HOME_FOLDER" 'u myrmex-keeper - "Myrmex agent" -'
  user=$(account_field myrmex-agent 3)
  group=$(account_field myrmex-agent 4)
  keeper=$(account_field myrmex-keeper 3)
  keeper_group=$(account_field myrmex-keeper 4)
  groups=$group$(awk -F: '$4 ~ /(^|,)myrmex-agent(,|$)/ { printf ",%s", $3 }' "$root/etc/group")
}

# The allowlist goes to root, so that no command that the agent runs can widen it.
join_gateway() {
  joined=$state/agent_config.json
  [ ! -e "$state" ] || [ "$(stat -L -c %u "$state")" = 0 ] ||
    fail "$state is from an earlier install, but $config is gone; restore that, or revoke the host and remove the folder"
  if [ ! -e "$joined" ]; then
    [ ! -t 0 ] || echo 'Paste the join token, then press Enter and Ctrl-D.' >&2
    "$node" "$agent" join - --dir "$state" >/dev/null
  fi
  install -m 640 -g "$keeper_group" /dev/null "$config.new"
  "$node" -e '
    const config = JSON.parse(require("fs").readFileSync(0, "utf8"));
    for (const key of ["private_key_path", "audit_log_path"]) config[key] = "../../var/lib/myrmex-agent/" + config[key];
    console.log(JSON.stringify(config, null, 2));' <"$joined" >"$config.new"
  mv "$config.new" "$config"
  rm "$joined"
}

# A stop ends the host's leases, while the agent still has the files and the rights to do so.
stop_service() {
  [ -n "$root" ] || [ ! -e "$unit" ] || systemctl stop myrmex-agent.service
}

# Under version 0.1.0 the home of commands was the state folder itself. A link keeps each old path alive.
move_home() {
  for path in "$state"/.[!.]*; do
    if [ -L "$path" ] || [ ! -e "$path" ] || [ -e "$state/home/${path##*/}" ]; then continue; fi
    mv -T "$path" "$state/home/${path##*/}"
    ln -s "home/${path##*/}" "$path"
  done
  # With a prefix, usermod does not mind that services which the agent started still run as this user.
  [ "$(account_field myrmex-agent 6)" != /var/lib/myrmex-agent ] || usermod --prefix "$root/." --home "$HOME_FOLDER" myrmex-agent
}

# The folder is root's meanwhile, so that no leftover command can swap a name in it, and a run that is cut off is redone.
hand_over_state() {
  stop_service
  chown 0:0 "$state"
  chmod 700 "$state"
  for path in "$state"/host_key* "$state"/audit.log* "$state"/gateway_heads.* "$state"/gateway_key.* "$state"/gateways.json "$state"/leases; do
    if [ -L "$path" ] || [ ! -e "$path" ]; then continue; fi
    chown -hR "$keeper:$keeper_group" "$path"
    chmod -R go= "$path"
  done
  for path in "$state/home" "$state/trials"; do
    [ -e "$path" ] || [ -L "$path" ] || install -d -m 700 -o "$user" -g "$group" "$path"
  done
  [ -L "$state/home" ] || move_home
  chown "0:$keeper_group" "$config"
  chmod 640 "$config"
  chown "$keeper:$group" "$state"
  chmod 710 "$state"
  changed=yes
}

# ---- Files ----

# Renamed into place, so that a service that starts meanwhile never reads half a file. Fails if there was nothing to do.
replace() {
  ! cmp -s "$2" "$3" || return 1
  { install -D -m "$1" "$2" "$3.new" && mv -f "$3.new" "$3"; } || fail "cannot write $3"
}

place() {
  if replace "$@"; then changed=yes; fi
}

install_files() {
  place 755 "$agent" "$programs/myrmex-agent.cjs"
  # The agent could unpack this itself, but not on a host that mounts its temporary folders noexec.
  "$node" "$agent" launcher >"$draft"
  place 755 "$draft" "$programs/myrmex-launcher"
  place 644 "$here/systemd/myrmex-agent.service" "$unit"
  [ -n "$drop_in" ] || return 0
  place 644 "$here/systemd/$drop_in.conf" "$unit.d/$drop_in.conf"
  for other in network-faults ai-trials; do
    if [ "$other" = "$drop_in" ] || [ ! -e "$unit.d/$other.conf" ]; then continue; fi
    rm "$unit.d/$other.conf"
    changed=yes
  done
}

install_chaos() {
  [ -f "$chaos" ] || { echo "There is no $chaos, so chaos.sh was not installed." >&2 && return; }
  if [ -e "$programs/chaos.sh" ] && ! cmp -s "$chaos" "$programs/chaos.sh"; then
    cp -p "$programs/chaos.sh" "$programs/chaos.sh.old"
    echo "Replacing $programs/chaos.sh. The one before is now chaos.sh.old." >&2
  fi
  replace 755 "$chaos" "$programs/chaos.sh" || :
}

# It does nothing until the operator gives it a config, and an entry in the allowlist.
install_load() {
  load=$(dirname "$agent")/myrmex-load.cjs
  [ ! -f "$load" ] || replace 755 "$load" "$programs/myrmex-load.cjs" || :
}

# The unit is left to the operator to start and restart, since a service's connections run through it.
install_proxy() {
  proxy=$(dirname "$agent")/myrmex-proxy.cjs link=$root/usr/local/bin/myrmex-proxy
  [ -f "$proxy" ] || return 0
  replace 644 "$here/systemd/myrmex-proxy.service" "${unit%/*}/myrmex-proxy.service" || :
  if replace 755 "$proxy" "$programs/myrmex-proxy.cjs" && [ -e "${config%/*}/proxy_config.json" ]; then
    echo 'Installed a new myrmex-proxy. This uses it, and resets its connections: systemctl restart myrmex-proxy' >&2
  fi
  if [ -e "$link" ] || [ -L "$link" ]; then return 0; fi
  { mkdir -p "${link%/*}" && ln -s /opt/myrmex/myrmex-proxy.cjs "$link"; } || echo "Could not link $link to the proxy." >&2
}

install_allowlist() {
  with_allowlist "$config" >"$draft"
  ! cmp -s "$draft" "$config" || return 0
  cp -p "$config" "$config.new"
  cat "$draft" >"$config.new"
  # Only the service has the variables that such secrets need, Vault's among them.
  if ! grep -Eq '" *(env:|vault:|[$][{])' "$draft" && ! "$node" "$agent" checkup --config "$config.new" >/dev/null </dev/null; then
    rm "$config.new"
    fail "the agent would not start with $allowlist, so the config is as it was"
  fi
  mv "$config.new" "$config"
  must_reload=yes
}

# ---- Rights to units ----

# Without its right, nothing could end a pause of the unit.
end_faults_of_losers() {
  stop_service
  for name in $losing; do
    [ -n "$root" ] || systemctl kill --signal=CONT "$name" 2>/dev/null || :
  done
}

write_rule() {
  if [ -z "$units" ]; then
    rm -f "$rule"
  else
    sed "s/@UNITS@/$(echo "$units" | paste -sd ' ')/" "$here/systemd/units.rules" >"$draft"
    replace 644 "$draft" "$rule" || :
  fi
}

# polkit judges a process, so it is shown one of the commands' user. It takes a moment to read a new rule.
polkit_allows() {
  setpriv --reuid="$user" --regid="$group" --groups="$groups" sleep 60 </dev/null >/dev/null 2>&1 &
  subject=$! answer=1
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    if [ "$(stat -c %u "/proc/$subject")" = "$user" ] && pkcheck --process "$subject" \
      --action-id org.freedesktop.systemd1.manage-units --detail unit "$1" --detail verb kill >"$draft" 2>&1; then
      answer=0 && break
    fi
    sleep 1
  done
  kill "$subject"
  return "$answer"
}

# The list is written last, so that it never claims a right that polkit has not confirmed.
give_rights() {
  [ -z "$losing" ] || end_faults_of_losers
  write_rule
  for name in $named; do
    name=$(true_name "$name")
    [ -n "$root" ] || polkit_allows "$name" || unconfirmed="$unconfirmed $name"
  done
  for name in $unconfirmed; do units=$(echo "$units" | grep -vxF "$name") || :; done
  write_rule
  echo "$units" | grep . >"$draft" || :
  replace 644 "$draft" "$unit_list" || :
}

# A restart aborts the host's leases, so an agent whose files are the same is left running.
start_service() {
  systemctl --root="${root:-/}" --quiet enable myrmex-agent.service
  [ -z "$root" ] || return 0
  systemctl daemon-reload
  if [ -n "$changed" ] || ! systemctl --quiet is-active myrmex-agent.service; then
    systemctl restart myrmex-agent.service
  elif [ -n "$must_reload" ]; then
    systemctl reload myrmex-agent.service
  fi
  systemctl show --property=ExecStart myrmex-agent.service | grep -q myrmex-keeper ||
    fail 'a drop-in replaces ExecStart, so the agent cannot read its key. Add "--user myrmex-keeper" there: systemctl edit myrmex-agent'
}

check_host
choose_units
if [ -n "$allowlist" ]; then with_allowlist "$([ ! -e "$config" ] || echo "$config")" >/dev/null; fi
draft=$(mktemp) unconfirmed=''
trap 'rm -f "$draft"' EXIT
add_users
[ -e "$config" ] || join_gateway
[ -d "$state" ] || fail "$config is there but $state, with the host's key, is gone; revoke the host and remove that config"
[ -z "$allowlist" ] || install_allowlist
if [ "$(stat -L -c %u:%a "$state")" != "$keeper:710" ]; then
  check_keeper_can_read
  hand_over_state
fi
install_files
install_chaos
install_proxy
install_load
give_rights
start_service
[ -z "$unconfirmed" ] || fail "polkit did not give the right to$unconfirmed. Look for an earlier rule in ${rule%/*}, and see: journalctl -u polkit"
if [ -n "$changed" ]; then echo 'Installed the agent.'; else echo 'The agent is up to date.'; fi
echo "Units that its commands may control: $(echo "${units:-none; name each with --unit}" | paste -sd ' ')"
[ -n "$allowlist" ] || echo "List what it may run under \"allowed_commands\" in $config, then run: systemctl reload myrmex-agent"
