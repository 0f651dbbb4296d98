# Nothing can run meanwhile. What matters is that no call is lost or doubled, and that no gateway needs a restart.
version: 1
kind: service
id: gateways-database-killed
title: The gateways go on by themselves after a crash of the database
hosts:
  client: client
  gateways: { tag: gateways }
  db: db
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
  require: { after: { error_rate: 0 } }
  read_back:
    http: { url: *call, json: { name: worker__run_command, arguments: { name: *node, args: [list, "${trial_id}"] } } }
    list: { regex: "<([0-9]+)>" }
faults:
  - { host: db, argv: [/opt/myrmex/chaos.sh, kill, KILL, /run/postgresql/data/postmaster.pid] }
during: { for: 8s, every: 4s }
recover:
  steps: [{ host: db, argv: [*node, restart] }]
  within: 30s
verify:
  - { host: client, argv: [*node, verify] }
