version: 1
repos:
  example/fleet-config:
    contexts: [in-cluster]
