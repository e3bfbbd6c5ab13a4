import pytest

from evenkeel.graph.catalog import Catalog
from evenkeel.model.objects import ref_of
from tests.builders.clusters import manifest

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
