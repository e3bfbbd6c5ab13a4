"""Traffic goes only where it can be served, and no route is left leading to a copy that is removed."""

import pytest

from evenkeel.model.objects import ref_of
from evenkeel.proposals import lifecycle
from tests.builders.clusters import deployment, manifest, service
from tests.builders.scenes import AS_SHIPPED, Scene
from tests.builders.traffic import (
    dns_weights,
    ingress,
    on_north,
    route,
    route_weights,
    settle,
    web_with,
    weighted_dns,
)

REVIEW = AS_SHIPPED | {"traffic": [100]}


def show(scene, cluster, *objects):
    scene.live[cluster] = {**scene.live[cluster], **{ref_of(each): each for each in objects}}


def certificate(ready):
    status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
    return manifest("cert-manager.io/v1", "Certificate", "web", spec={"secretName": "web-tls"}, status=status)


def outside(name):
    spec = {"type": "ExternalName", "externalName": f"{name}.example.com"}
    return manifest("v1", "Service", name, "edge", spec=spec)


def test_no_weight_goes_to_an_entrance_without_an_address_or_a_certificate(tmp_path):
    door = ingress(aws_weight=100, set_identifier="web-east")
    scene = Scene(tmp_path, files=web_with(door), review=REVIEW)
    first = scene.merged(scene.move("web"))
    secured = web_with(door | {"spec": door["spec"] | {"tls": [{"secretName": "web-tls"}]}})
    scene.push(secured)
    scene.sync()

    for cluster in ("east", "west"):
        show(scene, cluster, scene.live[cluster][ref_of(door)] | {"status": {}})
    assert "on west has no address yet" in scene.reconcile()[first.branch].detail
    scene.sync()
    show(scene, "west", certificate(False))
    assert "no ready certificate" in scene.reconcile()[first.branch].detail
    assert dns_weights(scene) == {"east": 100, "west": 0}
    show(scene, "west", certificate(True))
    assert scene.reconcile()[first.branch].state == "completed"


def test_no_weight_goes_to_a_backend_that_is_not_there(tmp_path):
    edge = on_north(route("HTTPRoute", web_east=100, web_west=0), outside("web-east"))
    scene = Scene(tmp_path, files=edge, review=REVIEW)
    scene.merged(scene.move("web"))
    scene.sync()
    assert "edge/Service/web-west, which north lacks" in " ".join(lifecycle.reconcile(scene.context()).notes)
    assert route_weights(scene) == [100, 0]


def with_admin_rule():
    front = route("HTTPRoute", web_east=100, web_west=0)
    front["spec"]["rules"].append({"backendRefs": [{"name": "web-east", "port": 80}]})
    return [front]


def with_lone_destination():
    front = route("VirtualService", web_east=100, web_west=0)
    front["spec"]["http"].append({"route": [{"destination": {"host": "web-east.example.com"}}]})
    return [front]


def with_an_ingress():
    plain = ingress("web-east") | {"metadata": {"name": "front-admin", "namespace": "edge"}}
    return [route("HTTPRoute", web_east=100, web_west=0), plain]


@pytest.mark.parametrize("routes", [with_admin_rule, with_lone_destination, with_an_ingress])
def test_the_old_copy_stays_while_a_rule_leads_only_to_it(tmp_path, routes):
    scene = Scene(tmp_path, files=on_north(*routes()), review=REVIEW)
    scene.merged(scene.move("web"))
    settle(scene)
    scene.sync()
    (asked,) = lifecycle.reconcile(scene.context()).notes
    assert "traffic-weights" in asked and "/front" in asked
    assert (route_weights(scene), scene.homes("web")) == ([0, 100], ["east", "west"])


def test_the_old_copy_stays_until_the_target_s_gateway_accepts_the_route(tmp_path):
    spec = {"parentRefs": [{"name": "edge"}], "rules": [{"backendRefs": [{"name": "web", "port": 80}]}]}
    door = manifest("gateway.networking.k8s.io/v1", "HTTPRoute", "web", spec=spec)
    scene = Scene(tmp_path, files=web_with(door), review=REVIEW)
    first = scene.merged(scene.move("web", accepted=[each.id for each in scene.move("web").questions]))
    scene.sync()

    def accepted(status):
        return door | {"status": {"parents": [{"conditions": [{"type": "Accepted", "status": status}]}]}}

    show(scene, "east", accepted("True"))
    show(scene, "west", accepted("False"))
    assert "is not accepted by a Gateway" in scene.reconcile()[first.branch].detail
    show(scene, "west", accepted("True"))
    assert scene.reconcile()[first.branch].detail == "Ready on west."


@pytest.mark.parametrize(("host", "asked"), [("shop.example.com", ["shared-host"]), ("cart.example.com", [])])
def test_a_record_does_not_take_along_the_requests_of_a_route_that_stays(tmp_path, host, asked):
    other = ingress("cart", host=host) | {"metadata": {"name": "cart", "namespace": "shop"}}
    files = weighted_dns() | {"apps/cart/app.yaml": [deployment("cart"), service("cart"), other]}
    assert [each.rule for each in Scene(tmp_path, files=files, review=REVIEW).move("web").questions] == asked


def test_a_shift_holds_for_a_ttl_that_was_raised_since_the_first_stage(tmp_path):
    scene = Scene(tmp_path, files=weighted_dns(ttl=60), review=REVIEW)
    scene.merged(scene.move("web"))
    scene.push(weighted_dns(ttl=3600))
    scene.sync()
    scene.reconcile()
    assert any("hold for 1h1m" in each.detail for each in settle(scene).values())


def test_a_pod_that_starts_late_in_a_long_hold_does_not_fail_the_shift(tmp_path):
    scene = Scene(tmp_path, files=weighted_dns(ttl=3600), review=REVIEW)
    scene.merged(scene.move("web"))
    settle(scene)
    (shift,) = (branch for branch, each in settle(scene).items() if "hold for" in each.detail)
    scene.wait(minutes=30)
    scene.unready.add(("west", "web"))
    assert set(scene.reconcile()[shift].moves.values()) == {"waiting"}
    scene.wait(hours=1)
    assert set(scene.reconcile()[shift].moves.values()) == {"failed"}
