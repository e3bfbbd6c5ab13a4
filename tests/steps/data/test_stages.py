"""A move around a copy of its data."""

import pytest

from evenkeel.model.objects import ref_of
from evenkeel.proposals import lifecycle
from tests.builders.clusters import container, deployment, manifest, service
from tests.builders.repos import kustomization
from tests.builders.scenes import Scene, opened, overlay, said

COPIED = {"evenkeel.dev/data": "copied"}
CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "60Gi"}}}


class Stored(Scene):
    """Its clusters can make volumes."""

    def sync(self, *clusters):
        super().sync(*clusters)
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        self.add_live(
            manifest("storage.k8s.io/v1", "StorageClass", "ssd", None, None, default, provisioner="disk")
        )

    def add_live(self, extra, *clusters):
        self.live |= {name: {**self.live[name], ref_of(extra): extra} for name in clusters or self.live}

    def copy(self):
        self.add_live(
            manifest("v1", "PersistentVolumeClaim", "db", spec=CLAIM_SPEC, status={"phase": "Bound"}), "west"
        )

    def asked(self):
        return " ".join(lifecycle.reconcile(self.context()).notes)

    def answering(self, rule):
        answer = next(word.rstrip(":") for word in self.asked().split() if word.startswith(f"{rule}-"))
        return opened(self.reconcile(accepted=[answer]))

    def carry_out(self, stage):
        assert (approved := self.order("approve", stage)).decision == "proceed", said(approved)
        self.sync()
        return self.homes("db"), self.homes("web")


def shop(folder, marks=COPIED, **sections):
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "db"}}
    caller = [container(env=[{"name": "DB_HOST", "value": "db:5432"}])]
    database = service("db", ports=[{"port": 5432}])
    files = {
        "apps/db/kustomization.yaml": kustomization("app.yaml", "claim.yaml"),
        "apps/db/app.yaml": [deployment("db", annotations=marks, volumes=[volume]), database],
        "apps/db/claim.yaml": manifest("v1", "PersistentVolumeClaim", "db", spec=CLAIM_SPEC),
        "apps/web/app.yaml": [deployment("web", containers=caller), service("web")],
    }
    return Stored(folder, files=files | overlay("east", "web", "db", "mail"), **sections)


def test_writers_stop_a_person_confirms_the_store_starts_and_then_its_callers(tmp_path):
    scene = shop(tmp_path, planning={"bandwidth": "100Mi"})
    stop = scene.move("db", "web")
    shown = " ".join(stop.risks)
    assert "60 GiB" in shown and "11m" in shown and "shop/PersistentVolumeClaim/db stays on east" in shown
    scene.order("approve", stop)
    assert "data-copied" not in scene.asked()
    scene.sync()
    assert scene.homes("db") + scene.homes("web") == []

    assert "would start on a new, empty one" in scene.asked()
    scene.copy()
    assert scene.carry_out(scene.answering("data-copied")) == (["west"], [])
    scene.unready.add(("west", "db"))
    assert [each.state for each in scene.reconcile().values()] == ["merged"]
    scene.unready.clear()
    last = opened(scene.reconcile())
    assert scene.carry_out(last) == (["west"], ["west"])
    assert scene.homes("db", kind="PersistentVolumeClaim") == ["east", "west"]
    assert [each.state for each in scene.reconcile().values()] == ["completed"]


def test_going_back_after_the_store_has_run_is_a_question(tmp_path):
    scene = shop(tmp_path)
    start = scene.tree_id()
    scene.carry_out(scene.move("db", "web"))
    scene.copy()
    scene.carry_out(scene.answering("data-copied"))
    last = opened(scene.reconcile())
    scene.carry_out(last)

    (down,) = scene.order("rollback", last).questions
    assert "shop/Service/web has no ready pod" in down.text
    assert scene.carry_out(scene.order("rollback", last, accepted=(down.id,))) == (["west"], [])
    assert scene.carry_out(scene.answering("data-written")) == ([], [])
    assert scene.carry_out(opened(scene.reconcile())) == (["east"], ["east"])
    assert scene.tree_id() == start


def test_a_named_job_confirms_only_a_copy_that_began_after_the_stop(tmp_path):
    scene = shop(tmp_path, COPIED | {"evenkeel.dev/copy-job": "ops/copy-db"})

    def job(outcome):
        status = {
            "startTime": f"{scene.now():%Y-%m-%dT%H:%M:%SZ}",
            "conditions": [{"type": outcome, "status": "True"}],
        }
        return manifest(
            "batch/v1", "Job", "copy-db", "ops", spec=deployment("copy-db")["spec"], status=status
        )

    early = job("Complete")
    scene.wait(minutes=1)
    scene.carry_out(scene.move("db", "web"))
    assert "found on neither cluster" in scene.asked()
    for copy, reason in ((early, "started before"), (job("Failed"), "has failed")):
        scene.add_live(copy, "west")
        assert reason in scene.asked()
    scene.add_live(job("Complete"), "west")
    assert "shows no volume" in scene.asked()
    scene.copy()
    assert scene.carry_out(opened(scene.reconcile())) == (["west"], [])


@pytest.mark.parametrize(("read_only", "outcome"), [(True, "proceed"), (False, "blocked")])
def test_no_other_writer_may_stay(tmp_path, read_only, outcome):
    scene = shop(tmp_path)
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "db", "readOnly": read_only}}
    scene.push({"apps/mail/app.yaml": [deployment("mail", volumes=[volume])]})
    scene.sync()
    decision = scene.move("db", "web")
    assert (decision.decision, "shop/Deployment/mail stays on east" in said(decision)) == (
        outcome,
        not read_only,
    )


@pytest.mark.parametrize(("policy", "outcome"), [("Retain", "proceed"), ("Delete", "blocked")])
def test_a_stateful_set_may_stop_only_if_its_claims_outlive_it(tmp_path, policy, outcome):
    scene, db = shop(tmp_path), deployment("db") | {"kind": "StatefulSet"}
    db["spec"] |= {
        "volumeClaimTemplates": [{"metadata": {"name": "data", "annotations": COPIED}, "spec": CLAIM_SPEC}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
    }
    scene.push(
        {"apps/db/kustomization.yaml": kustomization("app.yaml"), "apps/db/app.yaml": [db, service("db")]}
    )
    scene.sync()
    decision = scene.move("db", "web")
    assert decision.decision == outcome, said(decision)
    assert "PersistentVolumeClaim/data-db-0" in " ".join([*decision.risks, *decision.blockers])
