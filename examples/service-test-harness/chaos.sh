#!/bin/sh
# Generated from apps/chaos/src by "npm run build:chaos". Make changes there.
# Fault injection with a fixed set of verbs, for a Myrmex agent's allowlist.
# Copy this one file to the host. It needs Linux's /proc, and coreutils or busybox.
#
# A timed verb writes a record, then starts two copies of this script, each in a session of its own:
# first the timer, which ends the fault, then the actor, which applies it. Whoever ends a fault
# kills its actor before the undo, so that nothing can be applied afterwards.
#
# Exit status: 0 done, 1 a fault could not be reverted, 2 bad input, 3 the host is not in a state that allows it.
# For landed, 1 means that the fault is not in force, and 3 that it cannot tell.
set -euf
export LC_ALL=C
umask 077

NEWLINE='
'
MAX_FAULTS=32
# An agent kills a command at 30 s.
START_SECONDS=20

usage() {
  cat <<'USAGE'
usage: chaos.sh cpu SECONDS WORKERS            run busy loops
       chaos.sh mem SECONDS MB                 hold memory
       chaos.sh disk SECONDS MB DIR            take space on DIR's file system
       chaos.sh io SECONDS WORKERS DIR         write and sync on DIR's file system
       chaos.sh pause SECONDS PIDFILE|UNIT     stop the process that PIDFILE names, or every process of UNIT
       chaos.sh latency SECONDS MS IFACE       delay what IFACE sends
       chaos.sh bandwidth SECONDS KBIT IFACE   limit the rate at which IFACE sends
       chaos.sh loss SECONDS PERCENT IFACE     drop packets on IFACE, both ways
       chaos.sh blackhole SECONDS PORT         drop TCP and UDP to and from PORT
       chaos.sh reset SECONDS PORT             answer TCP to PORT with a reset
       chaos.sh partition SECONDS DIRECTION PEERS lose all packets from (in), to (out) or from and to (both) PEERS, as in a,b
       chaos.sh dns SECONDS NAME               make look-ups of NAME fail
       chaos.sh clock SECONDS OFFSET PIDFILE|UNIT shift the wall clock of a process under libfaketime by OFFSET seconds
       chaos.sh slowdisk SECONDS MS DIR        delay each write to the volume under DIR
       chaos.sh faildisk SECONDS DIR           fail each write to the volume under DIR
       chaos.sh corrupt SECONDS FILE OFFSET BYTES flip BYTES bytes of FILE, from OFFSET on
       chaos.sh kill SIGNAL PIDFILE|UNIT       send TERM, KILL, HUP, INT, USR1 or USR2 to that process, or to UNIT's main one
       chaos.sh landed VERB ARGUMENTS          exit 0 if the fault with these very arguments is in force, and 1 if not
       chaos.sh revert                         end the fault of MYRMEX_LEASE_ID or, without it, every fault
       chaos.sh status                         show the faults in force, and the load
SECONDS is 1 to 300. PIDFILE is an absolute path. UNIT is a systemd service, such as nginx.service.
USAGE
}

# ---- core/arguments.sh ----

# Checks of the arguments and the environment, and the ways to turn a call down.

bad_usage() {
  usage >&2
  exit 2
}

bad_input() {
  printf '%s: %s\n' "$verb" "$1" >&2
  exit 2
}

refuse() {
  printf '%s: %s\n' "$verb" "$1" >&2
  exit 3
}

require() {
  command -v "$1" >/dev/null || refuse "$1 is not installed. Install $2."
}

# $1 names the value $2, which must lie from $3 to $4. The shell would read a leading zero as octal.
check_integer() {
  case $2 in
    '' | *[!0-9]* | 0?* | ??????????*) ;;
    *) if [ "$2" -ge "$3" ] && [ "$2" -le "$4" ]; then return; fi ;;
  esac
  bad_input "$1 must be an integer from $3 to $4, got: $2"
}

check_path() {
  case $2 in
    *[[:cntrl:]]*) bad_input "$1 holds a control character" ;;
    /*) ;;
    *) bad_input "$1 must be an absolute path, got: $2" ;;
  esac
}

check_interface() {
  case $1 in
    '' | [!A-Za-z0-9]* | *[!A-Za-z0-9_.-]* | ????????????????*) bad_input "bad interface name: $1" ;;
  esac
  cut -d : -f 1 /proc/net/dev | tr -d ' ' | grep -qxF "$1" || refuse "there is no interface $1. See ip link."
}

# Succeeds if all of the text $1, which must be one line, fits the pattern $2.
matches() {
  case $1 in *[[:cntrl:]]*) return 1 ;; esac
  printf '%s\n' "$1" | grep -qxE "$2"
}

is_ipv4() { matches "$1" '((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])\.){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])'; }

is_ipv6() {
  set -- "$1" '[0-9A-Fa-f]{1,4}'
  matches "$1" "($2:){7}$2|(($2:){0,6}$2)?::(($2:){0,6}$2)?"
}

# The last label starts with a letter, or a resolver might read the name as a number.
is_host_name() { [ ${#1} -le 253 ] && matches "$1" '([A-Za-z0-9_][A-Za-z0-9_-]{0,62}\.)*[A-Za-z][A-Za-z0-9_-]{0,62}\.?'; }

# Sets own_lease. An empty id is refused, or a revert meant for one fault would end them all.
read_lease() {
  own_lease=${MYRMEX_LEASE_ID-}
  case ${MYRMEX_LEASE_ID-none} in
    '' | *[[:cntrl:]]*) bad_input "MYRMEX_LEASE_ID is empty or holds a control character. Unset it, or give an id." ;;
  esac
}

# Runs $1 for the tunnel's far end and each other gateway, with gateway_ip, gateway_port and gateway_family set.
for_each_gateway() {
  for_gateway=$1
  [ -n "${MYRMEX_GATEWAY-}" ] || return 0
  not_a_gateway="MYRMEX_GATEWAY must be an IP address, a space and a port, got: $MYRMEX_GATEWAY"
  # shellcheck disable=SC2086
  set -- $MYRMEX_GATEWAY
  read_gateway MYRMEX_GATEWAY "$@"
  "$for_gateway"
  not_a_gateway="MYRMEX_OTHER_GATEWAYS must be IP addresses, each with a space and a port, got: ${MYRMEX_OTHER_GATEWAYS-}"
  # shellcheck disable=SC2086
  set -- ${MYRMEX_OTHER_GATEWAYS-}
  while [ $# -gt 0 ]; do
    read_gateway MYRMEX_OTHER_GATEWAYS "$1" "${2-}"
    "$for_gateway"
    shift 2
  done
}

# Takes the variable's name, an address and a port.
read_gateway() {
  [ $# -eq 3 ] || bad_input "$not_a_gateway"
  check_integer "the port in $1" "$3" 1 65535
  gateway_ip=${2%%\%*} gateway_port=$3 gateway_family=ip
  case $gateway_ip in ::[fF][fF][fF][fF]:*.*) gateway_ip=${gateway_ip##*:} ;; esac
  case $gateway_ip in
    *[!0-9A-Fa-f:.]*) bad_input "$not_a_gateway" ;;
    *:*:*) gateway_family=ip6 ;;
    # nft would look anything else up as a host name.
    *) is_ipv4 "$gateway_ip" || bad_input "$not_a_gateway" ;;
  esac
}

# ---- core/inject.sh ----

# The start of a timed fault: its checks, its record, then its timer and its actor.

# Runs step $1 of the fault's file in faults/. check_host runs with the record written and before anything is started.
# is_in_force asks the kernel, not the record, and returns 2 if it cannot tell.
fault_step() { "${kind}_$1"; }
has_step() { [ "$(command -v "${kind}_$1")" = "${kind}_$1" ]; }

random_hex() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

land() {
  read_uptime
  echo $((uptime + seconds * 100)) >"$fault/deadline"
}

# Takes up the role $1 for the fault that the environment names.
enter_fault() {
  read_host
  is_private "${CHAOS_FAULT-}" || bad_usage
  select_fault "$CHAOS_FAULT"
  read_record || exit 0
  [ "$1" = actor ] || leave_cgroup
  print_own_name >"$fault/$1"
  [ -e "$fault/armed" ] || exit 0
}

run_actor() {
  enter_fault actor
  verb=$kind
  # If memory runs out, the kernel should pick the fault and not the service.
  { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null || :
  fault_step apply
}

# Sets started to the name of the new process. A background job leads no group, so setsid does not fork.
detach() {
  CHAOS_FAULT=$fault setsid sh "$script" "$1" </dev/null >/dev/null 2>>"$fault/errors" &
  started=$!_$(start_ticks $! || :)
}

# Succeeds once file $1 of the fault is written, or never will be.
has_settled() { [ -s "$fault/$1" ] || ! is_alive "$started"; }

await_file() {
  read_uptime
  await $((START_SECONDS - (uptime - ${id%%_*}) / 100)) has_settled "$1" || :
  [ ! -s "$fault/$1" ] || return 0
  cat "$fault/errors" >&2 2>/dev/null || :
  refuse "the fault did not take effect, and is being undone."
}

# Of two commands that race, each has written its record before it looks, so at least one sees the other.
# The newer gives way. The older waits to see whether the newer looked too early to know.
yield_to_rival() {
  [ "$resource" = "$own_resource" ] || return 0
  if [ -z "$deadline" ] && [ "$(printf '%s\n' "$id" "${own_fault##*/}" | sort -n | tail -n 1)" = "$id" ]; then
    await 10 rival_has_settled
    [ -e "$fault/record" ] || return 0
  fi
  refuse "it would overlap with \"$kind $summary\". Wait for that to end, or run chaos.sh revert."
}

rival_has_settled() { [ ! -e "$fault/record" ] || [ -s "$fault/deadline" ]; }

