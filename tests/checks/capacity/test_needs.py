"""What the target must have, what must not be there yet, and what cannot be known."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenkeel.graph.cluster import Graph
from tests.builders.clusters import (
    NOW,
    container,
    deployment,
    manifest,
    namespace,
    node,
    pod,
    running,
    service,
)
from tests.builders.moves import assess
from tests.checks.capacity.cases import apart, card, move, quota, said, spread, verdict

LIST = {"origin": "list"}
USES = {
    "ConfigMap": {"volumes": [{"name": "v", "projected": {"sources": [{"configMap": {"name": "x"}}]}}]},
    "Secret": {
        "containers": [
            container(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "x", "key": "a"}}}])
        ]
    },
    "ServiceAccount": {"serviceAccountName": "x"},
    "PriorityClass": {"priorityClassName": "x"},
    "RuntimeClass": {"runtimeClassName": "x"},
}


@pytest.mark.parametrize("kind", USES)
def test_what_a_pod_names_must_be_live_or_declared(kind):
    web, needed = deployment("web", **USES[kind]), manifest("v1", kind, "x")
    assert f"west has no {kind}" in card(web, node("a")).constraints[0]
    assert verdict(web, node("a"), needed) is True
    assert verdict(web, node("a"), declared=[needed]) is True
    assert verdict(web, node("a"), namespace(), seen={"unreadable": {kind: "forbidden"}}) is None


def test_optional_secrets_and_those_that_an_operator_makes_are_not_missing():
    optional = [container(envFrom=[{"secretRef": {"name": "x", "optional": True}}])]
    assert verdict(deployment("web", containers=optional), node("a")) is True
    maker = manifest("external-secrets.io/v1", "ExternalSecret", "x")
    assert verdict(deployment("web", **USES["Secret"]), node("a"), declared=[maker]) is True


def test_a_sparse_list_says_what_it_assumed():
    result = card(deployment("web", namespace="default"), node("a"), pod("other", "a"), seen=LIST)
    assert (result.can_host, result.confidence) == (True, "high")
    assert re.search("ResourceQuota[^.]*: not in the kubectl List of west, so it is assumed", said(result))
    assert verdict(deployment("web"), node("a"), pod("other", "a"), seen=LIST) is True
    assert "This is assumed" in card(deployment("web"), node("a"), seen=LIST).constraints[0]
    assert (
        card(deployment("web"), node("a"), pod("o", "a"), seen=LIST | {"taken_at": None}).confidence
        == "medium"
    )


@pytest.mark.parametrize(
    "seen",
    [{"taken_at": NOW - timedelta(days=2)}, *({"unreadable": {k: "403"}} for k in ("Pod", "ResourceQuota"))],
)
def test_stale_or_hidden_state_is_unknown(seen):
    assert verdict(deployment("web"), node("a"), namespace(), seen=seen) is None


def test_a_hidden_kind_that_does_not_matter_raises_no_question():
    assert verdict(deployment("web"), node("a"), namespace(), seen={"unreadable": {"Secret": "403"}}) is True


def test_an_unscanned_target_is_unknown():
    result = assess(
        replace(move(deployment("web")), target=Graph.of("west", None, unscanned="timed out"))
    ).can_host
    assert (result.can_host, result.confidence, result.headroom_after.cpu_vcpu) == (None, "low", None)


def test_custom_kinds_need_their_api():
    monitor = manifest("monitoring.coreos.com/v1", "ServiceMonitor", "web")
    apis = frozenset({"apps/v1/Deployment"})
    for served, expected in ((apis, False), (apis | {"monitoring.coreos.com/v1/ServiceMonitor"}, True)):
        assert (
            verdict(deployment("web"), node("a"), namespace(), brings=[monitor], seen={"apis": served})
            is expected
        )
    spec = {
        "group": "monitoring.coreos.com",
        "names": {"kind": "ServiceMonitor"},
        "versions": [{"name": "v1"}],
    }
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "monitors", None, spec=spec)
    other = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "others", None)
    assert verdict(deployment("web"), node("a"), other, brings=[monitor]) is False
    assert verdict(deployment("web"), node("a"), brings=[monitor]) is None
    assert verdict(deployment("web"), node("a"), crd, brings=[monitor]) is True


def test_an_ingress_needs_its_class():
    ingress = manifest("networking.k8s.io/v1", "Ingress", "web", spec={"ingressClassName": "nginx"})
    assert "no IngressClass nginx" in said(card(deployment("web"), node("a"), brings=[ingress]))


def test_names_and_node_ports_that_are_taken():
    web, settings_map = deployment("web"), manifest("v1", "ConfigMap", "web", data={"a": "1"})
    assert verdict(web, node("a"), web) is False
    assert (
        verdict(web, node("a"), service("web", selector={"app": "other"}), brings=[service("web")]) is False
    )
    assert verdict(web, node("a"), settings_map, brings=[settings_map]) is True
    assert verdict(web, node("a"), settings_map | {"data": {"a": "2"}}, brings=[settings_map]) is None
    ports = [{"port": 80, "nodePort": 30080}]
    assert (
        verdict(web, node("a"), service("other", ports=ports), brings=[service("web", ports=ports)]) is False
    )


def test_quota_counts_objects_and_earlier_moves():
    web, one_service = deployment("web"), quota({"services": "1"})
    assert verdict(web, node("a"), one_service, brings=[service("web")]) is True
    assert verdict(web, node("a"), one_service, service("other"), brings=[service("web")]) is False
    for hard in ({"count/deployments.apps": "1"}, {"count/replicasets.apps": "1"}, {"pods": "1"}):
        assert verdict(web, node("a"), quota(hard)) is True
        assert verdict(web, node("a"), quota(hard), earlier=(move(deployment("first")),)) is False


def test_policies_that_the_repo_brings_count():
    limits = manifest(
        "v1", "LimitRange", "sizes", spec={"limits": [{"type": "Container", "max": {"cpu": "5"}}]}
    )
    assert verdict(deployment("web", containers=[{"name": "app"}]), node("a"), brings=[limits]) is False
    selecting = manifest(
        "v1", "Namespace", "shop", None, None, {"scheduler.alpha.kubernetes.io/node-selector": "a=b"}
    )
    assert "lacks the label a=b" in said(card(deployment("web"), node("a"), selecting))


def test_another_platform():
    arm, windows = (
        node("b", labels={f"kubernetes.io/{k}": v}) for k, v in (("arch", "arm64"), ("os", "windows"))
    )
    web, source = deployment("web"), [node("x")]
    assert "Are its images built for arm64?" in card(web, node("a"), arm, source=source).constraints[0]
    assert verdict(web, windows, source=source) is False
    pinned = deployment("web", nodeSelector={"kubernetes.io/arch": "amd64"})
    assert verdict(pinned, node("a"), arm, source=source) is True


def test_a_webhook_that_only_the_targets_namespace_opts_into_is_a_question():
    rules = [{"apiGroups": [""], "resources": ["pods"], "operations": ["CREATE"]}]
    hook = {
        "name": "inject.example.com",
        "rules": rules,
        "namespaceSelector": {"matchLabels": {"mesh": "on"}},
    }
    hooks = manifest(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mesh", webhooks=[hook]
    )
    meshed = [hooks, namespace(labels={"mesh": "on"})]
    assert verdict(deployment("web"), node("a"), hooks) is True
    assert verdict(deployment("web"), node("a"), meshed) is None
    assert verdict(deployment("web"), node("a"), meshed, source=meshed) is True


@pytest.mark.parametrize(
    ("kind", "stage", "expected"),
    [("Mutating", "add", None), ("Validating", "both", None), ("Validating", "add", True)],
)
def test_a_webhook_that_only_the_target_has_is_a_question_unless_a_refusal_is_seen_in_time(
    kind, stage, expected
):
    hook = {
        "name": "all.example.com",
        "rules": [{"apiGroups": [""], "resources": ["*"], "operations": ["*"]}],
    }
    hooks = manifest("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", "all", webhooks=[hook])
    assert verdict(deployment("web"), node("a"), hooks, stage=stage) is expected
    assert verdict(deployment("web"), node("a"), hooks, stage=stage, source=[hooks]) is True


@pytest.mark.parametrize(
    "feature",
    [
        {"schedulerName": "volcano"},
        {"schedulingGates": [{"name": "wait"}]},
        {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]},
        {"workloadRef": {"name": "gang"}},
        {"volumes": [{"name": "disk", "iscsi": {}}]},
        {"tolerations": [{"key": "sla", "operator": "Gt", "value": "9"}]},
    ],
)
def test_what_is_not_modelled_is_unknown(feature):
    assert verdict(deployment("web", **feature), node("a")) is None


def test_custom_resources_that_run_pods_and_daemon_sets_are_unknown():
    custom = deployment("web") | {"apiVersion": "serving.example.com/v1", "kind": "Server"}
    installed = manifest("serving.example.com/v1", "Server", "other")
    assert verdict(custom, node("a"), installed) is None
    assert verdict(deployment("web"), node("a"), installed, brings=[custom]) is None
    assert verdict(deployment("web") | {"kind": "DaemonSet"}, node("a")) is None


def test_a_helm_release_is_judged_from_its_live_pods():
    release, other = (manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name) for name in ("web", "other"))
    installed = deployment("web-server", 3, cpu=2)
    installed["metadata"]["labels"] = {
        "helm.toolkit.fluxcd.io/name": "web",
        "helm.toolkit.fluxcd.io/namespace": "shop",
    }
    result = card(release, node("a", 6), other, source=running(installed, "x"))
    assert (result.can_host, result.confidence) == (None, "low")
    assert "judged from its 3 live pods on east" in said(result)
    assert verdict(release, node("a", 4), other, source=running(installed, "x")) is False
    assert verdict(release, node("a", 6), other) is None

    on_hub = manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec={"kubeConfig": {"secretRef": {}}}
    )
    chart = manifest("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", "flux-system")
    assert verdict(on_hub, node("a", 6), brings=[chart], source=running(installed, "x")) is None
    assert verdict(on_hub, node("a", 6), running(installed, "a"), stage="remove") is True
    assert verdict(on_hub, node("a", 6), stage="remove") is False


def test_an_invalid_template_is_refused_with_its_place():
    result = card(deployment("web", cpu="lots"), node("a"))
    assert "spec.containers[0].resources.requests.cpu must be a quantity" in result.constraints[0]


def places(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


@settings(max_examples=400)
@given(
    st.data(), st.sampled_from([None, True, -1, 0, 1.5, "", "x", [], [None], ["x"], [{}], {}, {"x": None}])
)
def test_any_one_wrong_value_gives_a_verdict_and_no_traceback(data, wrong):
    app = container(
        ports=[{"hostPort": 80}], envFrom=[{"secretRef": {"name": "x"}}], securityContext={"runAsUser": 1}
    )
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
    rules = {
        "affinity": apart("web"),
        "topologySpreadConstraints": [spread("zone")],
        "tolerations": [{"key": "a"}],
    }
    web = deployment("web", containers=[app], volumes=volumes, **rules)
    holder, key = data.draw(st.sampled_from(list(places(web["spec"]))))
    holder[key] = wrong
    strict = namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    assert verdict(web, node("a"), pod("waiting"), strict, quota({"cpu": "1"})) is not True
