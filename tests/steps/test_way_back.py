"""Rollbacks after people's later commits, through the command line."""

import json

import pytest
import yaml

from evenkeel import delivery
from evenkeel.edit.values import value_at
from evenkeel.git.tree import Tree
from evenkeel.model.config import load_config
from evenkeel.model.objects import Ref, dig, is_workload
from tests.builders.charts import release_in_a_base
from tests.builders.cli import evenkeel
from tests.builders.clusters import (
    container,
    deployment,
    kubectl_list,
    manifest,
    namespace,
    node,
    running,
    service,
)
from tests.builders.in_place import POOL, WEB, hpa, unscaled
from tests.builders.repos import commit, git_repo, kustomization, write_files

SCALER = Ref("HorizontalPodAutoscaler", "shop", "web")
CONTAINER = ("spec", "template", "spec", "containers", 0)


class Fleet:
    """The clusters a and b, with snapshots that show what was declared at the last `sync`."""

    def __init__(self, files, staged=False):
        clusters = {name: {"overlay": name, "snapshot": f"state/{name}.json"} for name in "ab"}
        config = {"version": 1, "clusters": clusters, "policy": {"reserve": 0}, "review": {"staged": staged}}
        self.root = git_repo(self.folder, {"evenkeel.yaml": config, ".gitignore": "state/\n"} | files)
        self.config = load_config(self.root / "evenkeel.yaml")
        self.sync()

    def declared(self, cluster, branch="main"):
        return delivery.declared_with(Tree.at(self.root, branch), self.config, cluster, WEB)

    def field(self, *path, ref=WEB, branch="main"):
        """On a and on b."""
        return [value_at(self.declared(name, branch).get(ref), path) for name in "ab"]

    def sync(self, ready=None, lost="", counts=None):
        """`ready` is how many of b's pods are, and `counts` what autoscalers have chosen."""
        for name in "ab":
            pools = ("old", "new", "third")
            objects = [node(each, 32, "64Gi", labels={POOL: each}, ready=name != lost) for each in pools]
            objects.append(namespace())
            for ref, each in self.declared(name).items():
                if not is_workload(ref) or ref.kind == "HelmRelease":
                    objects.append(each)
                    continue
                count = {"replicas": counts[name]} if counts else {}
                pool = dig(each, "spec", "template", "spec", "nodeSelector", POOL, default="old")
                live, *pods = running(each | {"spec": each["spec"] | count}, pool)
                if name == "b" and ready is not None:
                    live["status"] |= {"readyReplicas": ready, "availableReplicas": ready}
                    for pod in pods[ready:]:
                        pod["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
                objects += [live, *pods]
            write_files(self.root, {f"state/{name}.json": kubectl_list(objects)})

    def run(self, *arguments):
        return evenkeel(*arguments, "--local", "-o", "json").json

    def merge(self, *arguments, **state):
        """Makes the proposal, accepts its questions, merges it and lets it take effect."""
        made = self.run(*arguments)
        if made["decision"] == "needs_input":
            made = self.run(*arguments, *(f"--accept={each['id']}" for each in made["questions"]))
        assert made["decision"] == "proceed", made
        self.approve(made["branch"], **state)
        return made["branch"]

    def approve(self, branch, **state):
        assert self.run("approve", branch)["decision"] == "proceed"
        self.sync(**state)

    def next_stage(self):
        """It is the stage that the first one showed, so `reconcile` merges it."""
        (status,) = (each for each in self.run("reconcile")["proposals"] if each["state"] == "merged")
        self.sync()
        return status["branch"]

    def edit(self, path, old, new, **state):
        text = (self.root / path).read_text()
        assert old in text, text
        commit(self.root, {path: text.replace(old, new)})
        self.sync(**state)

    def set(self, cluster, **fields):
        """Adds to an overlay."""
        path = f"{cluster}/kustomization.yaml"
        held = yaml.safe_load((self.root / path).read_text())
        commit(self.root, {path: held | {key: held.get(key, []) + more for key, more in fields.items()}})
        self.sync()


@pytest.fixture(autouse=True)
def in_the_repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Fleet, "folder", tmp_path, raising=False)


def plain(a, b=()):
    return {
        f"{name}/{file}": content
        for name, objects in (("a", a), ("b", b))
        for file, content in (("namespace.yaml", namespace()), ("web.yaml", list(objects)))
        if content
    }