check_no_rival() { each_fault yield_to_rival || exit 3; }

abandon() {
  trap '' HUP INT TERM PIPE
  end_fault || { report_stranded; exit 1; }
}

# Starts the fault that kind, seconds, amount, target, megabytes, resource, scratch, handle and summary describe.
inject() {
  require setsid util-linux
  case $0 in /*) script=$0 ;; *) script=$PWD/$0 ;; esac
  cd /
  make_state_dir
  each_fault sweep || :
  [ "$(each_fault echo | wc -l)" -lt "$MAX_FAULTS" ] ||
    refuse "$MAX_FAULTS faults are in force already. Run chaos.sh revert."

  read_uptime
  own_fault=$state_dir/${uptime}_$$_$(start_ticks $$)
  select_fault "$own_fault"
  boot=$own_boot
  trap abandon EXIT
  trap 'exit 3' HUP INT TERM PIPE
  { mkdir "$fault" && true >"$fault/armed" && printf '%s\n' "$call" >"$fault/call" && write_record; } 2>/dev/null ||
    refuse "cannot record the undo in $state_dir, so nothing was done. Free some space, or set CHAOS_STATE_DIR."
  own_resource=$resource
  fault_step check_host
  detach _timer
  await_file timer
  detach _actor
  await_file deadline
  read_progress
  fault_step is_in_force || ! has_time_left || refuse "the fault did not take effect, and is being undone."
  trap - EXIT
  printf '%s: %s, auto-reverts in %ss\n' "$kind" "$summary" "$seconds"
}

timed_run() {
  check_integer SECONDS "$1" 1 300
  kind=$verb seconds=$1 amount=0 target='' megabytes=0 resource=$verb scratch='' handle=''
  read_lease
  read_host
  check_state_dir
  shift
  "${kind}_prepare" "$@"
  inject
}

# ---- core/processes.sh ----

# Clocks and processes. Times are in hundredths of a second, which is the unit of the clock ticks in /proc.
# A process is named PID_START, so that a reused pid is never taken for the old process.

# Sets uptime, which no change of the date can move.
read_uptime() {
  read -r uptime _ </proc/uptime
  uptime=$((${uptime%.*} * 100 + 1${uptime#*.} - 100))
}

# Some builds of sleep take only whole seconds.
nap() {
  sleep "$1" 2>/dev/null || sleep 1
}

# Runs the command until it succeeds, for at most $1 seconds.
await() {
  read_uptime
  give_up=$((uptime + $1 * 100))
  shift
  until "$@"; do
    read_uptime
    [ "$uptime" -lt "$give_up" ] || return 1
    nap 0.02
  done
}

# Prints the ticks from boot to the start of process $1.
# The process's name may hold spaces, parentheses and newlines, so fields count from the last ") ".
start_ticks() {
  fields=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
  # shellcheck disable=SC2086
  set -- ${fields##*) }
  echo "${20}"
}

# Prints the name of the calling shell or subshell. $$ would not tell them apart.
print_own_name() {
  read -r fields </proc/self/stat
  # shellcheck disable=SC2086
  set -- "${fields%% *}" ${fields##*) }
  echo "${1}_${21}"
}

# Prints the state letter of the process named $1, or X if it has ended.
state_of() {
  fields=$(cat "/proc/${1%_*}/stat" 2>/dev/null) || fields=
  # shellcheck disable=SC2086
  set -- "${1#*_}" ${fields##*) }
  if [ "${21-}" = "$1" ] && [ "$2" != Z ]; then echo "$2"; else echo X; fi
}

is_alive() { [ "$(state_of "$1")" != X ]; }
is_stopped() { [ "$(state_of "$1")" = T ]; }

# Prints the live members of the process group of session leader $1. No process name is long enough to fake a match.
group_members() (
  set +f
  grep -lE "\) [^ZX] [0-9]+ $1 $1( -?[0-9]+){30}" /proc/[0-9]*/stat 2>/dev/null | cut -d / -f 3
)

group_is_empty() { [ -z "$(group_members "$1")" ]; }

# Once its leader is dead, only the members' environment tells our group from a later one with its number.
group_is_ours() {
  is_alive "$1" && return
  for member in $(group_members "${1%_*}"); do
    if tr '\000' '\n' <"/proc/$member/environ" | grep -qxF "CHAOS_FAULT=$fault"; then return; fi
  done 2>/dev/null
  return 1
}

end_group() {
  group_is_ours "$1" || return 0
  kill -KILL "-${1%_*}" 2>/dev/null
  await 10 group_is_empty "${1%_*}"
}

# Prints our cgroup's path below the mount point, a space, and the mount point, for version 2 and for
# the version 1 hierarchy with controller $1.
cgroups() {
  awk -v controller=",$1," '
    FILENAME ~ /cgroup$/ {
      split($0, part, ":")
      path = substr($0, length(part[1] part[2]) + 3)
      if (part[2] == "") own["cgroup2"] = path
      else if (index("," part[2] ",", controller)) own["cgroup"] = path
      next
    }
    { type = $(NF - 2) }
    (type in own) && (type == "cgroup2" || index("," $NF ",", controller)) {
      if ($4 == "/") print own[type], $5
      else if (index(own[type] "/", $4 "/") == 1) print substr(own[type] "/", length($4) + 1), $5
    }' /proc/self/cgroup /proc/self/mountinfo 2>/dev/null
}

# A service manager stops a service by killing all that is in its cgroup. Only root may leave it.
leave_cgroup() {
  cgroups name=systemd | while read -r line; do
    { echo $$ >"${line##* }/cgroup.procs"; } 2>/dev/null || :
  done
}

# ---- core/proof.sh ----

# The proof that one fault, named by its verb and arguments, is in force.

verb_landed() {
  [ $# -gt 0 ] || bad_usage
  verb=$1
  shift
  # A command that fails unexpectedly also exits with 1, which must not be taken for an answer.
  trap '[ $? -ne 1 ] || exit 3' EXIT
  read_host
  check_state_dir
  dispatch_fault landed "$@"
}

# Prints the answer $1, and exits with the status that its first words stand for.
answer() {
  printf '%s\n' "$1"
  trap - EXIT
  case $1 in 'in force: '*) exit 0 ;; *) exit 1 ;; esac
}

# Prints an answer if this fault is the one asked for and is in force. Fails if it cannot tell.
print_proof() {
  [ -n "$deadline" ] && [ "$(cat "$fault/call" 2>/dev/null)" = "$call" ] || return 0
  fault_step is_in_force || return $(($? - 1))
  if has_step has_hit; then fault_step has_hit; fi
  case $? in
    0) printf 'in force: %s %s\n' "$kind" "$summary" ;;
    1) printf 'not in force: %s %s is set up, but has hit nothing yet\n' "$kind" "$summary" ;;
    *) return 1 ;;
  esac
}

timed_landed() {
  check_integer SECONDS "$1" 1 300
  answers=$(each_fault print_proof) || refuse "cannot tell whether it is in force. Run this with the rights of the fault."
  answer "$(printf '%s\n' "${answers:-not in force: there is no $verb with these arguments}" | sort | head -n 1)"
}

# ---- core/revert.sh ----

# The end of a fault, by its timer, by revert or by a later command, and the status of those that have not ended.

# Timer and actor write their names and then look for `armed`; this removes `armed` and then reads the names.
# So each of them is either killed here or leaves by itself. Call it as a condition: it checks its own steps.
end_fault() {
  rm -f "$fault/armed" 2>/dev/null
  read_progress
  [ -z "$actor" ] || [ "$boot" != "$own_boot" ] || end_group "$actor" || return 1
  # With no timer nothing was applied. With no directory someone else has finished, unless it was wiped under the timer.
  if [ "$verb" = _timer ] || { [ -n "$timer" ] && [ -d "$fault" ]; }; then fault_step undo || return 1; fi
  # The timer dies before the record, which keeps a newer fault off the same target until then.
  [ "$verb" = _timer ] || [ -z "$timer" ] || [ "$boot" != "$own_boot" ] || end_group "$timer" || return 1
  rm -rf "$fault" 2>/dev/null || rm -rf "$fault" 2>/dev/null || :
}

# An undo tells the caller of revert what is left for a person to do.
remark() { [ "$verb" != revert ] || printf 'revert: %s\n' "$1"; }

report_stranded() {
  printf '%s: FAILED to revert "%s %s": it may still be in force. Remove the cause, then run chaos.sh revert.\n' \
    "$verb" "$kind" "$summary" >&2
}

# Workers keep the time themselves too, in case the timer is killed.
hold() {
  while has_time_left; do
    if [ "$left" -ge 100 ]; then sleep 1; else nap "0.$((left / 10))$((left % 10))"; fi
  done
}

run_timer() {
  trap '' HUP INT
  # Asked to stop, as at shutdown, it ends the fault first.
  trap 'deadline=0' TERM
  enter_fault timer
  hold || :
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
    if end_fault; then return; fi
    sleep 5 || :
  done
  report_stranded 2>&1 | logger -t chaos.sh -p user.crit
}

# Ends a fault that is overdue, no longer in force, or was left half applied by a command that died.
sweep() {
  if [ -z "$deadline" ]; then
    if is_alive "${id#*_}"; then return; fi
    read_progress
  fi
  if [ -n "$deadline" ] && has_time_left; then
    fault_step is_in_force
    [ $? -eq 1 ] || return 0
  fi
  end_fault || report_stranded
}

revert_fault() {
  [ -z "$own_lease" ] || [ "$lease" = "$own_lease" ] || return 0
  end_fault || { report_stranded; return 1; }
  printf 'revert: ended %s %s\n' "$kind" "$summary"
}

