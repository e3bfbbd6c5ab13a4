"""Moves between overlays, and a way to look at the result that shares no code with evenkeel."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from evenkeel.checks.judge import judge
from evenkeel.delivery.desired import declared
from evenkeel.delivery.placement import Relocation
from evenkeel.git.tree import Tree
from evenkeel.graph.catalog import Catalog
from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import Transition
from evenkeel.model.config import Config
from evenkeel.model.objects import is_workload, ref_of
from evenkeel.model.steps import MoveStep
from evenkeel.steps.move.relocation import relocate
from tests.builders.clusters import NOW, deployment, service
from tests.builders.repos import write_files
from tests.builders.scenes import BY_HAND


def app(name, image=None, namespace="shop", **pod_spec):
    """A Deployment and its Service. The image is called as the app is."""
    workload = deployment(name, namespace=namespace, **pod_spec)
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image or f"{name}:1"
    return [workload, service(name, namespace)]


def patch_of(name, kind="Deployment", namespace="shop", **fields):
    version = "apps/v1" if kind == "Deployment" else "v1"
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def deleting(name, namespace="shop"):
    """The `patches` entries that take an `app` out."""
    patches = (patch_of(name, kind, namespace, **{"$patch": "delete"}) for kind in ("Deployment", "Service"))
    return [{"patch": yaml.safe_dump(patch)} for patch in patches]


def config_of(overlay="clusters/{}", clusters=("east", "west"), **fields):
    """`overlay` is a pattern for every cluster, or each cluster's own."""
    overlays = overlay if isinstance(overlay, dict) else {name: overlay.format(name) for name in clusters}
    fields.setdefault("review", BY_HAND)
    return Config(version=1, clusters={name: {"overlay": each} for name, each in overlays.items()}, **fields)


@dataclass
class Moved:
    root: Path
    changes: dict
    relocation: Relocation
    remarks: list
    """Those on the edit, and what the judge finds in the two copies."""

    @property
    def written(self):
        return {path for path, content in self.changes.items() if content is not None}

    @property
    def deleted(self):
        return self.changes.keys() - self.written

    @property
    def arrived(self):
        return self.relocation.workloads[0][1]

    @property
    def image(self):
        return self.arrived["spec"]["template"]["spec"]["containers"][0]["image"]

    @property
    def differences(self):
        return list(self.relocation.proof.differences)

    def rules(self, level):
        return {remark.rule for remark in self.remarks if remark.level == level}

    def text(self, path):
        return (self.root / path).read_bytes().decode()

    def data(self, path):
        return yaml.safe_load(self.text(path))


def relocated(tree, name, source="east", target="west", config=None, stage="both"):
    config = config or config_of()
    (ref,) = (ref for ref in declared(tree, config, source) if is_workload(ref) and ref.name == name)
    return relocate(tree, config, MoveStep(workloads=(ref,), source=source, target=target, stage=stage))


def move(root, files, name, source="east", target="west", config=None, stage="both"):
    """Write the files, move the workload, and write the edit over them."""
    tree = Tree.of_folder(write_files(root, files))
    relocation = relocated(tree, name, source, target, config, stage)
    changes = relocation.tree.changes_since(tree)
    write_files(root, changes)
    config = config or config_of()
    renders = {name: declared(tree, config, name) for name in (source, target)}
    twins = [((source, ref_of(old)), (target, ref_of(new))) for old, new in relocation.workloads]
    moved = {*relocation.removed, *relocation.added}
    found = copies_compared(
        renders, [each for each in relocation.changes if each.ref in moved], config, twins
    )
    # A patch that cannot follow has a question of its own, which says more.
    compared = [each for each in found if each.rule != "field-dropped"]
    return Moved(root, changes, relocation, [*relocation.remarks, *compared])


def copies_compared(renders, changes, config, twins=()):
    """What the judge finds in the two copies as declared. No cluster is read."""
    graphs = {name: Graph(name, None, (Catalog(each),)) for name, each in renders.items()}
    found = judge(Transition(graphs, [changes], config, NOW, twins))
    rules = "version-changes variable-unset unchecked-along arrives-stopped namesake-differs field-dropped"
    remarks = (*(each.remarks for each in found.workloads.values()), *found.others.values())
    return [each for some in remarks for each in some if each.rule in (*rules.split(), "fewer-replicas")]


def built(root, pattern):
    """What kustomize itself makes of the matching folders, by kind and name."""
    objects = {}
    for file in sorted(Path(root).glob(f"{pattern}/kustomization.y*ml")):
        done = subprocess.run(["kustomize", "build", str(file.parent)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for manifest in yaml.load_all(done.stdout, yaml.CSafeLoader):
            key = manifest["kind"], manifest["metadata"]["name"]
            assert key not in objects, f"{key} is declared twice"
            objects[key] = manifest
    return objects
