import pytest

from evenkeel.graph.cluster import Graph
from evenkeel.model.config import Config
from tests.builders.clusters import manifest, namespace, node, service, state
from tests.builders.moves import assess, budget, edited, objects, raised
from tests.builders.neighbours import (
    account,
    app,
    assert_objects,
    autoscaler,
    binding,
    config_map,
    crd,
    custom,
    env,
    objections,
    policy,
    reads,
    secret,
    surrounded,
    with_pods,
)

WEB, BILLING = app(), app("billing")
READS_DB = reads("secret", "db")
AS_APP = {"serviceAccountName": "app"}
ROLE = "eks.amazonaws.com/role-arn"
EXTERNAL = custom("external-secrets.io/v1/ExternalSecret", "db")
LIMITS = manifest("v1", "LimitRange", "l", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]})
AUTH = {"nginx.ingress.kubernetes.io/auth-url": "http://web.shop.svc.cluster.local/auth"}


def test_an_ordinary_app_among_neighbours_raises_nothing():
    web = app(replicas=2, pod=AS_APP, **reads("configMap", "web"))
    selector = {"matchLabels": {"app": "web"}}
    along = [
        *(account("app"), config_map("web", mode="fast"), service("web"), autoscaler("web", 2)),
        budget("web", selector, maxUnavailable=1),
        custom("monitoring.coreos.com/v1/PodMonitor", "web", selector=selector),
        policy("web", "web"),
    ]
    others = [BILLING, service("billing"), secret("other")]
    assert objections(surrounded(web, along, here=others, there=others)) == {}


@pytest.mark.parametrize(
    ("web", "along", "user"),
    [
        (app(**READS_DB), secret("db"), app("billing", **READS_DB)),
        (app(**READS_DB), EXTERNAL, app("billing", **READS_DB)),
        (app(pod=AS_APP), account("app"), app("billing", pod=AS_APP)),
        (
            app(**READS_DB),
            secret("db"),
            custom("example.com/v1/Backup", "billing", auth={"secretName": "db"}),
        ),
        (
            WEB,
            service("web"),
            custom("elbv2.k8s.aws/v1/TargetGroupBinding", "billing", serviceRef={"name": "web"}),
        ),
        (
            WEB,
            service("web"),
            manifest("networking.k8s.io/v1", "Ingress", "billing", "other", annotations=AUTH),
        ),
        (WEB, service("web"), custom("example.com/v1/Hook", "billing", "other", url="http://web.shop:80/")),
        (WEB, binding("b", "default"), BILLING),
        (WEB, policy("all"), BILLING),
    ],
)
def test_what_a_live_neighbour_depends_on_is_not_pruned_unasked(web, along, user):
    assert objections(surrounded(web, [along])) == {}
    assert_objects(surrounded(web, [along], here=[user]), "still-used", "billing")


def test_a_service_that_stays_is_no_use_without_its_pods():
    front = custom("elbv2.k8s.aws/v1/TargetGroupBinding", "front", serviceRef={"name": "web"})
    found = objections(surrounded(WEB, here=[service("web"), front]))
    assert (found.keys(), "front" in found["still-used"]) == ({"still-used", "undeclared-service"}, True)


def test_what_the_moving_objects_own_is_no_neighbour():
    owned = custom("example.com/v1/Shadow", "s", serviceRef={"name": "web"})
    owned["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Service", "name": "web"}]
    assert objections(surrounded(WEB, [service("web")], here=[owned])) == {}


@pytest.mark.parametrize(
    "arriving",
    [
        policy("default-deny"),
        manifest("v1", "ResourceQuota", "q", spec={"hard": {"pods": "9"}}),
        budget("all", {}, minAvailable=0),
        binding("admin", "default"),
        custom("security.istio.io/v1/AuthorizationPolicy", "deny"),
    ],
)
def test_what_arrives_must_not_reach_the_targets_other_pods(arriving):
    assert objections(surrounded(WEB, [arriving])) == {}
    assert_objects(surrounded(WEB, [arriving], there=[BILLING]), "reaches-others", "billing")