verb_revert() {
  [ $# -eq 0 ] || bad_usage
  read_lease
  read_host
  check_state_dir
  # The report is printed last, so that a full or closed stdout stops no undo.
  code=0
  report=$(each_fault revert_fault) || code=1
  [ -n "$report" ] || [ "$code" -ne 0 ] || report='revert: nothing to end'
  trap '' PIPE
  [ -z "$report" ] || printf '%s\n' "$report" 2>/dev/null || :
  exit "$code"
}

print_fault() {
  fault_step is_in_force || return $(($? - 1))
  if [ -z "$deadline" ]; then
    when='not fully applied'
  elif has_time_left; then
    when="$(((left + 99) / 100))s left"
  else
    when='0s left, overdue'
  fi
  printf '%s %s, %s\n' "$kind" "$summary" "$when"
}

verb_status() {
  [ $# -eq 0 ] || bad_usage
  read_host
  check_state_dir
  faults=$(each_fault print_fault) || refuse "cannot tell whether a fault is in force. Run this with the rights of the fault."
  printf '== active faults ==\n%s\n== load ==\n' "${faults:-(none)}"
  cut -d ' ' -f 1-3 /proc/loadavg
}

# ---- core/state.sh ----

# The state on disk is one directory for each fault, named TICKS_PID_START after the command that made it.
#
#   armed     there until someone begins to end the fault
#   call      the verb and its arguments, by which landed finds the fault
#   record    what to undo
#   timer     the timer's name
#   actor     the actor's name
#   workers   the names of the processes that make up a load
#   writes    how many writes a volume had taken when the fault began
#   deadline  written when the fault has taken effect
#
# Ending a fault only reads and deletes these, so it works on a full disk.

# One lstat, so that a link cannot be swapped in between two tests.
is_private() {
  case $(stat -c '%u %A' "$1" 2>/dev/null) in "$uid d"????-??-?) ;; *) return 1 ;; esac
}

# Others may make entries in a sticky directory, but cannot replace ours.
is_safe_parent() {
  case $(stat -L -c '%u %A' "$1" 2>/dev/null) in "0 d"????????t | "0 d"????-??-?) ;; *) return 1 ;; esac
}

# Prints the state directories that exist. Anyone could take a fixed name in a shared directory first, so
# there ours has a random name and is known by its owner. Two first calls that race make one each.
state_dirs() (
  if [ -n "${CHAOS_STATE_DIR-}" ]; then
    if is_private "$CHAOS_STATE_DIR"; then echo "$CHAOS_STATE_DIR"; fi
    return
  fi
  set +f
  for dir in /run/myrmex-chaos /dev/shm/myrmex-chaos-"$uid".?????? /tmp/myrmex-chaos-"$uid".?????? \
    /var/tmp/myrmex-chaos-"$uid".??????; do
    case $dir in *[!A-Za-z0-9/.-]*) continue ;; esac
    if [ -d "$dir" ] && is_private "$dir" && is_safe_parent "${dir%/*}"; then echo "$dir"; fi
  done
)

check_state_dir() {
  [ -n "${CHAOS_STATE_DIR-}" ] || return 0
  check_path CHAOS_STATE_DIR "$CHAOS_STATE_DIR"
  CHAOS_STATE_DIR=${CHAOS_STATE_DIR%"${CHAOS_STATE_DIR##*[!/]}"}
  [ -e "$CHAOS_STATE_DIR" ] || [ -L "$CHAOS_STATE_DIR" ] || return 0
  is_private "$CHAOS_STATE_DIR" ||
    refuse "CHAOS_STATE_DIR $CHAOS_STATE_DIR must be a directory, not a link, that uid $uid owns and nobody else may write."
}

# Prints the state directory for new records. Only with $1 is it one that a reboot leaves in place.
pick_state_dir() {
  if [ -n "${CHAOS_STATE_DIR-}" ]; then
    state_dirs
  elif [ -n "${1-}" ]; then
    state_dirs | grep -m 1 ^/var/tmp/ || :
  else
    state_dirs | grep -m 1 -v ^/var/tmp/ || :
  fi
}

# Sets state_dir, for a fault of the present kind.
make_state_dir() {
  if has_step outlasts_boot; then lasting=yes parents=/var/tmp; else lasting='' parents='/dev/shm /tmp'; fi
  if [ -n "${CHAOS_STATE_DIR-}" ]; then
    mkdir -p "$CHAOS_STATE_DIR" || :
  elif [ -z "$(pick_state_dir "$lasting")" ]; then
    if [ "$uid" = 0 ] && is_safe_parent /run; then mkdir -p /run/myrmex-chaos || :; fi
    for parent in $parents; do
      if [ -z "$(pick_state_dir "$lasting")" ] && is_safe_parent "$parent"; then
        mktemp -d "$parent/myrmex-chaos-$uid.XXXXXX" >/dev/null || :
      fi
    done
  fi 2>/dev/null
  state_dir=$(pick_state_dir "$lasting")
  [ -n "$state_dir" ] || refuse "cannot make a state directory. Set CHAOS_STATE_DIR to one that uid $uid may write."
}

# Sets uid, own_boot and own_network.
read_host() {
  uid=$(id -u)
  { read -r own_boot </proc/sys/kernel/random/boot_id && own_network=$(readlink /proc/self/ns/net); } 2>/dev/null ||
    refuse "cannot read /proc. Mount it."
}

# Prints every fault's directory, newest first.
list_faults() (
  IFS=$NEWLINE
  for dir in $(state_dirs); do
    set +f
    for path in "$dir"/[0-9]*_[0-9]*_[0-9]*; do
      if [ -d "$path" ]; then printf '%s %s\n' "${path##*/}" "$path"; fi
    done
  done | sort -rn | cut -d ' ' -f 2-
)

# Runs function $1 in a subshell for each fault but the caller's own, newest first. Fails if any run does.
each_fault() {
  action=$1 outcome=0
  paths=$(list_faults) || return 1
  IFS=$NEWLINE
  # shellcheck disable=SC2086
  set -- $paths
  unset IFS
  for path; do
    [ "$path" = "$own_fault" ] || (visit_fault "$path" "$action") || outcome=1
  done
  return "$outcome"
}

visit_fault() {
  select_fault "$1"
  if ! read_record; then
    # Nothing is applied before the record is whole, and it is deleted only after the undo.
    is_alive "${id#*_}" || rm -rf "$fault" 2>/dev/null || :
  elif [ "$boot" != "$own_boot" ] && ! has_step outlasts_boot; then
    rm -rf "$fault" ${scratch:+"$scratch"} 2>/dev/null || :
  else
    case $resource in net:*) [ "${resource%% *}" = "$own_network" ] || return 0 ;; esac
    "$2"
  fi
}