def overlays(*objects, on="a"):
    return {
        "web/kustomization.yaml": kustomization("web.yaml"),
        "web/web.yaml": list(objects),
        **{f"{name}/namespace.yaml": namespace() for name in "ab"},
        **{
            f"{name}/kustomization.yaml": kustomization("namespace.yaml", *["../web"] * (name in on))
            for name in "ab"
        },
    }


def web(replicas=2, **fields):
    made = deployment("web", replicas, "1", "1Gi", **fields)
    made["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/app:1"
    return made


def patch(path, value, op="replace"):
    edit = json.dumps([{"op": op, "path": path, "value": value}])
    return [{"target": {"kind": "Deployment", "name": "web"}, "patch": edit}]


def rules(decision):
    return sorted(each["rule"] for each in decision["questions"])


MOVE = ("move", "shop/web", "--from", "a", "--to", "b")
SHIFT = (*MOVE, "--replicas", 4)
TO_POOL = ("move", "shop/web", "--from", "a", "--to-pool", "new")
RELEASE = [{"name": "example.com/app", "newTag": "2"}]


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("later", ["overlay", "base", "replicas"])
def test_a_move_goes_back_with_what_was_committed_since(staged, later):
    fleet = Fleet(overlays(web(), service("web")), staged)
    last = fleet.merge(*MOVE)
    last = fleet.next_stage() if staged else last
    if later == "base":
        fleet.edit("web/web.yaml", "app:1", "app:2")
    else:
        fleet.set(
            "b", **{"images": RELEASE} if later == "overlay" else {"replicas": [{"name": "web", "count": 9}]}
        )
    path = ("spec", "replicas") if later == "replicas" else (*CONTAINER, "image")
    back = fleet.run("rollback", last)
    assert back["decision"] == "proceed", back
    assert fleet.field(*path, branch=back["branch"])[0] == (9 if later == "replicas" else "example.com/app:2")


def test_by_default_the_way_back_adds_first_and_takes_the_later_release_along():
    fleet = Fleet(overlays(web(), service("web")), staged="auto")
    moved = fleet.merge(*MOVE, "--no-staged")
    fleet.set("b", images=RELEASE)
    back = fleet.run("rollback", moved)
    assert fleet.field(*CONTAINER, "image", branch=back["branch"]) == ["example.com/app:2"] * 2
    fleet.approve(back["branch"])
    fleet.next_stage()
    assert [WEB in fleet.declared(name) for name in "ab"] == [True, False]


@pytest.mark.parametrize(
    ("later", "rule"),
    [
        ({"images": RELEASE}, "version-changes"),
        ({"patches": patch("/spec/template/spec/containers/0/resources/requests/cpu", "3")}, "later-change"),
        ({"patches": patch("/spec/template/spec/containers/0/args", ["--new"], "add")}, "field-dropped"),
    ],
)
def test_a_copy_that_fails_after_a_later_commit_does_not_take_it_along_unasked(later, rule):
    fleet = Fleet(overlays(web(), service("web")), staged=True)
    first = fleet.merge(*MOVE)
    fleet.set("b", **later)
    fleet.sync(ready=0)
    assert rules(fleet.run("rollback", first)) == [rule]


def test_a_copy_that_fails_as_the_move_made_it_goes_unasked():
    files = overlays(web(), service("web"))
    files["b/kustomization.yaml"] |= {"images": RELEASE}
    fleet = Fleet(files, staged=True)
    first = fleet.merge(*MOVE, ready=0)
    assert fleet.run("rollback", first)["decision"] == "proceed"


def test_the_first_stage_does_not_take_back_a_copy_that_has_grown_unasked():
    fleet = Fleet(overlays(web(), service("web")), staged=True)
    first = fleet.merge(*MOVE)
    fleet.set("b", replicas=[{"name": "web", "count": 9}])
    assert rules(fleet.run("rollback", first)) == ["fewer-replicas"]


@pytest.mark.parametrize(("ready", "asked"), [(0, []), (3, ["traffic-moved"])])
def test_a_copy_with_one_ready_pod_still_serves(ready, asked):
    fleet = Fleet(plain([web(4), service("web", type="LoadBalancer")]), staged=True)
    first = fleet.merge(*MOVE, ready=ready)
    assert rules(fleet.run("rollback", first)) == asked


def test_a_secret_that_was_sealed_since_is_asked_about():
    sealed = manifest("bitnami.com/v1alpha1", "SealedSecret", "db", spec={"encryptedData": {"key": "first"}})
    user = web()
    user["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "db"}}]
    fleet = Fleet(plain([user, sealed]))
    moved = fleet.merge(*MOVE)
    assert "sealed" not in rules(fleet.run("rollback", moved, "--dry-run"))
    (path,) = (each for each in fleet.root.glob("b/*.yaml") if "first" in each.read_text())
    fleet.edit(str(path.relative_to(fleet.root)), "first", "second")
    assert "sealed" in rules(fleet.run("rollback", moved))


@pytest.mark.parametrize(("later", "counts"), [(9, [10, 5]), (3, [7, 2]), (2, None), (0, None)])
def test_a_shift_gives_back_only_the_replicas_that_are_still_there(later, counts):
    fleet = Fleet(plain([web(10)], [web(2)]))
    shifted = fleet.merge(*SHIFT)
    fleet.edit("b/web.yaml", "replicas: 6", f"replicas: {later}")
    back = fleet.run("rollback", shifted)
    assert back["decision"] == ("proceed" if counts else "blocked"), back
    assert counts is None or fleet.field("spec", "replicas", branch=back["branch"]) == counts


def test_a_shift_is_not_half_reverted_under_a_later_patch():
    files = plain([web(10)], [web(2)])
    fleet = Fleet(files | {f"{name}/kustomization.yaml": kustomization("web.yaml") for name in "ab"})
    shifted = fleet.merge(*SHIFT)
    fleet.set("a", patches=patch("/spec/replicas", 6))
    back = fleet.run("rollback", shifted)
    assert fleet.field("spec", "replicas", branch=back["branch"]) == [10, 2]


@pytest.mark.parametrize("left", [[web(0)], []])
def test_the_first_stage_of_a_shift_stays_while_the_source_has_no_pods(left):
    fleet = Fleet(plain([web(10), service("web")]), staged=True)
    first = fleet.merge(*SHIFT)
    commit(fleet.root, {"a/web.yaml": [*left, service("web")]})
    fleet.sync()
    assert fleet.run("rollback", first)["decision"] != "proceed"


def test_a_bound_that_was_raised_since_stays():
    both = [unscaled(web()), hpa(6, 20)]
    fleet = Fleet(plain(both, both))
    fleet.sync(counts={"a": 8, "b": 6})
    shifted = fleet.merge(*SHIFT, counts={"a": 4, "b": 10})
    fleet.edit("b/web.yaml", "maxReplicas: 24", "maxReplicas: 50", counts={"a": 4, "b": 10})
    branch = fleet.run("rollback", shifted)["branch"]
    assert fleet.field("spec", "minReplicas", ref=SCALER, branch=branch) == [6, 6]
    assert fleet.field("spec", "maxReplicas", ref=SCALER, branch=branch) == [20, 50]


def test_a_new_copy_can_scale_and_is_not_withdrawn_unasked_once_it_may_scale_further():
    fleet = Fleet(plain([unscaled(web()), hpa(6, 16)]))
    fleet.sync(counts={"a": 8})
    shifted = fleet.merge(*SHIFT, counts={"a": 4, "b": 4})
    assert fleet.field("spec", "maxReplicas", ref=SCALER) == [12, 8]
    (path,) = (each for each in fleet.root.glob("b/*.yaml") if "maxReplicas" in each.read_text())
    fleet.edit(
        str(path.relative_to(fleet.root)), "maxReplicas: 8", "maxReplicas: 60", counts={"a": 4, "b": 4}
    )
    assert rules(fleet.run("rollback", shifted)) == ["cannot-scale", "later-change"]


def test_a_shift_in_helm_values_goes_back_and_keeps_a_later_tag():
    fleet = Fleet(release_in_a_base({"tag": "7", "replicaCount": 6}, clusters="ab"))
    shifted = fleet.merge(*SHIFT)
    fleet.edit("base/web.yaml", "'7'", "'8'")
    fleet.edit("b/kustomization.yaml", "10", "7")
    branch = fleet.run("rollback", shifted)["branch"]
    assert fleet.field("spec", "replicas", branch=branch) == [3, 6]
    assert fleet.field(*CONTAINER, "image", branch=branch) == ["example.com/app:8"] * 2


def test_a_pool_that_was_chosen_since_stays():
    fleet = Fleet(plain([web(nodeSelector={POOL: "old"})]))
    moved = fleet.merge(*TO_POOL)
    fleet.edit("a/web.yaml", ": new", ": third")
    back = fleet.run("rollback", moved)
    assert "Later commits replaced all" in back["blockers"][0]


def test_a_pool_move_goes_back_under_a_later_release():
    fleet = Fleet(overlays(web(nodeSelector={POOL: "old"}), service("web"), on="ab"))
    moved = fleet.merge(*TO_POOL)
    fleet.set("a", images=RELEASE)
    spec = fleet.field("spec", "template", "spec", branch=fleet.run("rollback", moved)["branch"])[0]
    assert (spec["nodeSelector"], spec["containers"][0]["image"]) == ({POOL: "old"}, "example.com/app:2")


def test_a_rollback_that_stops_every_pod_asks():
    fleet = Fleet(overlays(web(nodeSelector={POOL: "old"}), service("web"), on="ab"))
    moved = fleet.merge(*TO_POOL)
    fleet.set("a", patches=patch("/spec/strategy", {"type": "Recreate"}, "add"))
    assert rules(fleet.run("rollback", moved)) == ["outage"]


def test_a_request_that_was_set_since_stays():
    fleet = Fleet(plain([web()]))
    about = {"cluster": "a", "namespace": "shop", "kind": "Deployment", "name": "web", "container": "web"}
    advice = {"requests": {"cpu": {"value": 0.2}, "memory": {"value": 300 * 2**20}}, "info": {}}
    report = {"scans": [{"object": about, "recommended": advice}], "strategy": {"settings": {}}}
    write_files(fleet.root, {"state/krr.json": json.dumps(report)})
    resized = fleet.merge("propose", "--objective", "rightsize", "--report", "state/krr.json")
    fleet.edit("a/web.yaml", "320Mi", "4Gi")
    back = fleet.run("rollback", resized)
    requests = fleet.field(*CONTAINER, "resources", "requests", branch=back["branch"])[0]
    assert requests == {"cpu": "1", "memory": "4Gi"}
    assert [each["resource"] for each in back["resizes"]] == ["cpu"]


def test_a_failover_grows_a_standby_from_zero_and_goes_back_with_what_is_left():
    fleet = Fleet(plain([web(10)], [web(0)]))
    fleet.sync(lost="a")
    failed_over = fleet.run("propose", "--objective", "failover", "--cluster", "a")["branch"]
    fleet.approve(failed_over, lost="a")
    assert fleet.field("spec", "replicas") == [0, 10]
    assert fleet.run("rollback", failed_over)["decision"] == "blocked"
    fleet.edit("b/web.yaml", "replicas: 10", "replicas: 7")
    assert fleet.field("spec", "replicas", branch=fleet.run("rollback", failed_over)["branch"]) == [7, 0]


def test_a_failover_does_not_go_back_to_an_older_release_unasked():
    fleet = Fleet(plain([web(10)], [web(2)]))
    fleet.sync(lost="a")
    failed_over = fleet.merge("propose", "--objective", "failover", "--cluster", "a")
    fleet.edit("b/web.yaml", "app:1", "app:2")
    asked = fleet.run("rollback", failed_over)
    assert rules(asked) == ["version-changes"]
    fleet.edit("b/web.yaml", "app:2", "app:3")
    again = fleet.run("rollback", failed_over, "--accept", asked["questions"][0]["id"])
    assert rules(again) == ["version-changes"]


def test_a_release_goes_back_with_the_values_that_it_has_now():
    files = release_in_a_base({"tag": "7"}, clusters="a")
    files |= {"b/kustomization.yaml": kustomization("namespace.yaml"), "b/namespace.yaml": namespace()}
    fleet = Fleet(files)
    moved = fleet.merge(*MOVE)
    edit = json.dumps([{"op": "replace", "path": "/spec/values/tag", "value": "8"}])
    fleet.set("b", patches=[{"target": {"kind": "HelmRelease", "name": "web"}, "patch": edit}])
    fleet.merge("rollback", moved)
    assert fleet.field(*CONTAINER, "image")[0] == "example.com/app:8"


def test_a_workload_that_was_deleted_since_does_not_come_back():
    fleet = Fleet(overlays(web(), service("web")), staged=True)
    fleet.merge(*MOVE)
    last = fleet.next_stage()
    commit(fleet.root, {"b/kustomization.yaml": kustomization("namespace.yaml")})
    fleet.sync()
    assert fleet.run("rollback", last)["decision"] == "blocked"


def test_a_failover_starts_a_standby_that_its_autoscaler_leaves_at_zero():
    fleet = Fleet(plain([unscaled(web()), hpa(4, 20)], [web(0), hpa(1, 20)]))
    fleet.sync(lost="a", counts={"a": 10, "b": 0})
    made = fleet.run("propose", "--objective", "failover", "--cluster", "a")
    assert made["decision"] == "proceed", made
    assert fleet.field("spec", "replicas", branch=made["branch"])[1] == 10


@pytest.mark.parametrize(("later", "asked"), [("overlay", ["later-change"]), ("base", [])])
def test_a_singleton_does_not_go_back_to_the_release_that_it_stopped_with_unasked(later, asked):
    fleet = Fleet(overlays(web(1, annotations={"evenkeel.dev/singleton": "true"})), staged="auto")
    fleet.merge(*MOVE)
    last = fleet.next_stage()
    fleet.edit("web/web.yaml", "app:1", "app:2") if later == "base" else fleet.set("b", images=RELEASE)
    assert rules(fleet.run("rollback", last)) == asked


@pytest.mark.parametrize("then", ["reconcile", "rollback"])
def test_a_stopped_singleton_keeps_its_release_where_another_app_gets_one_meanwhile(then):
    files = overlays(web(1, annotations={"evenkeel.dev/singleton": "true"}))
    mail = deployment("mail", containers=[container("mail", image="mail:1")])
    files |= {
        "a/mail.yaml": mail,
        "a/kustomization.yaml": kustomization("namespace.yaml", "mail.yaml", "../web"),
    }
    fleet = Fleet(files, staged="auto")
    fleet.set("a", images=RELEASE)
    stop = fleet.merge(*MOVE)
    fleet.set("a", images=[{"name": "mail", "newTag": "7"}])
    if then == "rollback":
        fleet.merge("rollback", stop)
    for each in fleet.run("reconcile")["proposals"]:
        fleet.approve(each["branch"]) if each["state"] == "open" else fleet.sync()
    assert fleet.field(*CONTAINER, "image")[then == "reconcile"] == "example.com/app:2"
    assert fleet.field(*CONTAINER, "image", ref=Ref("Deployment", "shop", "mail"))[0] == "mail:7"
    assert (fleet.root / "a/kustomization.yaml").read_text().count("images:") == 1


def drained_with_a_singleton():
    """The fleet, and the last stage of its drain."""
    marks = {"evenkeel.dev/singleton": "true"}
    apps = {
        "web": [web(), service("web")],
        "mail": [deployment("mail")],
        "clock": [deployment("clock", annotations=marks)],
    }
    files = overlays(on="") | {"a/kustomization.yaml": kustomization("namespace.yaml", *apps)}
    for name, objects in apps.items():
        files |= {f"a/{name}/kustomization.yaml": kustomization("app.yaml"), f"a/{name}/app.yaml": objects}
    fleet = Fleet(files, staged="auto")
    fleet.merge("propose", "--objective", "drain", "--cluster", "a")
    return fleet, fleet.next_stage()


def workload_names(fleet):
    return [sorted(ref.name for ref in fleet.declared(name) if is_workload(ref)) for name in "ab"]


def test_a_singleton_starts_again_beside_others_that_moved_in_its_wave_and_comes_back():
    fleet, last = drained_with_a_singleton()
    assert workload_names(fleet) == [[], ["clock", "mail", "web"]]
    fleet.edit("b/web/app.yaml", "app:1", "app:2")
    fleet.merge("rollback", last)
    for _ in range(3):
        for each in fleet.run("reconcile")["proposals"]:
            fleet.approve(each["branch"]) if each["state"] == "open" else fleet.sync()
    assert workload_names(fleet) == [["clock", "web"], ["mail"]]


def test_a_singleton_is_not_stopped_where_it_cannot_be_declared_again():
    fleet, last = drained_with_a_singleton()
    commit(fleet.root, {"a/clock/app.yaml": deployment("other")})
    back = fleet.run("rollback", last)
    assert back["decision"] == "blocked" and "clock would run nowhere" in back["blockers"][0]
