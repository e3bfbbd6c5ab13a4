"""`diff` on each of the last merged commits of public fleets, against whole renders of both sides.

    python -m benchmarks.replay CLONES [--only TEXT] [--commits N] [--work DIR]

CLONES is as for `public_fleets`, whose labels, config and renders this uses. Nothing is fetched. The newest
commit's `init` writes the config. It prints each crash, each difference from the whole renders, and each red
and question that is not about missing state: whether one is needless is for a reader to say. Questions
about a chart, base or values file that was not fetched, or a plugin that was not run, are only counted, as
`offline`.
"""

import argparse
import json
import os
import pickle
import re
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from benchmarks.public_fleets import truth
from benchmarks.public_fleets.__main__ import LABELS, Fleet
from benchmarks.public_fleets.truth import get, name_of

REPOS = (
    "digicatapult/sqnc-flux-infra",
    "vre-hub/vre",
    "PingCAP-QE/ee-ops",
    "stfc/cloud-deployed-apps",
    "cncf/automation",
)
MISSING_STATE = re.compile(r"-(unscanned|unseen)-")
NOISE = re.compile(r"checksum|hash|labels\.(helm\.sh/chart|chart|app\.kubernetes\.io/version)$", re.I)
# `flux build` adds these labels, which no repo declares. They change when another Kustomization takes over.
FLUX_OWNER = re.compile(r"metadata\.labels\.kustomize\.toolkit\.fluxcd\.io/name(space)?")
SWITCHED_OFF = re.compile(r"`remote_bases` is off|uses a remote base|external plugins disabled|is at a URL")
COLUMNS = ("commits", "with changes", "objects", "crashes", "errors", "unequal", "red", "asked", "offline")


def check_out(fleet, commit):
    """`git checkout` would stop at a large file that the clone lacks."""
    fleet.git("read-tree", "--reset", commit)
    fleet.git("clean", "-fdxq")
    fleet.git("checkout-index", "--all", "--force", "--index")


def rendered(fleet, commit):
    """The syncs of each cluster, from a checkout of the commit."""
    check_out(fleet, commit)
    truth.forget()
    repo, found = LABELS[fleet.repo].get("formerly", fleet.repo), {}
    for cluster, label in fleet.labels.items():
        if (fleet.root / (label.get("flux") or label["own"])).is_dir():
            try:
                found[cluster] = syncs = truth.syncs_of(fleet.root, repo, cluster, label)
                # Argo CD's first folder is given to the cluster even if no Application syncs it from here.
                if (own := label.get("own")) and all(each.unread or each.path != own for each in syncs):
                    syncs.insert(0, truth.Sync(cluster, own, truth.build(fleet.root / own)))
            except (truth.Unread, yaml.YAMLError):
                found[cluster] = [truth.Sync(cluster, unread="broken")]
    return found


def objects_of(clusters):
    found = {}
    for cluster, syncs in clusters.items():
        for each in (each for sync in syncs for each in sync.objects):
            found[cluster, each["kind"], get(each, "metadata.namespace", ""), name_of(each)] = each
    return found


def out_of_sight(before, after):
    """The objects whose sync `after` would have to fetch. Whether they are gone is not known."""
    remote = {(name, each.name) for name, syncs in after.items() for each in syncs if each.unread == "remote"}
    were = {name: [each for each in syncs if (name, each.name) in remote] for name, syncs in before.items()}
    return objects_of(were).keys() - objects_of(after).keys()


def true_changes(fleet, commits):
    """For each commit, the objects that differ from its parent's, and the syncs that either cannot build."""
    saved = fleet.work / f"changes-{commits[0][:8]}-{len(commits)}.pickle"
    if not saved.exists():
        found, before = {}, rendered(fleet, f"{commits[0]}^")
        for commit in commits:
            after = rendered(fleet, commit)
            old, new = objects_of(before), objects_of(after)
            known = (old | new).keys() - out_of_sight(before, after) - out_of_sight(after, before)
            differing = {key: (old.get(key), new.get(key)) for key in known if old.get(key) != new.get(key)}
            broken = [
                {
                    (name, each.name)
                    for name, syncs in side.items()
                    for each in syncs
                    if each.unread == "broken"
                }
                for side in (before, after)
            ]
            found[commit], before = (differing, broken[0] ^ broken[1]), after
        saved.write_bytes(pickle.dumps(found))
    return pickle.loads(saved.read_bytes())


