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
