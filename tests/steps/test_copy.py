"""`evenkeel copy`, and the copies with which a drain to an empty cluster begins."""

import pytest

from evenkeel.action.inputs import read_inputs
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.commands.syntax import parse
from tests.builders.addons import controller, external_secret, secret_store, secrets_operator
from tests.builders.clusters import container, deployment, service
from tests.builders.repos import kustomization
from tests.builders.scenes import AS_SHIPPED, Scene, app, opened, overlay, said


def request(*names, to="west"):
    return MoveRequest(
        workloads=tuple(f"shop/{each}" for each in names), source="east", target=to, is_copy=True
    )


def folder(name, *objects):
    return {
        f"apps/{name}/kustomization.yaml": kustomization("app.yaml"),
        f"apps/{name}/app.yaml": list(objects),
    }


@pytest.mark.parametrize("review", [AS_SHIPPED, {"staged": True}])
def test_a_copy_is_one_pull_request_and_can_be_taken_back(tmp_path, review):
    scene = Scene(tmp_path, review=review)
    start = scene.tree_id()
    copied = scene.merged(lifecycle.submit(scene.context(), request("web")))
    assert scene.homes("web") == scene.homes("web", kind="Service") == ["east", "west"]
    assert [each.state for each in scene.reconcile().values()] == ["merged"]
    scene.sync()
    assert [each.state for each in scene.reconcile().values()] == ["completed"]

    scene.merged(scene.order("rollback", copied))
    assert scene.tree_id() == start


def test_a_copy_does_not_replace_the_proposal_of_a_move(tmp_path):
    scene = Scene(tmp_path)
    moved, copied = scene.move("web"), lifecycle.submit(scene.context(), request("web", to="north"))

    assert [red.rule for red in copied.reds] == ["claimed"] and scene.branches() == [moved.branch]


def marked(name, **marks):
    return app(name, annotations={f"evenkeel.dev/{key}": value for key, value in marks.items()})


CALLER = container("web", env=[{"name": "CART", "value": "http://cart"}])
CALLS = folder("web", deployment("web", containers=[CALLER]), service("web"))
VOLUME = {"name": "data", "hostPath": {"path": "/data"}}
CASES = {
    "pinned": (marked("web", pin="true"), ["web"], []),
    "a whole group": (marked("web", group="g") | marked("cart", group="g"), ["web", "cart"], []),
    "half a group": (marked("web", group="g") | marked("cart", group="g"), ["web"], ["group"]),
    "a callee": (CALLS, ["cart"], []),
    "a caller without its callee": (CALLS, ["web"], ["callees"]),
    "a singleton": (marked("web", singleton="true"), ["web"], ["singleton"]),
    "data": (app("web", volumes=[VOLUME]), ["web"], ["data"]),
    "a controller of no class or CRD": (
        folder("web", *controller("web", "", ["nodes"])),
        ["web"],
        ["controller"],
    ),
}


@pytest.mark.parametrize(("files", "names", "rules"), CASES.values(), ids=CASES)
def test_a_copy_is_judged_by_what_it_does(tmp_path, files, names, rules):
    decision = lifecycle.submit(Scene(tmp_path, files=files).context(), request(*names), dry_run=True)

    assert sorted({each.rule for each in (*decision.reds, *decision.questions)}) == rules, said(decision)


def test_a_comment_and_the_action_ask_for_the_same():
    given = {"WORKLOADS": "shop/web", "FROM": "east", "TO": "west", "COPY": "true"}
    inputs = read_inputs({f"EVENKEEL_INPUT_{key}": value for key, value in given.items()})

    assert parse("/evenkeel copy shop/web --from east --to west").request == inputs.move == request("web")
    assert "a copy needs --to" in parse("/evenkeel copy shop/web --from east").problem


def test_a_drain_goes_on_by_itself_after_each_wave_of_copies(tmp_path):
    web = deployment("web", containers=[container("web", envFrom=[{"secretRef": {"name": "keys"}}])])
    files = folder("secrets", *secrets_operator()) | folder("stores", secret_store())
    files |= folder("web", web, external_secret("keys")) | overlay("east", "secrets", "stores", "web")
    scene = Scene(tmp_path, files=files, review=AS_SHIPPED)
    drain = PlanRequest(objective="drain", clusters=("east",), targets=("west",))

    scene.merged(lifecycle.submit(scene.context(), drain))
    assert (scene.homes("secrets"), scene.homes("web")) == (["east", "west"], ["east"])
    assert "waits" in lifecycle.submit(scene.context(), drain).rationale
    for kind, name, homes in (
        ("ClusterSecretStore", "vault", ["east", "west"]),
        ("Deployment", "web", ["west"]),
    ):
        scene.sync()
        scene.order("approve", opened(scene.reconcile()))
        assert scene.homes(name, kind=kind) == homes
    scene.sync()
    scene.reconcile()
    assert lifecycle.submit(scene.context(), drain).plan.complete
