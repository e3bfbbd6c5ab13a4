"""Which weights are taken to steer a workload, and what a shift sets them to."""

import pytest

from evenkeel.model.config import parse_config
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Ref, ref_of
from evenkeel.model.steps import MoveStep
from evenkeel.steps.weights import dns_splits, route_splits
from tests.builders.clusters import service
from tests.builders.moves import objects
from tests.builders.traffic import ingress, route

CONFIG = parse_config("version: 1\nclusters: {east: {}, west: {}, east-2: {}}")
MOVE = MoveStep(workloads=[Ref("Deployment", "shop", "web")], source="east", target="west")
WEB = service("web")


def shift(percent, *edge, others=()):
    splits = route_splits(CONFIG, MOVE, [ref_of(WEB)], objects(WEB, others), "east-2", objects(edge))
    return [list(split.at(percent).values()) for split in splits]


@pytest.mark.parametrize("kind", ["HTTPRoute", "VirtualService", "IngressRoute", "TraefikService"])
def test_each_kind_of_route_is_shifted(kind):
    assert shift(10, route(kind, web_east=100, web_west=0)) == [[90, 10]]


@pytest.mark.parametrize(
    ("weights", "percent", "expected"),
    [
        ({"web_east": 1, "web_west": 0}, 10, [[90, 10]]),
        ({"web_east": 60, "web_west": 0, "web_east_2": 40}, 50, [[30, 30]]),
        ({"web_east": 1, "web_west": 0, "web_east_2": 1}, 50, [[]]),
        ({"web_east": 50, "web_west": 50}, 10, [[]]),
        ({"web_east": 50, "web_west": 50}, 0, [[100, 0]]),
        ({"east_web": 100, "west_web": 0}, 100, [[0, 100]]),
        ({"web_east": 100}, 10, []),
        ({"web_api_east": 100, "web_api_west": 0}, 10, []),
        ({"web_east_2": 100, "web_west": 0}, 10, []),
    ],
)
def test_the_share_of_other_backends_stays_and_lookalikes_do_not_count(weights, percent, expected):
    assert shift(percent, route("HTTPRoute", **weights)) == expected


def test_a_backend_may_lead_to_the_cluster_by_an_external_name():
    names = {"blue": "web.shop.east.example.com", "green": "web.shop.west.example.com"}
    aliases = [service(name, "edge", type="ExternalName", externalName=to) for name, to in names.items()]
    assert shift(50, route("HTTPRoute", blue=100, green=0), aliases, others=service("web", "blog")) == [
        [50, 50]
    ]


def test_a_name_that_fits_two_namespaces_steers_neither():
    assert shift(10, route("HTTPRoute", web_east=100, web_west=0), others=service("web", "blog")) == []


@pytest.mark.parametrize(("ttl", "seconds"), [("30", 90), ("10m", 660), ("0", 360), ("soon", 360)])
def test_dns_waits_for_its_ttl_and_for_external_dns(ttl, seconds):
    source, target = (objects(ingress(aws_weight=w, set_identifier=w, ttl=ttl)) for w in (200, 0))
    (split,) = dns_splits(MOVE, source, source, target)
    assert (split.ttl.total_seconds(), list(split.at(10).values())) == (seconds, [180, 20])


@pytest.mark.parametrize("steps", ["[]", "[50]", "[50, 10, 100]", "[0, 100]", "[0.5, 100]"])
def test_traffic_steps_have_to_rise_to_100(steps):
    with pytest.raises(BadInput, match=r"review\.traffic"):
        parse_config(f"version: 1\nclusters: {{east: {{}}}}\nreview: {{traffic: {steps}}}")