select_fault() {
  fault=$1 id=${1##*/} timer='' actor='' deadline=''
}

# A newer script must end the faults that an older one began, so the order of these lines is fixed.
write_record() {
  printf '%s\n' "$kind" "$seconds" "$amount" "$target" "$megabytes" "$resource" "$scratch" "$handle" "$summary" \
    "$own_lease" "$own_boot" >"$fault/record"
}

read_record() {
  {
    read -r kind && read -r seconds && read -r amount && IFS= read -r target && read -r megabytes &&
      read -r resource && IFS= read -r scratch && read -r handle && read -r summary && IFS= read -r lease && read -r boot
  } 2>/dev/null <"$fault/record" || return 1
  read_progress
}

# Sets timer, actor and deadline, as far as they are written. What was read once is kept if the state is wiped.
read_progress() {
  {
    if read -r line <"$fault/timer"; then timer=$line; fi
    if read -r line <"$fault/actor"; then actor=$line; fi
    if read -r line <"$fault/deadline"; then deadline=$line; fi
  } 2>/dev/null
  [ "$boot" = "$own_boot" ] || deadline=0
}

# Sets left, the ticks that the fault still has, and fails when there are none.
has_time_left() {
  [ -n "$deadline" ] || read_progress
  read_uptime
  left=$((${deadline:-$((${id%%_*} + START_SECONDS * 100 + 200))} - uptime))
  [ "$left" -gt 0 ] && [ -e "$fault/armed" ]
}

# ---- faults/bandwidth.sh ----

bandwidth_prepare() {
  check_integer KBIT "$1" 8 10000000
  use_queue "$2"
  amount=$1 summary="$1 kbit/s on $2"
}

# The bucket holds 20 ms of traffic, and at least one packet: tbf drops any that is larger.
bandwidth_apply() {
  mtu=$(ip -o link show dev "$target" | sed -n 's/.* mtu \([0-9]*\).*/\1/p')
  add_queue tbf rate "${amount}kbit" burst $((amount * 5 / 2 + ${mtu:-65536} + 64)) latency 200ms
  land
}

bandwidth_check_host() { check_no_rival; check_no_queue; }
bandwidth_is_in_force() { queue_is_in_force; }
bandwidth_has_hit() { queue_has_hit; }
bandwidth_undo() { remove_queue; }

# ---- faults/blackhole.sh ----

blackhole_prepare() { use_port "$1"; }
blackhole_rules() { printf 'meta l4proto { tcp, udp } th %s counter drop\n' "dport $amount" "sport $amount"; }
blackhole_check_host() { check_no_rival; }
blackhole_apply() { add_filter blackhole_rules; land; }
blackhole_is_in_force() { filter_is_in_force; }
blackhole_has_hit() { filter_has_hit; }
blackhole_undo() { remove_filter; }

# ---- faults/clock.sh ----

# libfaketime, in the target, reads its offset from a file whenever it is asked the time.
# The record keeps the process as its target, and as its handle the process's user and that file.

MAX_OFFSET=999999999
CLOCK_SETUP='Start it with LD_PRELOAD=libfaketime.so.1, FAKETIME_TIMESTAMP_FILE=FILE, FAKETIME_NO_CACHE=1 and FAKETIME_DONT_FAKE_MONOTONIC=1, where FILE holds +0.'

clock_prepare() {
  matches "$1" '[+-]?[1-9][0-9]{0,8}' ||
    bad_input "OFFSET must be a whole number of seconds from -$MAX_OFFSET to $MAX_OFFSET, and not 0, got: $1"
  resolve_target "$2"
  amount=$(printf %+d "$1") target=${pid}_$process_started
  check_faketime
  check_offset_file "$(variable_of FAKETIME_TIMESTAMP_FILE)"
  summary="pid $pid by ${amount}s"
}

variable_of() { tr '\n\000' '\001\n' <"/proc/$pid/environ" | sed -n "s/^$1=//p" | head -n 1; }

check_faketime() {
  head -c 1 "/proc/$pid/environ" >/dev/null 2>&1 || refuse "cannot inspect process $pid. Run this as its user."
  grep -q '/libfaketime[^/]*\.so' "/proc/$pid/maps" || refuse "process $pid has not loaded libfaketime. $CLOCK_SETUP"
  # It would load the library and take no notice of it.
  ! grep -qF 'Go buildinf:' "/proc/$pid/exe" || refuse "process $pid is a Go program, which does not ask libfaketime for the time."
  for setting in FAKETIME_NO_CACHE FAKETIME_DONT_FAKE_MONOTONIC; do
    [ "$(variable_of "$setting")" = 1 ] ||
      refuse "process $pid lacks $setting=1, or has written its title over its environment. $CLOCK_SETUP"
  done
  [ -z "$(variable_of FAKETIME)" ] || refuse "process $pid has FAKETIME set, which overrides the file. Start it without."
}

# The process chose this path, so we write only to a file of its own user, which holds nothing but an offset of zero.
check_offset_file() {
  matches "$1" '/.*' || refuse "process $pid has no absolute path in FAKETIME_TIMESTAMP_FILE. $CLOCK_SETUP"
  process_uid=$(awk '$1 == "Uid:" { print $2 }' "/proc/$pid/status")
  open_plain_file "$1" || refuse "$complaint"
  [ "$file_uid" = "$process_uid" ] || refuse "$1 does not belong to the user of process $pid. Run chown $process_uid on it."
  [ "$(stat -L -c %d:%i "/proc/$pid/root$1" 2>/dev/null)" = "$(stat -L -c %d:%i "$OPEN_FILE")" ] ||
    refuse "process $pid sees another file at $1. Run this in its mount namespace."
  exec 3<&-
  handle="$process_uid $1" resource=file:$file_identity
}

# Sets offset to the first line of the recorded file, or to nothing if that is gone or is now someone else's.
read_offset() {
  offset=
  [ -f "${handle#* }" ] || return 0
  open_plain_file "${handle#* }" || return 1
  [ "$file_uid" != "${handle%% *}" ] || offset=$(head -c 32 "$OPEN_FILE" | head -n 1)
}

# The file is never empty, since the process may read it at any moment.
write_offset() { echo "$1" 1<>"$OPEN_FILE" && truncate -s $((${#1} + 1)) "$OPEN_FILE"; }

expect_no_offset() {
  read_offset || refuse "$complaint"
  if [ "$offset" != +0 ] || [ "$file_size" -gt 3 ]; then refuse "${handle#* } must hold +0 and nothing else."; fi
}

clock_check_host() { check_no_rival; (expect_no_offset) || exit 3; }

clock_apply() {
  sync_record
  expect_no_offset
  write_offset "$amount"
  land
}

clock_is_in_force() (
  is_alive "$target" || return 1
  read_offset || return 2
  [ "$offset" = "$amount" ]
)

clock_undo() (
  read_offset || { echo "$complaint" >&2; return 1; }
  [ "$offset" != "$amount" ] || write_offset +0
)

clock_outlasts_boot() { :; }

# ---- faults/corrupt.sh ----

# The record keeps the file as its target, the offset as its amount, and as its handle the file's identity and the
# original bytes in decimal.

corrupt_prepare() {
  check_path FILE "$1"
  check_integer OFFSET "$2" 0 999999999
  check_integer BYTES "$3" 1 4096
  open_plain_file "$1" || refuse "$complaint"
  [ $(($2 + $3)) -le "$file_size" ] || refuse "$1 has only $file_size bytes. Lower OFFSET or BYTES."
  target=$1 amount=$2 resource=file:$file_identity summary="$3 byte(s) at $2 of $1"
  handle="$file_identity $(read_bytes "$3")"
  exec 3<&-
}

read_bytes() { od -An -v -tu1 -j "$amount" -N "$1" "$OPEN_FILE" 2>/dev/null | xargs; }

# One write, so that a kill cannot leave it half done.
write_bytes() {
  # shellcheck disable=SC2059,SC2086
  printf "$(printf '\\%03o' $1)" |
    dd of="$OPEN_FILE" bs="$byte_count" seek="$amount" iflag=fullblock oflag=seek_bytes conv=notrunc,fsync 2>/dev/null
}

# Sets original, damaged, byte_count, and present, which is what the file holds there now. It is empty if the file
# is gone. The file is followed if it was renamed within its directory, as a log is. Fails if it cannot be read.
inspect_damage() {
  original=${handle#* } present=
  damaged=$(for byte in $original; do echo $((byte ^ 255)); done | xargs)
  byte_count=$(echo "$original" | wc -w)
  # After a reboot its file system may not be mounted yet.
  complaint="the directory of $target is missing. Mount it, or make it again."
  [ -d "${target%/*}/" ] || [ "$boot" = "$own_boot" ] || return 1
  [ -d "${target%/*}/" ] || return 0
  complaint="cannot list the directory of $target."
  [ -r "${target%/*}/" ] || return 1
  path=$(find "${target%/*}/" -maxdepth 1 -type f -inum "${handle%%_*}" 2>/dev/null | head -n 1)
  [ -n "$path" ] || return 0
  open_plain_file "$path" recorded || return 1
  [ "$file_identity" != "${handle%% *}" ] || present=$(read_bytes "$byte_count")
}

# The undo must be able to find the file again.
corrupt_check_host() { check_no_rival; (inspect_damage || refuse "$complaint") || exit 3; }

corrupt_apply() {
  sync_record
  inspect_damage || refuse "$complaint"
  [ "$present" = "$original" ] || refuse "$target has just changed. Try again."
  write_bytes "$damaged" || refuse "could not write to $target."
  land
}

corrupt_is_in_force() (
  inspect_damage || return 2
  [ "$present" = "$damaged" ]
)

corrupt_undo() (
  inspect_damage || { echo "$complaint" >&2; return 1; }
  case $present in
    "$damaged") write_bytes "$original" && [ "$(read_bytes "$byte_count")" = "$original" ] ;;
    "$original") ;;
    *) remark "$target was rewritten, moved or deleted meanwhile, so nothing was put back. Check it." ;;
  esac
)

corrupt_outlasts_boot() { :; }

# ---- faults/cpu.sh ----

cpu_prepare() {
  check_integer WORKERS "$1" 1 64
  amount=$1 summary="$1 worker(s)"
}

cpu_worker() {
  enlist
  while has_time_left; do
    spins=0
    while [ "$spins" -lt 2000 ]; do spins=$((spins + 1)); done
  done
}

cpu_check_host() { :; }
cpu_apply() { start_workers cpu_worker; }
cpu_is_in_force() { workers_are_running; }
cpu_undo() { :; }

# ---- faults/disk.sh ----

disk_prepare() {
  check_integer MB "$1" 1 16777216
  use_directory "$2"
  amount=$1 megabytes=$1 summary="$1 MB in $2"
}

disk_apply() {
  open_scratch
  # Random bytes, because a file system may compress zeros to nothing.
  fallocate -l $((amount * 1048576)) /proc/self/fd/4 2>/dev/null ||
    dd if=/dev/urandom bs=1M count="$amount" iflag=fullblock conv=fsync >&4 2>/dev/null ||
    refuse "could not write $amount MB in $target. Check its free space and quota."
  enlist
  land
  hold
}

disk_check_host() { check_disk_room; }
disk_is_in_force() { workers_are_running; }
disk_undo() { remove_scratch; }

# ---- faults/dns.sh ----

dns_prepare() {
  is_host_name "$1" || bad_input "NAME must be a host name, such as db.example.com, got: $1"
  # Some kernels let a rule look no further than 255 bytes into a packet.
  [ ${#1} -le 200 ] || bad_input "NAME may have at most 200 characters."
  target=$(printf %s "${1%.}" | tr '[:upper:]' '[:lower:]')
  use_filter "dns $target"
  summary="look-ups of $target"
}

# A query's name starts 20 bytes into the datagram, as labels that each follow their length, and ends with a zero.
# It is compared 16 bytes at a time, under a mask that leaves out the bit in which the two cases of a letter differ.
print_name_match() {
  echo "$target" | awk -F . '
    function add(byte, is_letter) {
      mask = mask (is_letter ? "df" : "ff")
      value = value sprintf("%02x", is_letter ? byte - 32 : byte)
    }
    BEGIN { for (byte = 45; byte <= 122; byte++) code[sprintf("%c", byte)] = byte }
    {
      for (label = 1; label <= NF; label++) {
        add(length($label), 0)
        for (at = 1; at <= length($label); at++) add(code[substr($label, at, 1)], substr($label, at, 1) ~ /[a-z]/)
      }
      add(0, 0)
      for (at = 0; at < length(value); at += 32) {
        part = substr(value, at + 1, 32)
        printf "@th,%d,%d & 0x%s == 0x%s ", 160 + at * 4, length(part) * 4, substr(mask, at + 1, 32), part
      }
    }'
}

dns_rules() { [ "$1" != output ] || echo "udp dport 53 $(print_name_match) counter drop"; }
dns_check_host() { check_no_rival; }
dns_apply() { add_filter dns_rules; land; }
dns_is_in_force() { filter_is_in_force; }
dns_has_hit() { filter_has_hit; }
dns_undo() { remove_filter; }

# ---- faults/faildisk.sh ----

faildisk_prepare() {
  use_volume "$1"
  summary="writes under $1"
}

faildisk_check_host() { check_volume; }
# It is up for 0 s and then down for 1 s, over and over. While it is down, only writes fail.
faildisk_apply() { change_volume flakey '0 1 1 error_writes'; }
faildisk_is_in_force() { volume_is_in_force; }
faildisk_has_hit() { volume_has_hit; }

faildisk_undo() {
  restore_volume || return 1
  remark "a file system whose writes failed may stay read-only or shut down. If so, unmount it, check it and mount it again."
}

# ---- faults/io.sh ----

IO_MB_PER_WORKER=4

io_prepare() {
  check_integer WORKERS "$1" 1 16
  use_directory "$2"
  amount=$1 megabytes=$(($1 * IO_MB_PER_WORKER)) summary="$1 worker(s) in $2"
}

write_and_sync() {
  dd if=/dev/zero of=/proc/self/fd/4 bs=1M count="$IO_MB_PER_WORKER" seek=$((worker * IO_MB_PER_WORKER)) \
    conv=notrunc,fsync 2>/dev/null || refuse "could not write in $target. Check its free space and quota."
}

io_worker() {
  write_and_sync
  enlist
  while has_time_left; do write_and_sync; done
}

io_check_host() { check_disk_room; }
io_apply() { open_scratch; start_workers io_worker; }
io_is_in_force() { workers_are_running; }
io_undo() { remove_scratch; }

# ---- faults/kill.sh ----

# A kill has no undo, so nothing tells this script that its trial is over. It leaves a note for each signal and target.
# The note proves the kill for as long as the target is down. Once the target is back it proves it only once,
# and only if asked in time, so that it does not count before the kill of the next trial.

KILL_NEWS_SECONDS=10

check_signal() {
  case $1 in
    TERM | KILL | HUP | INT | USR1 | USR2) ;;
    *) bad_input "signal not permitted: $1. Use TERM, KILL, HUP, INT, USR1 or USR2." ;;
  esac
}

is_deadly() { case $1 in TERM | KILL | INT) ;; *) return 1 ;; esac; }

select_note() { note=$state_dir/kill-$(printf %s "$call" | md5sum | cut -c 1-32); }

# Notes the process $victim, as news for $1 more seconds.
write_note() {
  read_uptime
  echo "$own_boot $victim $((uptime + $1 * 100))" >"$note"
}

note_kill() (
  kind=$verb victim=${pid}_$process_started
  read_host
  check_state_dir
  make_state_dir
  select_note
  write_note "$KILL_NEWS_SECONDS"
)

kill_run() {
  check_signal "$1"
  resolve_target "$2"
  if is_unit "$2"; then
    signal_unit "$1" main || refuse_unit
    sent="kill: sent SIG$1 to pid $pid of $unit"
  else
    signal_pid "$1"
    sent="kill: sent SIG$1 to pid $pid"
  fi
  if is_deadly "$1"; then
    note_kill 2>/dev/null || echo "kill: could not note this, so landed will not prove it. Check the state directory." >&2
  fi
  echo "$sent"
}

kill_landed() {
  check_signal "$1"
  is_deadly "$1" || bad_input "SIG$1 need not end a process, so it has no proof. Give the scenario a landed probe of its own."
  is_unit "$2" || check_path "the pid file" "$2"
  state_dir=$(pick_state_dir) boot=
  select_note
  [ -z "$state_dir" ] || { read -r boot victim news_until <"$note"; } 2>/dev/null || boot=
  [ "$boot" = "$own_boot" ] || answer "not in force: no SIG$1 was sent to $2"

  if is_alive "$victim"; then
    # A slow shutdown stays news while someone keeps asking.
    write_note "$KILL_NEWS_SECONDS"
    answer "not in force: pid ${victim%_*} was sent SIG$1, and still runs"
  fi
  read_uptime
  if [ "$uptime" -ge "$news_until" ] && (resolve_target "$2") 2>/dev/null; then
    rm -f "$note"
    answer "not in force: $2 has a new process since its last SIG$1"
  fi
  write_note 0
  answer "in force: pid ${victim%_*} was sent SIG$1, and is gone"
}

# ---- faults/latency.sh ----

latency_prepare() {
  check_integer MS "$1" 1 10000
  use_queue "$2"
  amount=$1 summary="$1 ms on $2"
}

latency_check_host() { check_no_rival; check_no_queue; }
latency_apply() { add_queue netem delay "${amount}ms" limit 100000; land; }
latency_is_in_force() { queue_is_in_force; }
latency_has_hit() { queue_has_hit; }
latency_undo() { remove_queue; }

# ---- faults/loss.sh ----

loss_prepare() {
  check_integer PERCENT "$1" 1 100
  check_interface "$2"
  use_filter "loss $2"
  amount=$1 target=$2 summary="$1% on $2"
}

loss_rules() {
  spare_neighbours
  # A packet on lo passes both hooks.
  [ "$target $1" != 'lo output' ] || return 0
  if [ "$amount" -eq 100 ]; then chance=; else chance="numgen random mod 100 < $amount"; fi
  echo "$2 \"$target\" $chance counter drop"
}

loss_check_host() { check_no_rival; }
loss_apply() { add_filter loss_rules; land; }
loss_is_in_force() { filter_is_in_force; }
loss_has_hit() { filter_has_hit; }
loss_undo() { remove_filter; }

# ---- faults/mem.sh ----

mem_prepare() {
  check_integer MB "$1" 1 1048576
  amount=$1 megabytes=$1 summary="$1 MB"
}

# dd fills its whole buffer before it writes a byte, then blocks on the pipe until the reader leaves.
mem_apply() {
  { enlist && exec dd if=/dev/zero bs="${amount}M" count=1 iflag=fullblock; } | {
    [ "$(head -c 1 | wc -c)" -eq 1 ] || refuse "could not get $amount MB of memory. Ask for less."
    land
    hold
  }
}

mem_check_host() { count_promised; check_room memory "$(memory_room)"; }
mem_is_in_force() { workers_are_running; }
mem_undo() { :; }

# ---- faults/partition.sh ----

MAX_PEERS=64
# A traffic class that nothing else uses. Unlike a mark, it is seldom rewritten by a firewall.
LOST_CLASS=fffe:6d78

partition_prepare() {
  case $1 in
    both) summary="from and to $2" ;;
    in) summary="from $2" ;;
    out) summary="to $2" ;;
    *) bad_input "DIRECTION must be both, in or out, got: $1" ;;
  esac
  matches "$2" "[^, ]+(,[^, ]+){0,$((MAX_PEERS - 1))}" ||
    bad_input "PEERS must be 1 to $MAX_PEERS addresses or host names, with commas and no spaces between them, got: $2"
  use_filter "partition $1 $2"
  for peer in $(printf %s "$2" | tr , ' '); do target="$target $(print_addresses "$peer")"; done
  handle=$1
}