def leaves(value, path=""):
    """Every scalar under its path. A list of named items goes by name, and a list of scalars is one value."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        names = [each.get("name") for each in value]
        keys = names if None not in names and len(set(names)) == len(names) else range(len(value))
        pairs = [(f"{path}[{key}]", each) for key, each in zip(keys, value, strict=True)]
    elif isinstance(value, dict):
        pairs = [(f"{path}.{key}".lstrip("."), each) for key, each in value.items()]
    else:
        return {} if value in (None, []) else {path: value}
    return {at: leaf for inner, each in pairs for at, leaf in leaves(each, inner).items()}


def changed_fields(before, after):
    old, new = leaves(before), leaves(after)
    paths = (at for at in old | new if not FLUX_OWNER.fullmatch(at))
    return {at: (old.get(at), new.get(at)) for at in paths if old.get(at) != new.get(at)}


def wrong_fields(before, after, listed):
    true, said = changed_fields(before, after), {}
    for each in (each for each in listed if not each["path"].endswith("[order]")):
        was, now = leaves(each["before"], each["path"]), leaves(each["after"], each["path"])
        said |= {at: (was.get(at), now.get(at)) for at in was | now if was.get(at) != now.get(at)}
    hidden = tuple(each["path"] for each in listed if "(hidden)" in (each["before"], each["after"]))
    differing = (at for at in true | said if true.get(at) != said.get(at))
    return [at for at in differing if not at.startswith(hidden) and not NOISE.search(at)]


def differences(true, changes, names):
    """An object of the whole cluster has no namespace in `changes`, whatever its sync gave it."""
    left = {
        (each["cluster"], each["object"]["kind"], each["object"]["namespace"], each["object"]["name"]): each
        for each in changes
    }
    for (cluster, kind, namespace, name), (before, after) in true.items():
        keys = [(names.get(cluster), kind, each, name) for each in (namespace, "", "default")]
        said = next((left.pop(key) for key in keys if key in left), None)
        action = "update" if before and after else "create" if after else "delete"
        if not said and action == "update" and not changed_fields(before, after):
            continue
        if not said or said["action"] != action:
            yield f"missed {action} of {cluster} {kind} {namespace}/{name}"
        elif action == "update" and (wrong := wrong_fields(before, after, said["fields"])):
            yield f"fields of {cluster} {kind} {namespace}/{name}: {wrong[:4]}"
    yield from (f"invented {each['action']} of {' '.join(key)}" for key, each in left.items())


def replay(fleet, count, only):
    tip = LABELS[fleet.repo]["commit"]
    check_out(fleet, tip)
    config, names = fleet.initialize()
    commits = fleet.git("rev-list", "--first-parent", "--reverse", f"--max-count={count}", tip).split()
    counts, folders = Counter(), {name: each["overlay"] for name, each in config["clusters"].items()}
    for commit, (true, broken) in true_changes(fleet, commits).items():
        if only and commit[:8] not in only:
            continue
        # The config would have grown with the repo.
        present = fleet.git("ls-tree", "-d", "--name-only", commit, *folders.values()).split()
        clusters = {name: config["clusters"][name] for name in folders if folders[name] in present}
        fleet.simulate(config | {"clusters": clusters}, names, {})
        answer, _ = fleet.run("diff", "--base", f"{commit}^", "--head", commit)
        (fleet.work / f"{commit[:8]}.json").write_text(json.dumps(answer, indent=1))
        error, questions = answer.get("error", ""), answer.get("questions", ())
        offline = [each for each in questions if SWITCHED_OFF.search(each["text"])]
        questions = [each for each in questions if each not in offline]
        found = {
            "crashes" if error.startswith("crashed") else "errors": [error] if error else [],
            "unequal": [] if error else list(differences(true, answer["changes"], names)),
            "red": answer.get("blockers", ()),
            "asked": [f"{e['id']} {e['text']}" for e in questions if not MISSING_STATE.search(e["id"])],
        }
        counts.update(
            {"commits": 1, "with changes": bool(true), "objects": len(true), "offline": bool(offline)}
        )
        counts.update(name for name, lines in found.items() if lines)
        if any(found.values()):
            subject = fleet.git("log", "-1", "--format=%s", commit).strip()
            print(f"{commit[:8]} {subject[:80]}{f' (stops or starts building: {broken})' if broken else ''}")
        for name, lines in found.items():
            for line in lines:
                print(f"  {name}: {' '.join(line.split())[:500]}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the repos to run")
    parser.add_argument("--commits", type=int, default=100, help="how many of each repo")
    parser.add_argument("--commit", action="append", help="only this one of them, as it is printed")
    parser.add_argument("--work", type=Path, help="keeps checkouts, answers and the truth for later runs")
    options = parser.parse_args()
    work = (options.work or Path(tempfile.mkdtemp(prefix="evenkeel-replay-"))).resolve()
    os.environ["KUBECONFIG"] = str(work / "no-kubeconfig")
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")
    rows = {}
    for repo in (each for each in REPOS if re.search(options.only, each)):
        print(f"== {repo}", flush=True)
        fleet = Fleet(repo, options.clones.resolve() / repo.replace("/", "+"), work)
        rows[repo] = replay(fleet, options.commits, options.commit)
    rows["all"] = sum(rows.values(), Counter())
    print(f"\n| repo | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for repo, counts in rows.items():
        print(f"| {repo} | {' | '.join(str(counts[each]) for each in COLUMNS)} |")
    raise SystemExit(bool(rows["all"]["crashes"] or rows["all"]["unequal"]))


if __name__ == "__main__":
    main()
