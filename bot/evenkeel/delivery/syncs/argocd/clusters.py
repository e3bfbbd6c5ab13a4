# ruff: noqa
# fmt: off
from evenkeel.delivery.syncs.argocd.application import *  # moved
from evenkeel.delivery.syncs.argocd.application import RegisteredCluster as RegisteredCluster, IN_CLUSTER as IN_CLUSTER, registered_clusters as registered_clusters, destination_of as destination_of, is_paused as is_paused, names_in_cluster as names_in_cluster
