"""Follows a manifest to a bound pod, as Kubernetes 1.34 does.

`arrivals` makes the pods, with `pod_admission` and `claims`. `graph.node_filters`, `sharing_filters` and
`pod_filters` find their nodes. `contention` and `bounds` count what fits in any order of scheduling.
`context` holds it all for one handover. Only the default scheduler's hard filters are modelled.
"""
