version: 1
clusters:
  prod-east:
    overlay: [clusters/prod-east, "*/overlays/prod-east"]
    context: acme-prod-east
    aliases: [acme/us-east1/east]
    labels: {region: us-east1}
  prod-west:
    overlay: clusters/prod-west
    snapshot: state/prod-west.json
    server: https://west.example.com
management: fleet
management_cluster: {context: acme-control}
hubs:
  hub-a: {context: acme-hub-a, capacity: 250}
policy:
  reserve: 0
  high: 75
  max_state_age: 2h
  max_report_age: 1d
  cross_region: true
  mesh: true
kustomize: {flags: [--enable-helm], timeout: 5m, remote_bases: false}
drift: {without_report: recommend, ignore: [batch/*]}
review: {approvers: [acme/platform], self_approval: false, merge_method: squash, staged: true}
forge: {kind: gitea, url: "https://git.example.com"}
