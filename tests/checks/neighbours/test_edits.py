"""A person's edit of one object that breaks another, each beside a like edit that does not."""

import pytest

from evenkeel.checks.judge import judge
from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import Transition
from evenkeel.model.change import changes_between
from evenkeel.model.config import Config
from evenkeel.model.objects import with_field
from tests.builders.clusters import NOW, manifest, namespace, node, service, state
from tests.builders.moves import budget, objects, raised
from tests.builders.neighbours import (
    account,
    app,
    binding,
    config_map,
    crd,
    custom,
    policy,
    reads,
    secret,
    with_pods,
)
from tests.checks.setups.parts import (
    APP,
    AS_APP,
    GATEWAY_API,
    SERVICE,
    WEB,
    WEB_LABELS,
    asking,
    in_namespace,
    ingress,
    marked,
    role,
    webhook,
)

STORE = custom("external-secrets.io/v1/SecretStore", "vault")
READER = app(**reads("secret", "db", "password"))
MOUNTER = app(
    pod={"volumes": [{"name": "v", "configMap": {"name": "c"}}]},
    volumeMounts=[{"name": "v", "mountPath": "/etc/conf", "subPath": "conf"}],
)
OPEN, DEFAULT = {"matchLabels": {"open": "yes"}}, {"storageclass.kubernetes.io/is-default-class": "true"}
CLOSED = [policy("deny"), policy("open", podSelector=OPEN, ingress=[{}])]
DISK = manifest("storage.k8s.io/v1", "StorageClass", "disk", None, provisioner="disk.example.com")
ISSUER = custom("cert-manager.io/v1/ClusterIssuer", "acme", None)
RIGHTS = [APP, role("r", ["pods"], "delete"), binding("b", "app", "r")]
WIKI = [namespace("tools"), in_namespace(app("wiki"), "tools"), service("wiki", "tools")]
GRANT = custom(f"{GATEWAY_API}/ReferenceGrant", "g", "tools", **{"from": [{"namespace": "shop"}]})
DRIVER = manifest("storage.k8s.io/v1", "CSIDriver", "store", None)


def external(*keys, target="db"):
    spec = {"secretStoreRef": {"name": "vault"}, "data": [{"secretKey": key} for key in keys]}
    return custom("external-secrets.io/v1/ExternalSecret", "db", target={"name": target}, **spec)


def sealed(name, **values):
    return custom("bitnami.com/v1alpha1/SealedSecret", name, encryptedData=values)


def gateway(hostname="*.example.com", certificate="tls"):
    listener = {"name": "https", "hostname": hostname, "tls": {"certificateRefs": [{"name": certificate}]}}
    return custom(f"{GATEWAY_API}/Gateway", "edge", listeners=[listener])


def route(**backend):
    spec = {"parentRefs": [{"name": "edge"}], "hostnames": ["shop.example.com"]}
    return custom(
        f"{GATEWAY_API}/HTTPRoute", "web", rules=[{"backendRefs": [{"name": "web", **backend}]}], **spec
    )


def certificate(**issuer):
    return custom("cert-manager.io/v1/Certificate", "c", secretName="c", issuerRef={"name": "acme", **issuer})


def through(middleware):
    return custom("traefik.io/v1alpha1/IngressRoute", "r", routes=[{"middlewares": [{"name": middleware}]}])


def subsets(*names):
    defined = [{"name": name} for name in names]
    return custom("networking.istio.io/v1/DestinationRule", "web", host="web", subsets=defined)


def mounts_from(name):
    volume = {"name": "v", "csi": {"driver": "store", "volumeAttributes": {"secretProviderClass": name}}}
    return app(pod={"volumes": [volume]})


def hook(**fields):
    return webhook("check.example.com", "ValidatingWebhookConfiguration", **fields)


def pool(cpu=10, **template):
    return custom("karpenter.sh/v1/NodePool", "p", None, limits={"cpu": cpu}, template={"spec": template})


