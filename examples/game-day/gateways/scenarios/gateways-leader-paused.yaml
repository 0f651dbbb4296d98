# It stays stopped until the others have given it up, and then wakes with all that it was about to do.
version: 1
kind: service
id: gateways-leader-paused
title: A gateway that wakes after it was given up does no harm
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
  require: { longest_gap: 10s }
  read_back:
    http: { url: *call, json: { name: worker__run_command, arguments: { name: *node, args: [list, "${trial_id}"] } } }
    list: { regex: "<([0-9]+)>" }
faults:
  - { host: leader, for: 12s, argv: [/opt/myrmex/chaos.sh, pause, 30, /run/gateway.pid] }
during: { every: 4s }
recover:
  self_heals: true
  steps: [{ host: leader, argv: [*node, restart] }]
  within: 30s
verify:
  - { host: client, argv: [*node, verify] }
