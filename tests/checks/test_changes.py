"""Changes made in place, and workloads that come or go without a move."""

import pytest

from evenkeel.graph.cluster import Graph
from evenkeel.model.config import Config
from tests.builders.clusters import ZONE, deployment, manifest, namespace, node, running, service, state
from tests.builders.in_place import hpa, unscaled
from tests.builders.moves import budget, edited, objects, raised, text_of
from tests.checks.capacity.cases import apart, quota, spread

CONFIG = Config(version=1, clusters={"east": {}}, policy={"reserve": 0})


def checked(*pairs, live=(), declared=()):
    before = [old for old, _ in pairs if old]
    ran = [running(old, "e1") if "template" in old["spec"] else old for old in before]
    east = Graph.of(
        "east", state("east", node("e1", cpu=4), namespace(), ran, live), objects(before, declared)
    )
    return {name: raised(remarks) for name, remarks in edited(east, pairs, CONFIG).items() if raised(remarks)}


@pytest.mark.parametrize(("replicas", "expected"), [(4, {}), (5, {"web": {"fit": "red"}})])
def test_more_replicas_need_room_beside_those_that_run(replicas, expected):
    assert checked((deployment("web", 2, 1), deployment("web", replicas, 1))) == expected


@pytest.mark.parametrize(("least", "expected"), [(4, None), (5, "red")])
@pytest.mark.parametrize("is_new", [False, True])
def test_an_autoscalers_higher_minimum_needs_room(least, expected, is_new):
    web, change = deployment("web", 2, 1), (None if is_new else hpa(2, 9), hpa(least, 9))
    assert (
        checked(change, live=running(web, "e1"), declared=[unscaled(web)]).get("web", {}).get("fit")
        == expected
    )


def test_two_changes_do_not_count_the_same_room():
    web, api = ((deployment(name, 1, 1), deployment(name, 3, 1)) for name in ("web", "api"))
    assert checked(web, live=running(api[0], "e1")) == {}
    assert checked(web, api) == {"web": {"promised": "red"}, "api": {"promised": "red"}}


@pytest.mark.parametrize(("cpu", "expected"), [(1, {}), (3, {"web": {"fit": "red"}})])
def test_larger_requests_must_fit(cpu, expected):
    assert checked((deployment("web", 2), deployment("web", 2, cpu))) == expected


@pytest.mark.parametrize(
    ("terms", "expected"),
    [({"minAvailable": 3}, {"web": {"pdb": "red"}}), ({"minAvailable": 2}, {}), ({"maxUnavailable": 1}, {})],
)
def test_fewer_replicas_must_meet_the_budget(terms, expected):
    live = [budget("web", {"matchLabels": {"app": "web"}}, **terms)]
    assert checked((deployment("web", 6), deployment("web", 2)), live=live) == expected


def test_a_new_workload_needs_room_and_a_deleted_one_may_hold_data():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    found = checked((None, deployment("web", 5, 1)), (deployment("db", volumes=volumes), None))
    assert found == {"web": {"fit": "red"}, "db": {"data": "red"}}


def test_deleting_a_workload_heeds_its_owners_marks():
    marked = deployment("web", annotations={"karpenter.sh/do-not-disrupt": "true"})
    assert checked((marked, None)) == {"web": {"do-not-evict": "red"}}


def ingress(name, host, path="/"):
    paths = [
        {"path": path, "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}}
    ]
    spec = {"rules": [{"host": host, "http": {"paths": paths}}]}
    return manifest("networking.k8s.io/v1", "Ingress", name, spec=spec)


@pytest.mark.parametrize(
    ("replicas", "entrance", "staying", "named"),
    [
        (1, ingress("web", "a.example.com"), [], "serve a.example.com,"),
        (1, ingress("web", None), [], "any host"),
        (1, ingress("web", "a.example.com", "/x"), [ingress("api", "a.example.com")], "a.example.com/x"),
        (1, service("web", type="LoadBalancer"), [], "outside the cluster"),
        (1, ingress("web", "a.example.com"), [ingress("api", "a.example.com")], ""),
        (0, ingress("web", "a.example.com"), [], ""),
    ],
)
def test_an_app_that_goes_whole_is_asked_about_what_only_it_served(replicas, entrance, staying, named):
    app = objects(deployment("web", replicas), service("web"), entrance)
    found = edited(
        Graph.of("east", None, app | objects(staying)), [(each, None) for each in app.values()], CONFIG
    )
    said = text_of(found["web"], "no-backend")
    assert named in said and bool(said) == bool(named)


@pytest.mark.parametrize(
    ("rules", "zones", "expected"),
    [
        ({"affinity": apart("web")}, "ab", {}),
        ({"affinity": apart("web", ZONE), "topologySpreadConstraints": [spread(ZONE)]}, "cd", {}),
        # Once the first new pod is in c, the old pod that stays may be the one in a.
        ({"affinity": apart("web", ZONE)}, "ac", {"rollout": "unknown"}),
    ],
)
def test_a_rollout_needs_no_spare_place_where_the_old_pods_are_not_in_its_way(rules, zones, expected):
    old, new = (deployment("web", 2, nodeSelector={"pool": pool}, **rules) for pool in ("old", "new"))
    pools = {"old": "ab", "new": zones}
    nodes = [node(pool + zone, zone=zone, labels={"pool": pool}) for pool in pools for zone in pools[pool]]
    east = Graph.of("east", state("east", nodes, namespace(), running(old, "olda", "oldb")), objects(old))
    assert raised(edited(east, [(old, new)], CONFIG)["web"]) == expected


@pytest.mark.parametrize(
    ("declared", "has_pods", "replicas", "named"),
    [
        ([quota({"pods": "9"})], True, 3, "no ResourceQuota,"),
        ([], False, 3, "no Pod,"),
        ([], True, 3, ""),
        ([quota({"pods": "9"})], True, 1, ""),
    ],
)
def test_a_kind_that_a_list_is_seen_to_leave_out_is_asked_about_where_it_matters(
    declared, has_pods, replicas, named
):
    web = deployment("web", 2)
    live = running(web, "e1")[: None if has_pods else 1]
    east = Graph.of("east", state("east", node("e1"), live, origin="list"), objects(web, declared))
    said = text_of(edited(east, [(web, deployment("web", replicas))], CONFIG)["web"], "list-incomplete")
    assert named in said and bool(said) == bool(named)
