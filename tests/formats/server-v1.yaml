version: 1
forge: {kind: github, url: https://github.example.com}
repos:
  acme/fleet:
    contexts: [acme-prod-*, in-cluster]
    prometheus: [https://prometheus.example.com]
    kustomize: {flags: [--enable-helm], remote_bases: true}
    token_variable: FLEET_REPORT_TOKEN
  acme/sandbox:
reconcile_every: 10m
burst: 1m
limits: {body: 10Mi, rate: 50, workers: 2, job_time: 20m, shutdown: 30s}
