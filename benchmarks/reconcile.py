"""A `reconcile` with nothing to do against a cold `check`, in CPU time with children.

Each app is a kustomization of its own, as in most real repos. Give the number of apps, 1,000 by default.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.move import cpu_seconds
from tests.builders.clusters import kubectl_list, namespace, node, running
from tests.builders.overlays import app
from tests.builders.repos import git_repo, kustomization

GOAL = 0.1
MOVE = ("shop/east-7", "--from", "east", "--to", "west")


def make_repo(root, apps):
    files, clusters = {}, {}
    for cluster in ("east", "west"):
        names, live = [f"{cluster}-{number}" for number in range(apps // 2)], []
        for index, name in enumerate(names):
            workload, *rest = objects = app(name, namespace="shop")
            files |= {
                f"apps/{name}/app.yaml": objects,
                f"apps/{name}/kustomization.yaml": kustomization("app.yaml"),
            }
            live += [running(workload, f"n{index % 20}"), rest]
        files[f"clusters/{cluster}/kustomization.yaml"] = kustomization(*(f"../../apps/{n}" for n in names))
        nodes = [node(f"n{number}", "128", "512Gi") for number in range(20)]
        files[f"state/{cluster}.json"] = kubectl_list(nodes, namespace(), live)
        clusters[cluster] = {"overlay": f"clusters/{cluster}", "snapshot": f"state/{cluster}.json"}
    return git_repo(root, files | {"evenkeel.yaml": {"version": 1, "clusters": clusters}})


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        repo = make_repo(Path(scratch, "repo"), int(sys.argv[1]) if sys.argv[1:] else 1000)

        def seconds(*arguments):
            return cpu_seconds(sys.executable, "-m", "evenkeel", *arguments, "--local", "--repo", repo)[0]

        cold, idle = seconds("check", *MOVE), seconds("reconcile")
        seconds("move", *MOVE)
        first, with_proposal = seconds("reconcile"), seconds("reconcile")
    print(f"A cold check: {cold:.1f} s")
    print(f"reconcile with no proposal: {idle:.1f} s, {idle / cold:.2f} times that")
    print(f"With an open one, for the first time: {first:.1f} s, {first / cold:.2f} times")
    print(f"With nothing changed: {with_proposal:.1f} s, {with_proposal / cold:.2f} times (goal: {GOAL})")
    if with_proposal > GOAL * cold:
        sys.exit("A goal was missed.")


if __name__ == "__main__":
    main()
