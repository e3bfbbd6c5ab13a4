"""A whole move in which something that the app relies on is kept apart from it, or set by its cluster."""

import pytest

from evenkeel.model.objects import with_field
from tests.builders.clusters import deployment, manifest, service
from tests.builders.in_place import Shared
from tests.builders.repos import kustomization

WEB = deployment("web")
POD = with_field(WEB["spec"]["template"], "spec.restartPolicy", "Never") | {"metadata": {}}
GATEWAY_API, ISTIO = "gateway.networking.k8s.io", "networking.istio.io/v1"
CHILD = manifest(
    ISTIO, "VirtualService", "web", spec={"http": [{"route": [{"destination": {"host": "web"}}]}]}
)
DELEGATES = {
    "gateways": ["edge"],
    "hosts": ["a.example.com"],
    "http": [{"delegate": {"name": "web", "namespace": "shop"}}],
}
ROUTED = {
    "parentRefs": [{"name": "edge"}],
    "rules": [{"backendRefs": [{"name": "web", "namespace": "shop"}]}],
}
GRANTED = {
    "from": [{"group": GATEWAY_API, "kind": "HTTPRoute", "namespace": "default"}],
    "to": [{"group": "", "kind": "Service"}],
}
CASES = {
    "a route that delegates to its own": (
        [CHILD],
        [manifest(ISTIO, "VirtualService", "root", "default", spec=DELEGATES)],
        "VirtualService/",
    ),
    "the grant for its route": (
        [manifest(f"{GATEWAY_API}/v1", "HTTPRoute", "web", "default", spec=ROUTED)],
        [manifest(f"{GATEWAY_API}/v1beta1", "ReferenceGrant", "edge", spec=GRANTED)],
        "no ReferenceGrant",
    ),
    "the namespace's check of tokens": (
        [],
        [manifest("security.istio.io/v1", "RequestAuthentication", "all", spec={})],
        "RequestAuthentication/all",
    ),
    "its migration": ([manifest("batch/v1", "Job", "migrate", spec={"template": POD})], [], "Job/migrate"),
}


def asked(scene, name="shop/web"):
    return " ".join(each.text for each in scene.ask(name, target="west").questions)


@pytest.mark.parametrize("name", CASES)
def test_what_stays_apart_is_asked_about(tmp_path, name):
    beside, apart, named = CASES[name]
    files = {
        "clusters/east/kustomization.yaml": kustomization(
            "../../base", "../../apps/web", *["own.yaml"] * bool(apart)
        ),
        "clusters/east/own.yaml": apart,
    }
    assert named in asked(Shared(tmp_path, WEB, service("web"), *beside, west=None, files=files))


def test_a_schedule_that_its_cluster_suspends_does_not_wake_up_unasked(tmp_path):
    nightly = manifest(
        "batch/v1",
        "CronJob",
        "web",
        spec={"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": POD}}},
    )
    files = {
        "clusters/east/kustomization.yaml": kustomization("../../base", "web.yaml"),
        "clusters/east/web.yaml": with_field(nightly, "spec.suspend", True),
        "clusters/west/kustomization.yaml": kustomization(
            "../../base",
            patches=[
                {"target": {"kind": "CronJob"}, "patch": "- {op: add, path: /spec/suspend, value: false}"}
            ],
        ),
    }
    assert "is suspended on east, and would run on west" in asked(Shared(tmp_path, nightly, files=files))