def vertical(mode):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    return custom("autoscaling.k8s.io/v1/VerticalPodAutoscaler", "web", **spec)


def at_host(name, annotations=None, **spec):
    return ingress(name, backend="web", annotations=annotations, rules=[{"host": "shop.example.com"}], **spec)


def of_class(name):
    return at_host("other", {"kubernetes.io/ingress.class": name})


def verdict(staying, old, new, **seen):
    before, after = objects(staying, old), objects(staying, new)
    served = [crd(f"{each['apiVersion']}/{ref.kind}") for ref, each in after.items() if ref.group]
    live = state("east", node("n"), namespace(), served, with_pods([*before.values()], "n"), **seen)
    graphs, config = {"east": Graph.of("east", live, before)}, Config(version=1, clusters={"east": {}})
    found = judge(Transition(graphs, [changes_between("east", before, after)], config, NOW), ["author"])
    remarks = [*(each.remarks for each in found.workloads.values()), *found.others.values()]
    return raised(each for some in remarks for each in some)


EDGE = [WEB, SERVICE, secret("tls")]
TO_V1 = [{"route": [{"destination": {"host": "web", "subset": "v1"}}]}]
CLASSES = [manifest("networking.k8s.io/v1", "IngressClass", name, None) for name in "ab"]
CALICO = custom("projectcalico.org/v3/GlobalNetworkPolicy", "deny", None, selector="all()")
KYVERNO = custom("kyverno.io/v1/ClusterPolicy", "p", None, validationFailureAction="Audit")

