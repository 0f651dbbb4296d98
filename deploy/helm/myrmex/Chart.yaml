apiVersion: v2
name: myrmex
description: Myrmex gateways, and an agent with its own identity on each node.
type: application
version: 0.1.0
appVersion: 0.1.0
