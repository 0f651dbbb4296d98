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
