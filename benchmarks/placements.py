"""Companions, Nova's annotations and the YAML editor: CPU time as their input grows tenfold."""

import time

from evenkeel.delivery.links import companions
from evenkeel.edit.values import with_value
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.git.tree import Tree
from evenkeel.model.objects import Ref, ref_of
from evenkeel.model.steps import MoveStep
from evenkeel.steps.move.relocation import relocate
from tests.builders.clusters import deployment, manifest, service
from tests.builders.placements import application, hub_config
from tests.builders.repos import as_bytes

FIRST = Ref("Deployment", "shop", "app-0")


def app(index):
    name = f"app-{index}"
    volumes = [{"name": each, "configMap": {"name": each}} for each in (name, "common")]
    budget = manifest(
        "policy/v1", "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": name}}}
    )
    return [deployment(name, volumes=volumes), service(name), manifest("v1", "ConfigMap", name), budget]


def every_workloads_companions(count):
    objects = {ref_of(each): each for index in range(count) for each in app(index)}
    return lambda: [companions(objects, [ref]) for ref in objects if ref.kind == "Deployment"]


def moving(files):
    tree = Tree.holding({path: as_bytes(content) for path, content in files.items()})
    return lambda: relocate(tree, hub_config(), MoveStep(workloads=(FIRST,), source="east", target="west"))


def one_move_by_nova(count):
    place = ("metadata", "annotations", "nova.elotl.co/cluster")
    return moving(
        {f"fleet/{i}.yaml": [with_value(each, place, "east") for each in app(i)] for i in range(count)}
    )


def one_move_by_argo(count):
    files = {f"fleet/{i}.yaml": application(f"app-{i}", f"apps/{i}", "east") for i in range(count)}
    return moving(files | {f"apps/{i}/app.yaml": app(i) for i in range(count)})


def one_edit_of_one_file(count):
    content = as_bytes([each for index in range(count) for each in app(index)])
    return lambda: YamlFile.parse(content, "all.yaml").set(0, ("spec", "replicas"), 2).content


def main():
    one_move_by_nova(1)()
    for prepare in (every_workloads_companions, one_move_by_nova, one_move_by_argo, one_edit_of_one_file):
        seconds = []
        for count in (100, 1000):
            run, start = prepare(count), time.process_time()
            run()
            seconds.append(time.process_time() - start)
        print(
            f"{prepare.__name__.replace('_', ' ')}: 400 objects in {seconds[0]:.2f} s, "
            f"4,000 in {seconds[1]:.2f} s, {seconds[1] / seconds[0]:.1f} times as long"
        )


if __name__ == "__main__":
    main()