def test_a_live_service_or_second_budget_must_not_select_the_newcomer():
    theirs = app("billing")
    theirs["spec"]["template"]["metadata"]["labels"]["tier"] = "front"
    web = app()
    web["spec"]["template"]["metadata"]["labels"]["tier"] = "front"
    front = service("front", selector={"tier": "front"})
    assert_objects(surrounded(web, there=[theirs, front]), "selector-overlaps", "Service/front")
    own = budget("web", {"matchLabels": {"app": "web"}}, maxUnavailable=1)
    case = surrounded(WEB, [own], there=[budget("all", {}, maxUnavailable=1)])
    assert_objects(case, "selector-overlaps", "PodDisruptionBudget/all")


def test_a_live_account_or_namespace_is_not_overwritten():
    there = [account("app", {ROLE: "billing"}), app("billing", pod=AS_APP)]
    case = surrounded(app(pod=AS_APP), [account("app", {ROLE: "orders"})], there=there)
    assert_objects(case, "overwrites", "ServiceAccount/app", "billing", ROLE)
    same = surrounded(app(pod=AS_APP), [account("app", {ROLE: "billing"})], there=there)
    assert objections(same) == {}
    level = {"pod-security.kubernetes.io/enforce": "baseline"}
    assert_objects(surrounded(WEB, [namespace(labels=level)], there=[BILLING]), "overwrites", "enforce")


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({"meta.helm.sh/release-name": "web"}, {"prune-crd": "red"}),
        ({"meta.helm.sh/release-name": "web", "helm.sh/resource-policy": "keep"}, {}),
        ({}, {}),
    ],
)
def test_a_release_takes_the_crds_of_its_templates_along(annotations, expected):
    labels = {"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}
    release, operator = custom("helm.toolkit.fluxcd.io/v2/HelmRelease", "web"), app()
    operator["metadata"]["labels"] = labels
    definition = crd("example.com/v1/Queue", labels=labels, annotations=annotations)
    here = [operator, definition, custom("example.com/v1/Queue", "orders")]
    case = surrounded(release, here=here, there=[crd("helm.toolkit.fluxcd.io/v2/HelmRelease")])
    assert raised(assess(case).remarks) == expected | {"helm-release": "unknown"}


def changed(old, new, live, **policy):
    declared = objects([old] if old else [])
    east = Graph.of(
        "east", state("east", node("e1"), namespace(), with_pods([old or [], live], "e1")), declared
    )
    config = Config(version=1, clusters={"east": {}}, policy=policy)
    found = edited(east, [(old, new)], config)
    return raised([remark for remarks in found.values() for remark in remarks])


@pytest.mark.parametrize(
    ("old", "new", "live", "expected"),
    [
        (secret("db"), None, app(**READS_DB), {"still-used": "unknown"}),
        (service("api"), None, app(**env(API="api:80")), {"still-used": "unknown"}),
        (manifest("v1", "PersistentVolumeClaim", "data"), None, [], {"prune-claim": "red"}),
        (namespace(), None, WEB, {"prune-namespace": "red"}),
        (autoscaler("web", 2), None, WEB, {"still-used": "unknown"}),
        (config_map("c", a="1"), config_map("c"), app(**reads("configMap", "c", "a")), {"needs-key": "red"}),
        (config_map("c", a="1"), config_map("c", a="2"), app(**reads("configMap", "c", "a")), {}),
        (autoscaler("web", 2), autoscaler("web", 3), WEB, {}),
        (None, LIMITS, WEB, {"reaches-others": "unknown"}),
        (WEB, app(**READS_DB), [], {"needs": "red"}),
    ],
)
def test_any_edit_is_held_against_its_neighbours(old, new, live, expected):
    assert changed(old, new, live) == expected


def test_only_listed_kinds_are_harmless_and_the_config_extends_the_list():
    registry = custom("ecr.services.k8s.aws/v1/Repository", "images")
    assert changed(registry, None, []) == {"unknown-kind": "unknown"}
    assert changed(custom("source.toolkit.fluxcd.io/v1/HelmRepository", "charts"), None, []) == {}
    for entry in ("Repository.ecr.services.k8s.aws", "*.ecr.services.k8s.aws"):
        assert changed(registry, None, [], harmless_kinds=entry) == {}
    with pytest.raises(ValueError, match="not a kind with its group"):
        changed(registry, None, [], harmless_kinds=["Repository"])
