# No acknowledged call is lost, none runs twice, none that was refused has run, and every log verifies.
version: 1
kind: service
id: gateways-leader-killed
title: Calls go on when the gateway that leads is killed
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
  require: { longest_gap: 5s, after: { error_rate: 0 } }
  read_back:
    http: { url: *call, json: { name: worker__run_command, arguments: { name: *node, args: [list, "${trial_id}"] } } }
    list: { regex: "<([0-9]+)>" }
faults:
  - { host: leader, argv: [/opt/myrmex/chaos.sh, kill, KILL, /run/gateway.pid] }
during: { for: 8s, every: 4s }
recover:
  steps: [{ host: leader, argv: [*node, restart] }]
  within: 30s
verify:
  - { host: client, argv: [*node, verify] }
