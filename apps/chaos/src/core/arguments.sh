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