# Names are looked up once, beforehand, because the partition may cut the resolver off.
print_addresses() {
  case $1 in ::[fF][fF][fF][fF]:*.*) set -- "${1##*:}" ;; esac
  if is_ipv4 "$1" || is_ipv6 "$1"; then
    echo "$1"
    return
  fi
  is_host_name "$1" || bad_input "a peer must be an IPv4 address, an IPv6 address or a host name, got: $1"
  require getent "it, or give the peers by address"
  found=$(getent ahosts "$1") || refuse "the peer $1 has no address. Check the name."
  echo "$found" | awk '{ sub(/%.*/, "", $1) } !seen[$1]++ { printf "%s ", $1 }'
}

# A packet that the output hook drops is an error to its sender, which no real partition gives. So the packet is
# turned back to this host instead, in a class of its own, and is dropped when it arrives.
turn_back() { echo "notrack meta priority set $LOST_CLASS $family daddr set $family saddr accept"; }

partition_rules() {
  [ "$1" != input ] || echo "iifname lo meta priority $LOST_CLASS drop"
  spare_neighbours
  echo "$2 lo accept"
  for address in $target; do
    case $address in *:*) family=ip6 ;; *) family=ip ;; esac
    case "$1 $handle" in
      'input both' | 'input in') echo "$family saddr $address counter drop" ;;
      'output both' | 'output out') echo "$family daddr $address counter ${plain_verdict:-$(turn_back)}" ;;
    esac
  done
}

# Only a chain of type route sends a changed packet its new way. It comes before any tracking, so that no NAT changes
# it back. In a user namespace the kernel may let no packet be changed, and then it is simply dropped.
partition_apply() {
  plain_verdict=
  if ! add_filter partition_rules route -300 2>/dev/null; then
    plain_verdict=drop
    add_filter partition_rules
  fi
  land
}

partition_check_host() { check_no_rival; }
partition_is_in_force() { filter_is_in_force; }
partition_has_hit() { filter_has_hit; }
partition_undo() { remove_filter; }

# ---- faults/pause.sh ----

pause_prepare() {
  if is_unit "$1"; then
    resolve_unit "$1"
    handle="$unit $unit_cgroup" summary=$unit
  else
    resolve_pidfile "$1"
    signal_pid 0
    summary="pid $pid"
  fi
  target=${pid}_$process_started resource=pause:${pid}_$process_started
}

pause_check_host() {
  check_no_rival
  ! is_stopped "$target" || refuse "process $pid is stopped already, and not by this script. Send it CONT."
  [ -n "$handle" ] || return 0
  select_unit
  ! unit_has_state T || refuse "a process of $unit is stopped already. Send it CONT, or run chaos.sh revert."
  ! unit_members | grep -qx $$ || refuse "this script runs in $unit, so nothing would be left to end the pause."
  case $unit in
    dbus.service | dbus-broker.service | polkit.service) refuse "the pause could not be ended without $unit." ;;
  esac
}