# The rule; what stays; and what is edited: as it is, with the harm, and without.
EDITS = {
    "an ExternalSecret drops a key": (
        "needs-key",
        [READER, STORE],
        external("password", "user"),
        external("user"),
        external("password"),
    ),
    "a SealedSecret drops a key": (
        "needs-key",
        [READER],
        sealed("db", password="a"),
        sealed("db", user="b"),
        sealed("db", password="b"),
    ),
    "an ExternalSecret writes another Secret": (
        "still-used",
        [READER, STORE],
        external("password"),
        external("password", target="db2"),
        external("password", "user"),
    ),
    "a SealedSecret is copied": (
        "sealed",
        [sealed("a", key="x")],
        [],
        sealed("b", key="x"),
        sealed("b", key="y"),
    ),
    "a mounted key is renamed": (
        "needs-key",
        [MOUNTER],
        config_map("c", conf="1"),
        config_map("c", cfg="1"),
        config_map("c", conf="2"),
    ),
    "pods leave the policy that admits": (
        "network-policy",
        CLOSED,
        asking(labels={"open": "yes"}),
        WEB,
        asking(labels={"open": "yes", "team": "a"}),
    ),
    "pods join another's Service": (
        "selector-overlaps",
        [marked(app("api"), {"open": "yes"}, pods=True), service("api", selector={"open": "yes"})],
        WEB,
        asking(labels={"open": "yes"}),
        asking(labels={"team": "a"}),
    ),
    "a Gateway names no certificate": (
        "provider",
        [EDGE, secret("new")],
        gateway(),
        gateway(certificate="absent"),
        gateway(certificate="new"),
    ),
    "an issuer's kind is left out": (
        "provider",
        [ISSUER],
        [],
        certificate(),
        certificate(kind="ClusterIssuer"),
    ),
    "a middleware is missing": (
        "provider",
        [custom("traefik.io/v1alpha1/Middleware", "m")],
        [],
        through("absent"),
        through("auth@file"),
    ),
    "a secret provider is missing": (
        "provider",
        [DRIVER, custom("secrets-store.csi.x-k8s.io/v1/SecretProviderClass", "c")],
        WEB,
        mounts_from("absent"),
        mounts_from("c"),
    ),
    "a backend has no grant": (
        "provider",
        [EDGE, gateway(), WIKI],
        route(),
        route(name="wiki", namespace="tools"),
        [route(name="wiki", namespace="tools"), GRANT],
    ),
    "a subset is renamed": (
        "provider",
        [EDGE, custom("networking.istio.io/v1/VirtualService", "web", http=TO_V1)],
        subsets("v1"),
        subsets("v2"),
        subsets("v1", "v2"),
    ),
    "another account lacks the binding": (
        "left-behind",
        [RIGHTS, account("new"), binding("c", "new", "r")],
        app(pod=AS_APP),
        WEB,
        app(pod={"serviceAccountName": "new"}),
    ),
    "a controller is scaled to nothing": (
        "controller",
        RIGHTS,
        app("web", 2, AS_APP),
        app("web", 0, AS_APP),
        app("web", 1, AS_APP),
    ),
    "a controller goes": ("controller", RIGHTS, app(pod=AS_APP), [], app("renamed", pod=AS_APP)),
    "a webhook begins to block": (
        "reaches-others",
        [],
        hook(failurePolicy="Ignore"),
        hook(failurePolicy="Fail"),
        hook(failurePolicy="Ignore", clientConfig={"caBundle": "eA=="}),
    ),
    "a policy is enforced": (
        "reaches-others",
        [],
        KYVERNO,
        with_field(KYVERNO, "spec.validationFailureAction", "Enforce"),
        marked(KYVERNO, {"team": "a"}),
    ),
    "a policy of an unlisted kind comes": (
        "reaches-others",
        [],
        [],
        CALICO,
        CALICO | {"kind": "NetworkSet", "metadata": {"name": "office", "namespace": "shop"}},
    ),
    "a node pool is tainted": ("reaches-others", [], pool(), pool(taints=[{"key": "a"}]), pool(20)),
    "a class is no longer the default": (
        "reaches-others",
        [],
        marked(DISK, None, DEFAULT),
        DISK,
        marked(DISK, None, DEFAULT) | {"allowVolumeExpansion": True},
    ),
    "a VPA is switched on": ("reaches-others", [WEB], vertical("Off"), vertical("Recreate"), []),
    "a percentage rounds up to all": (
        "reaches-others",
        [app(replicas=3)],
        [],
        budget("web", WEB_LABELS, minAvailable="75%"),
        budget("web", WEB_LABELS, minAvailable="50%"),
    ),
    "a host is taken by an annotated class": (
        "host-taken",
        [EDGE, CLASSES, at_host("web", ingressClassName="a")],
        [],
        of_class("a"),
        of_class("b"),
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_only_the_harmful_edit_is_a_question(name):
    rule, staying, old, harmful, harmless = EDITS[name]
    assert verdict(staying, old, harmful) == {rule: "unknown"}
    assert verdict(staying, old, harmless) == {}


def test_running_pods_show_that_a_list_has_left_out_their_pull_secret():
    old, new = (app(pod={"imagePullSecrets": [{"name": "registry"}]}, image=each) for each in ("a:1", "a:2"))
    assert verdict([], old, new, origin="list") == {}
    assert verdict([], WEB, new, origin="list") == {"needs": "red"}


@pytest.mark.parametrize(
    ("name", "expected"), [("db-app", {"provider": "unknown"}), ("other", {"needs": "red"})]
)
def test_a_new_operators_resource_may_write_the_missing_secret(name, expected):
    database = custom("postgresql.cnpg.io/v1/Cluster", "db", instances=1)
    assert verdict([], WEB, [app(**reads("secret", name)), database]) == expected


@pytest.mark.parametrize("kind", ["kyverno.io/v1/Policy", "policies.kyverno.io/v1/NamespacedMutatingPolicy"])
def test_a_policy_of_one_namespace_reaches_only_the_workloads_there(kind):
    policy = custom(kind, "rules", background=True)
    assert verdict([WEB], [], policy) == {"reaches-others": "unknown"}
    assert verdict([], [], policy) == {}
