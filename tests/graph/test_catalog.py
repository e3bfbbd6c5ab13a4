import pytest

from evenkeel.graph.catalog import Catalog
from evenkeel.graph.cluster import Graph
from evenkeel.model.objects import ref_of
from tests.builders.clusters import deployment, manifest, service, state

WEB = {"app": "web"}


@pytest.mark.parametrize(("kind", "of"), [("PodMonitor", "Pod"), ("ServiceMonitor", "Service")])
@pytest.mark.parametrize(
    ("scope", "reached"),
    [(None, ["monitoring"]), ({"matchNames": ["shop"]}, ["shop"]), ({"any": True}, ["monitoring", "shop"])],
)
def test_a_monitor_selects_in_the_namespaces_that_it_names(kind, of, scope, reached):
    spec = {"selector": {"matchLabels": WEB}, "namespaceSelector": scope}
    monitor = manifest("monitoring.coreos.com/v1", kind, "web", "monitoring", spec=spec)
    catalog = Catalog({ref_of(monitor): monitor})

    assert [name for name in ("monitoring", "shop") if catalog.selecting(name, WEB, of)] == reached
    assert not catalog.selecting(reached[0], {"app": "db"}, of)
    assert not catalog.selecting(reached[0], WEB, "Service" if of == "Pod" else "Pod")


@pytest.mark.parametrize(
    ("kind", "status", "is_down"),
    [
        ("Deployment", {"replicas": 2}, True),
        ("Deployment", {"replicas": 2, "readyReplicas": 1}, False),
        ("DaemonSet", {"desiredNumberScheduled": 2, "numberReady": 0}, True),
        ("DaemonSet", {"desiredNumberScheduled": 2, "numberReady": 1}, False),
    ],
)
def test_a_service_is_down_by_the_status_fields_of_its_workloads_kind(kind, status, is_down):
    graph = Graph.of("east", state("east", deployment("web") | {"kind": kind, "status": status}))
    assert graph.is_down(service("web"), set()) is is_down