pause_apply() {
  is_alive "$target" || refuse "the process has just ended. Start the service."
  if [ -n "$handle" ]; then
    select_unit
    signal_unit STOP all || refuse_unit
    await "$START_SECONDS" unit_is_stopped
  else
    kill -s STOP "${target%_*}"
    await "$START_SECONDS" is_stopped "$target"
  fi
  land
}

pause_is_in_force() { [ -n "$actor" ] && is_stopped "$target"; }

pause_undo() {
  [ -z "$handle" ] || { resume_unit; return; }
  # A STOP that is still pending does not show in the state, and CONT discards it.
  if is_alive "$target"; then kill -s CONT "${target%_*}"; fi
  ! is_stopped "$target"
}

# The record of a unit's pause keeps the unit and its cgroup as its handle.
select_unit() { unit=${handle%% *} unit_cgroup=${handle#* }; }

# After a restart the main process is another, but stopped children may be left in the cgroup.
# CONT is sent even if none is stopped, since systemd may yet hold the STOP of an actor that was killed.
resume_unit() {
  select_unit
  signal_unit CONT all || :
  unit_has_state T || return 0
  [ -z "$complaint" ] || echo "$complaint" >&2
  return 1
}

# Prints the pids in the unit's cgroup and below it.
unit_members() (
  set +f
  grep -sHE '^[0-9]+:(name=systemd)?:' /proc/[0-9]*/cgroup | while IFS=: read -r file _ _ path; do
    case $path/ in "$unit_cgroup"/*) file=${file%/cgroup} && echo "${file#/proc/}" ;; esac
  done
)

# Succeeds if the state letter of any of the unit's processes matches the pattern $1.
unit_has_state() {
  for member in $(unit_members); do
    if grep -qs "^State:[[:space:]]*$1" "/proc/$member/status"; then return; fi
  done
  return 1
}

# A process that waits in the kernel, as for a disk, stops before it runs again.
unit_is_stopped() { is_stopped "$target" && ! unit_has_state '[RS]'; }

# ---- faults/reset.sh ----

reset_prepare() { use_port "$1"; }
reset_rules() { echo "tcp dport $amount tcp flags & rst == 0 counter reject with tcp reset"; }
reset_check_host() { check_no_rival; }
reset_apply() { add_filter reset_rules; land; }
reset_is_in_force() { filter_is_in_force; }
reset_has_hit() { filter_has_hit; }
reset_undo() { remove_filter; }

# ---- faults/slowdisk.sh ----

slowdisk_prepare() {
  check_integer MS "$1" 1 10000
  use_volume "$2"
  amount=$1 summary="$1 ms on writes under $2"
}

slowdisk_check_host() { check_volume; }
# Reads get no delay, and writes go to the same place with one.
slowdisk_apply() { change_volume delay "0 \\1 $amount"; }
slowdisk_is_in_force() { volume_is_in_force; }
slowdisk_has_hit() { volume_has_hit; }
slowdisk_undo() { restore_volume; }

# ---- shared/files.sh ----

# Files that a fault writes to. The service may swap them at any time and we may be root, so each is opened only
# for reading, checked while it is open, and then written through that descriptor.

OPEN_FILE=/proc/self/fd/3

# Opens $1 as descriptor 3, and sets file_uid, file_size and file_identity. Or it sets complaint and fails.
# With $2, it may have further hard links, as when a backup has linked a file that is known by its identity.
open_plain_file() {
  complaint="$1 is missing, out of reach or not a regular file. Check the path."
  [ -f "$1" ] || return 1
  complaint="uid $uid may not read and write $1. Run this as its owner."
  [ -r "$1" ] && [ -w "$1" ] && command exec 3<"$1" || return 1
  complaint="$1 is a symbolic link, or leads through one. Give its real path: see realpath."
  [ "$(readlink "$OPEN_FILE")" = "$1" ] && [ -f "$OPEN_FILE" ] || return 1
  complaint="$1 has another hard link, which the fault would change too."
  [ -n "${2-}" ] || [ "$(stat -L -c %h "$OPEN_FILE")" = 1 ] || return 1
  file_uid=$(stat -L -c %u "$OPEN_FILE") file_size=$(stat -L -c %s "$OPEN_FILE")
  # A new file may get an old one's inode, but not its time of birth. A device's number may change with a reboot.
  file_identity=$(stat -L -c %i_%w "$OPEN_FILE" | tr -d ' ')
}

# A changed file outlasts a power cut, so the record of its undo must be on the disk first.
sync_record() { sync -f "$fault/record" || refuse "could not sync the record of the undo. Check the state directory."; }

# ---- shared/filters.sh ----

# Packet filters. Each fault has an nftables table of its own, so a late undo cannot touch a newer fault.

# $1 names what the fault holds in this network namespace.
use_filter() {
  for_each_gateway true
  require nft nftables
  complaint=$(nft list tables 2>&1) ||
    refuse "cannot use nftables. That needs root or CAP_NET_ADMIN, and nf_tables in the kernel. $complaint"
  resource="$own_network $1"
}

use_port() {
  check_integer PORT "$1" 1 65535
  use_filter "port $1"
  amount=$1 summary="port $1"
}

# Without neighbour discovery an IPv6 tunnel would stall too.
spare_neighbours() {
  echo 'icmpv6 type { nd-router-solicit, nd-router-advert, nd-neighbor-solicit, nd-neighbor-advert } accept'
}

accept_gateway() {
  echo "$gateway_family daddr $gateway_ip tcp dport $gateway_port accept"
  echo "$gateway_family saddr $gateway_ip tcp sport $gateway_port accept"
}

# Prints the rules of the chain on hook $1, whose interface is $2. Function $3 prints those of the fault.
filter_rules() {
  echo 'meta nfproto != @armed accept'
  for_each_gateway accept_gateway
  "$3" "$1" "$2"
}

# Adds the table in one transaction, with the rules that function $1 prints for each hook.
# $2 and $3 may give the output chain another type and priority.
# The kernel empties the set `armed` on time, which ends the fault even if every process of ours is dead.
# The priorities put both chains on the program's side of any NAT, where the gateway has the address that we know.
add_filter() {
  nft -f - <<RULES
create table inet myrmex_chaos_$id
table inet myrmex_chaos_$id {
  set armed {
    type nf_proto; flags timeout
    elements = { ipv4 timeout $((seconds + 1))s, ipv6 timeout $((seconds + 1))s }
  }
  chain input {
    type filter hook input priority 300
    $(filter_rules input iifname "$1")
  }
  chain output {
    type ${2-filter} hook output priority ${3--150}
    $(filter_rules output oifname "$1")
  }
}
RULES
}

# This and the other tests of the network return 0 for yes, 1 for no, and 2 if they cannot tell.
has_table() {
  tables=$(nft list tables) || return 2
  echo "$tables" | grep -qxF "table inet myrmex_chaos_$id"
}

filter_is_in_force() {
  has_table || return
  case $(nft list table inet "myrmex_chaos_$id" 2>/dev/null) in
    *dormant*) return 1 ;;
    *expires*counter* | *expires*drop* | *expires*reject*) ;;
    *) return 1 ;;
  esac
}

# Every rule that harms a packet counts it.
filter_has_hit() {
  rules=$(nft list table inet "myrmex_chaos_$id") || return 2
  case $rules in *'counter packets '[1-9]*) ;; *) return 1 ;; esac
}

# Runs the command if test $1 says yes, and succeeds only if the test then says no.
remove_if() {
  present=$1
  shift
  if "$present"; then complaint=$("$@" 2>&1); else complaint=; fi
  "$present"
  [ $? -ne 1 ] || return 0
  [ -z "$complaint" ] || echo "$complaint" >&2
  return 1
}

remove_filter() { remove_if has_table nft delete table inet "myrmex_chaos_$id"; }

# ---- shared/loads.sh ----

# Loads. Each is held by processes and by nothing else, so it cannot outlast them, or a reboot.

enlist() { print_own_name >>"$fault/workers"; }
have_enlisted() { [ "$(wc -l <"$fault/workers")" -ge "$1" ]; } 2>/dev/null

start_workers() {
  worker=0
  while [ "$worker" -lt "$amount" ]; do
    "$1" &
    worker=$((worker + 1))
  done
  await "$START_SECONDS" workers_are_ready
  land
  wait
}

workers_are_ready() {
  [ ! -s "$fault/errors" ] || exit 3
  have_enlisted "$amount"
}

workers_are_running() {
  [ -n "$deadline" ] && names=$(cat "$fault/workers" 2>/dev/null) || return 1
  for name in $names; do
    case $(state_of "$name") in X | T) return 1 ;; esac
  done
}

use_directory() {
  check_path DIR "$1"
  [ -d "$1" ] || refuse "$1 is not a directory. Check the path."
  [ -w "$1" ] || refuse "$1 is not writable. Run this as a user who may write there."
  target=$1 resource=disk:$(stat -L -c %d "$1") scratch=$1/.myrmex-chaos-$(random_hex 12)
}

# Opens a new file as descriptor 4 and unlinks it. Others may write its directory, so its name is a secret.
open_scratch() {
  set -C
  exec 4>"$scratch"
  set +C
  rm -f "$scratch"
}

remove_scratch() { [ ! -e "$scratch" ] || rm -f "$scratch"; }

# ---- shared/pid-files.sh ----

# Pid files. Their content is not trusted, because the service may write it and we may be root.

# Turns the words of `stat -c '%Y %y'` into a time since the epoch. A file system or a stat that keeps
# only whole seconds shows a fraction of zero; $1 hundredths then stand in for it.
epoch_ticks() {
  fraction=${4##*.}
  case $fraction in
    000000000) echo $(($2 * 100 + $1)) ;;
    *) echo $(($2 * 100 + 1${fraction%???????} - 100)) ;;
  esac
}

# Sets now and booted. The btime of /proc/stat and busybox's date keep only whole seconds, but a new
# process's entry in /proc is stamped with the present, by the clock that stamps files.
# A delay between the two readings makes the boot look earlier, so the latest estimate is the best.
read_clock() {
  booted=
  for _ in 1 2 3; do
    stamp=$(stat -c '%Y %y' /proc/self/stat) || refuse "cannot read /proc. Mount it, and install stat."
    # shellcheck disable=SC2086
    now=$(epoch_ticks 0 $stamp)
    estimate=$((now - $(start_ticks self)))
    if [ -z "$booted" ] || [ "$estimate" -gt "$booted" ]; then booted=$estimate; fi
  done
}

# Sets file_uid, file_gid, file_mode, file_written and file_text, all from one open file.
read_pidfile() {
  [ ! -L "$pidfile" ] || refuse "pid file $pidfile is a symbolic link. Name the file itself."
  [ -e "$pidfile" ] || refuse "pid file $pidfile is missing or out of reach. Is the service running?"
  [ -f "$pidfile" ] || refuse "pid file $pidfile is not a regular file. Check the path."
  [ -r "$pidfile" ] || refuse "pid file $pidfile is not readable. Run this as the service's user, or name its systemd unit instead."
  exec 3<"$pidfile"
  # shellcheck disable=SC2046
  set -- $(stat -L -c '%d:%i %h %u %g %a %Y %y' /proc/self/fd/3)
  [ $# -gt 0 ] || refuse "cannot inspect pid file $pidfile. Mount /proc, and install stat."
  [ "$1" = "$(stat -c %d:%i "$pidfile")" ] || refuse "pid file $pidfile was replaced just now. Try again."
  [ "$2" -eq 1 ] || refuse "pid file $pidfile has another hard link. Remove it and restart the service."
  file_uid=$3 file_gid=$4 file_mode=0$5
  shift 5
  file_written=$(epoch_ticks 99 "$@")
  # The shell would drop a NUL and join the digits on either side of it.
  file_text=$(head -c 256 <&3 | tr '\000' '?')
  exec 3<&-
}

# Sets pid. Errors never quote the file, which could be any file that root can read.
parse_pid() {
  { read -r pid; read -r second_line || :; } <<TEXT
$file_text
TEXT
  [ -n "$pid$second_line" ] || refuse "pid file $pidfile is empty. Restart the service."
  not_a_pid="pid file $pidfile does not hold one plain integer. Check the path."
  # PostgreSQL follows the pid with its data directory and more.
  case $second_line in '' | /*) ;; *) refuse "$not_a_pid" ;; esac
  case ${pid#-} in '' | *[!0-9]* | ????????*) refuse "$not_a_pid" ;; esac
  case ${pid#"${pid%%[!0]*}"} in
    '' | 1 | -*) refuse "pid file $pidfile names $pid, which means init or many processes. Restart the service." ;;
  esac
  case $pid in 0*) refuse "$not_a_pid" ;; esac
}

# Sets process_started, process_uid, process_saved_uid and process_gid.
read_process() {
  gone="pid file $pidfile names $pid, which is not a live process. Start the service."
  process_started=$(start_ticks "$pid") || refuse "$gone"
  process_status=$(cat "/proc/$pid/status" 2>/dev/null) || refuse "$gone"
  while read -r key first _ third _; do
    case $key in
      State:) case $first in Z | X) refuse "$gone" ;; esac ;;
      # A thread has an entry in /proc too, and a signal to it reaches its whole process.
      Tgid:) [ "$first" = "$pid" ] || refuse "$gone" ;;
      Uid:) process_uid=$first process_saved_uid=$third ;;
      Gid:) process_gid=$first ;;
    esac
  done <<TEXT
$process_status
TEXT
}

# Whoever can write the file chooses the victim, so the victim must be theirs.
check_writers() {
  case $file_uid in
    0 | "$process_uid" | "$process_saved_uid") ;;
    *) refuse "pid file $pidfile belongs to uid $file_uid, who does not own process $pid. Find out who wrote it." ;;
  esac
  [ $((file_mode & 02)) -eq 0 ] || refuse "pid file $pidfile is writable by everyone. Run chmod o-w on it."
  if [ $((file_mode & 020)) -ne 0 ] && [ "$file_gid" != 0 ] && [ "$file_gid" != "$process_gid" ]; then
    refuse "pid file $pidfile is writable by group $file_gid, which is not that of process $pid. Run chmod g-w on it."
  fi
}

# A pid can be written down only once its process exists: a younger process merely inherited the number.
check_age() {
  # File times lag by up to a tick, and each reading here is rounded to one.
  slack=5
  read_clock
  [ $((booted + process_started)) -le $((file_written + slack)) ] ||
    refuse "pid file $pidfile is older than process $pid: it is stale, or the clock was set forward. Restart the service."
  [ "$file_written" -le $((now + 200)) ] ||
    refuse "pid file $pidfile is dated in the future, so it may be stale. Restart the service."
}

# Sets pid to the live process that pid file $1 rightly names, or exits.
resolve_pidfile() {
  pidfile=$1
  check_path "the pid file" "$pidfile"
  read_pidfile
  parse_pid
  read_process
  check_writers
  check_age
  [ "$(start_ticks "$pid")" = "$process_started" ] || refuse "$gone"
}

signal_pid() {
  kill -s "$1" "$pid" 2>/dev/null ||
    refuse "could not signal pid $pid. It has just ended, or this must run as its user (uid $process_uid)."
}

# ---- shared/queues.sh ----

# Queues. An htb root lets the tunnel past its one slow class.
# The root's handle belongs to one fault, so a late undo cannot touch a newer fault.

use_queue() {
  for_each_gateway true
  check_interface "$1"
  require tc iproute2
  qdiscs=$(tc qdisc show) || refuse "tc does not work here. Install iproute2."
  # The kernel numbers qdiscs from 8001, and people from 1.
  while [ -z "$handle" ] || echo "$qdiscs" | grep -qF " $handle: "; do
    handle=$(printf %x $((0x$(random_hex 2) % 0x7000 + 0x1000)))
  done
  target=$1 resource="$own_network queue $1"
}

check_no_queue() {
  # The kernel's own default qdiscs have handle 0, and come back when ours is deleted.
  ! tc qdisc show dev "$target" | grep -qvE '^( |qdisc (ingress |clsact |[a-z_0-9]+ 0: ))' ||
    refuse "$target has a qdisc that this script did not add, and would have to replace. See tc qdisc show."
}

has_root_qdisc() {
  qdiscs=$(tc qdisc show) || return 2
  case $qdiscs in *"qdisc htb $handle: dev $target root"*) ;; *) return 1 ;; esac
}

queue_is_in_force() {
  has_root_qdisc || return
  echo "$qdiscs" | grep -E '^qdisc (tbf|netem) ' | grep -qF " dev $target parent $handle:1 "
}

# A packet that still waits in the slow class has not been counted as sent.
queue_has_hit() {
  counts=$(tc -s qdisc show dev "$target") || return 2
  echo "$counts" | grep -F -A 2 " parent $handle:1 " | grep -qE '^ (Sent|backlog) [1-9]'
}

# Class 0 is htb's way round all its classes.
let_past() {
  preference=$1 protocol=$2
  shift 2
  tc filter add dev "$target" parent "$handle:" protocol "$protocol" prio "$preference" u32 "$@" flowid "$handle:0" ||
    refuse "could not spare the tunnel on $target. The kernel needs cls_u32."
}

spare_tunnel() {
  let_past 1 arp match u32 0 0
  let_past 2 ipv6 match ip6 protocol 58 0xff match u8 0x84 0xfc at 40
  let_past 2 ipv6 match ip6 protocol 58 0xff match u8 0x88 0xff at 40
  for_each_gateway spare_gateway
}

spare_gateway() {
  if [ "$gateway_family" = ip ]; then set -- 3 ip; else set -- 2 ipv6; fi
  set -- "$@" match "$gateway_family" protocol 6 0xff match "$gateway_family"
  let_past "$@" dst "$gateway_ip" match "$gateway_family" dport "$gateway_port" 0xffff
  let_past "$@" src "$gateway_ip" match "$gateway_family" sport "$gateway_port" 0xffff
}

# The arguments describe the qdisc of the slow class, as tc takes them.
add_queue() {
  # Unlike replace, add fails if someone has just put a qdisc there.
  tc qdisc add dev "$target" root handle "$handle:" htb default 1 ||
    refuse "could not add a qdisc to $target. That needs root or CAP_NET_ADMIN, and sch_htb in the kernel."
  [ -z "${MYRMEX_GATEWAY-}" ] || spare_tunnel
  tc class add dev "$target" parent "$handle:" classid "$handle:1" htb rate 100gbit burst 16m cburst 16m quantum 65536
  tc qdisc add dev "$target" parent "$handle:1" "$@" ||
    refuse "could not add $1 to $target. The kernel needs sch_$1: try modprobe sch_$1."
}

remove_queue() { remove_if has_root_qdisc tc qdisc del dev "$target" root handle "$handle:" htb; }

# ---- shared/reserves.sh ----

# The memory and disk space that a load must leave to the host. Rooms are in MB.

# Prints what cgroup directory $1 can spare under the limit in its file $2, if it has one.
cgroup_room() {
  { read -r limit <"$1/$2" && read -r used <"$1/$3"; } 2>/dev/null || return 0
  case $limit in max | ????????????????*) return 0 ;; esac
  cache=$(awk -v key="$4" '$1 == key { print $2 }' "$1/memory.stat")
  reserve=$((limit / 10 > 33554432 ? limit / 10 : 33554432))
  echo $(((limit - used + ${cache:-0} - reserve) / 1048576))
}

memory_room() {
  {
    awk '$1 == "MemTotal:" { reserve = $2 / 10 > 131072 ? $2 / 10 : 131072 }
      $1 == "MemAvailable:" { print int(($2 - reserve) / 1024) }' /proc/meminfo
    cgroups memory | while read -r line; do
      path=${line% *}
      while :; do
        cgroup_room "${line##* }$path" memory.max memory.current inactive_file
        cgroup_room "${line##* }$path" memory.high memory.current inactive_file
        cgroup_room "${line##* }$path" memory.limit_in_bytes memory.usage_in_bytes total_inactive_file
        [ -n "$path" ] || break
        path=${path%/*}
      done
    done
  } | sort -n | head -n 1
}

disk_room() {
  # shellcheck disable=SC2046
  set -- $(stat -f -c '%S %b %a' "$1")
  reserve=$(($1 * $2 / 20))
  reserve=$((reserve < 1048576 ? 1048576 : reserve > 1073741824 ? 1073741824 : reserve))
  echo $((($1 * $3 - reserve) / 1048576))
}

# $1 says what is short, $2 is the room. What faults that are still starting will take is not in $2 yet.
check_room() {
  room=$((${2:-0} - promised))
  [ "$megabytes" -le "$room" ] ||
    refuse "$megabytes MB would eat into the reserve of $1. At most $((room > 0 ? room : 0)) MB can be taken now."
}

print_promised() {
  if [ "$resource" = "$own_resource" ] && [ -z "$deadline" ]; then echo "$megabytes"; fi
}

# Call this before the room is measured, or a fault that lands in between would be counted in neither.
count_promised() { promised=$(each_fault print_promised | awk '{ sum += $1 } END { print sum + 0 }'); }

check_disk_room() {
  count_promised
  check_room "space in $target" "$(disk_room "$target")"
  if [ "$(stat -f -c %T "$target")" = tmpfs ]; then check_room memory "$(memory_room)"; fi
}

# ---- shared/units.sh ----

# Units of systemd. It sends the signals, so the right is one that polkit can give for a single unit.

is_unit() {
  case $1 in /*) return 1 ;; *.service) return 0 ;; esac
  bad_input "the target must be a pid file's absolute path, or a unit's whole name such as nginx.service, got: $1"
}

resolve_target() { if is_unit "$1"; then resolve_unit "$1"; else resolve_pidfile "$1"; fi; }

# Sets unit, which is never an alias, unit_cgroup, and pid and process_started of its main process. Or it exits.
resolve_unit() {
  # systemctl would take a pattern for many units.
  case $1 in [!A-Za-z0-9_]* | *[!A-Za-z0-9:_.@-]*) bad_input "bad unit name: $1" ;; esac
  require systemctl systemd
  properties=$(systemctl show --property=Id,LoadState,MainPID,ControlGroup "$1" 2>&1) ||
    refuse "cannot ask systemd about $1. $properties"
  unit=$1 unit_cgroup='' pid=0
  while IFS='=' read -r key value; do
    case $key in
      Id) unit=$value ;;
      MainPID) pid=$value ;;
      ControlGroup) unit_cgroup=$value ;;
      LoadState) [ "$value" != not-found ] || refuse "there is no unit $1. See systemctl list-units." ;;
    esac
  done <<TEXT
$properties
TEXT
  if [ "$pid" = 0 ] || [ -z "$unit_cgroup" ]; then
    refuse "$unit has no main process. Start it or, if it only starts other units, name one of those."
  fi
  process_started=$(start_ticks "$pid") || refuse "the main process of $unit has just ended, or /proc hides it."
}

# Sends signal $1 to the processes that $2 names: main or all. Every systemd takes this spelling of --kill-whom.
signal_unit() {
  complaint=$(systemctl --no-ask-password kill --kill-who="$2" --signal="$1" "$unit" 2>&1)
}

refuse_unit() {
  case $complaint in
    *denied* | *uthentication*) refuse "this user has no right to signal $unit. As root, run install-agent.sh --unit $unit" ;;
  esac
  refuse "could not signal $unit. $complaint"
}

# ---- shared/volumes.sh ----

# Volumes of the device mapper, such as LVM's. A fault swaps the live table of the one under a directory.
# The record keeps the device as its target, and the original table as its handle, with ; between the lines.

use_volume() {
  check_path DIR "$1"
  [ -d "$1" ] || refuse "$1 is not a directory. Check the path."
  device=$(stat -L -c %d "$1") directory=$1
  target=$((device >> 8 & 0xfff)):$((device & 0xff | device >> 12 & 0xfff00))
  [ -d "/sys/dev/block/$target/dm" ] ||
    refuse "$1 is not on a volume of the device mapper. Put it on a logical volume of LVM, with ext4 or XFS."
  require dmsetup dmsetup
  handle=$(read_table 2>/dev/null) || refuse "cannot use the device mapper. That needs root, and /dev/mapper/control."
  resource=volume:$target
}

on_volume() { dmsetup "$@" --major "${target%:*}" --minor "${target#*:}"; }

read_table() {
  lines=$(on_volume table "$@") || return 1
  echo "$lines" | tr '\n' ';'
}

# An agent keeps its log open, wherever its state is.
caller_uses_device() (
  set +f
  caller=$PPID
  while [ "${caller:-0}" -gt 0 ]; do
    if stat -L -c %d /proc/"$caller"/fd/* 2>/dev/null | grep -qx "$device"; then return; fi
    caller=$(awk '$1 == "PPid:" { print $2 }' "/proc/$caller/status")
  done
  return 1
)

check_volume() {
  check_no_rival
  for needed in / /usr /var /var/lib/myrmex-agent "$state_dir" "$script"; do
    [ "$(stat -L -c %d "$needed" 2>/dev/null)" != "$device" ] ||
      refuse "$directory is on the same file system as $needed, which is needed to end the fault. Give it a volume of its own."
  done
  ! caller_uses_device ||
    refuse "the agent, or whatever started this, has a file open on the file system of $directory. Move its state elsewhere."
  matches "$handle" '([0-9]+ [0-9]+ linear [0-9]+:[0-9]+ [0-9]+;)+' ||
    refuse "the volume under $directory is not plainly linear, as a thin or encrypted one is not. See dmsetup table."
  [ "$(on_volume info --columns --noheadings -o attr)" = L--w ] ||
    refuse "the volume under $directory is suspended, read-only or being changed. See dmsetup info."
  # What was written before the fault is not to be hit by it.
  sync -f "$directory" || refuse "could not sync $directory. See dmesg."
}

# The kernel suspends, swaps and resumes in one call, so a kill cannot leave the volume suspended.
# Freezing the file system first would write to it, which may be just what fails.
swap_table() { tr ';' '\n' | on_volume load && on_volume resume --nolockfs --noudevsync; }

count_writes() { awk '{ print $5 }' "/sys/dev/block/$target/stat"; }

# Turns each line into one of type $1. In $2, the arguments that it adds, \1 stands for the line's device and offset.
change_volume() {
  dmsetup targets | grep -q "^$1 " || modprobe "dm-$1" 2>/dev/null ||
    refuse "the kernel has no dm-$1. Install or load that module."
  echo "${handle%;}" | sed -E "s/linear ([0-9]+:[0-9]+ [0-9]+)/$1 \\1 $2/g" | swap_table ||
    refuse "could not change the table of the volume. See dmesg."
  count_writes >"$fault/writes"
  land
}

# Succeeds if table $1 is the original one with a fault in it.
is_changed_table() {
  [ "$1" != "$handle" ] &&
    [ "$(echo "$1" | sed -E 's/(delay|flakey) ([0-9]+:[0-9]+ [0-9]+)[^;]*/linear \2/g')" = "$handle" ]
}

volume_is_in_force() {
  [ -d "/sys/dev/block/$target/dm" ] || return 1
  table=$(read_table) || return 2
  is_changed_table "$table"
}

# A write that is delayed has not been counted yet.
volume_has_hit() {
  read -r writes <"$fault/writes" && read -r _ waiting <"/sys/dev/block/$target/inflight" || return 2
  [ "$waiting" -gt 0 ] || [ "$(count_writes)" -gt "$writes" ]
}

restore_volume() {
  [ -d "/sys/dev/block/$target/dm" ] || return 0
  table=$(read_table) || return 1
  if is_changed_table "$table"; then
    echo "${handle%;}" | swap_table && [ "$(read_table)" = "$handle" ]
  elif is_changed_table "$(read_table --inactive)"; then
    # The actor was killed between loading its table and making it live.
    on_volume clear
  fi
}

# ---- Dispatch ----

# $1 is run or landed, and the fault's arguments follow.
dispatch_fault() {
  step=$1
  shift
  call=$(printf '%s\n' "$verb" "$@")
  case $verb in
    cpu) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    mem) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    disk) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    io) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    pause) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    latency) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    bandwidth) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    loss) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    blackhole) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    reset) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    partition) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    dns) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    clock) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    slowdisk) [ $# -eq 3 ] || bad_usage; "timed_$step" "$@" ;;
    faildisk) [ $# -eq 2 ] || bad_usage; "timed_$step" "$@" ;;
    corrupt) [ $# -eq 4 ] || bad_usage; "timed_$step" "$@" ;;
    kill) [ $# -eq 2 ] || bad_usage; "kill_$step" "$@" ;;
    *) bad_usage ;;
  esac
}

[ $# -gt 0 ] || bad_usage
verb=$1 own_fault=
shift
case $verb in
  landed) verb_landed "$@" ;;
  revert) verb_revert "$@" ;;
  status) verb_status "$@" ;;
  _timer) run_timer ;;
  _actor) run_actor ;;
  -h | --help) usage ;;
  *) dispatch_fault run "$@" ;;
esac
