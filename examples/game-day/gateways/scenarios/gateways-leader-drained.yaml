# SIGTERM is one step of a rolling restart, and may fail no call.
version: 1
kind: service
id: gateways-leader-drained
title: No call fails when the gateway that leads is stopped in good order
hosts:
  client: client
  gateways: { tag: gateways }
  leader:
    from: gateways
    where: { argv: [/opt/game-day/gateways/node.sh, role], expect: [{ stdout_equals: leader }] }
steady:
  - {
      host: gateways,
      argv: [&node /opt/game-day/gateways/node.sh, health],
      expect: [{ json: $.agents.online, equals: 1 }],
    }
# Each write is a call through HAProxy, which has the worker append its number to a file.
load:
  host: client
  http:
    url: &call https://localhost:8443/api/call
    json: { name: worker__run_command, arguments: { name: *node, args: [append, "${trial_id}", "${seq}"] } }
  ack: [{ json: $.status, equals: success }]
  refused: [{ stdout_matches: '"status":"(denied|unreachable)"' }]
  rate: 10/s
  workers: 64
  timeout: 3s
  require: { error_rate: 0, after: { error_rate: 0 } }
  read_back:
    http: { url: *call, json: { name: worker__run_command, arguments: { name: *node, args: [list, "${trial_id}"] } } }
    list: { regex: "<([0-9]+)>" }
faults:
  - host: leader
    argv: [/opt/myrmex/chaos.sh, kill, TERM, /run/gateway.pid]
    landed: { argv: [/opt/myrmex/chaos.sh, landed, kill, TERM, /run/gateway.pid], within: 20s }
during: { for: 3s, every: 3s }
recover:
  steps: [{ host: leader, argv: [*node, restart] }]
  within: 30s
verify:
  - { host: client, argv: [*node, verify] }
