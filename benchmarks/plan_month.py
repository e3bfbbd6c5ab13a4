"""A simulated month of noisy load under an unattended policy, which is run every hour.

The planner, the checks, the edits and the proofs are real. The clusters are built in memory, and each pull
request is taken as merged and verified before the next run.
"""

import math
import random
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from evenkeel.model.ledger import Ledger, PastMove
from tests.builders.clusters import NOW
from tests.builders.fleets import Cluster, app, planned, workspace

COOLDOWN = timedelta(days=7)


@dataclass
class Month:
    history: list = field(default_factory=list)
    pull_requests: int = 0
    hours_above: int = 0
    """Summed over the clusters."""

    def returns_within(self, span):
        return sum(
            back.workload == out.workload
            and back.target == out.source
            and timedelta() < back.merged_at - out.merged_at < span
            for out in self.history
            for back in self.history
        )


def steady(dice, cluster, hour):
    """Around 79.5% on the fullest cluster, so that noise often takes it over `policy.high`."""
    return (39.5, 30, 20, 10)[cluster] + dice.uniform(-2, 2)


def noisy(dice, cluster, hour):
    """Load from outside the repo, whose peak wanders from cluster to cluster every four days."""
    return max(0, 26 + 24 * math.sin(2 * math.pi * (hour / 96 + cluster / 4)) + dice.gauss(0, 4))


def simulate(root, load, *, days=30, seed=0, **changes):
    dice, month = random.Random(seed), Month()
    names = [f"cluster-{index}" for index in range(4)]
    apps = {
        f"app-{index}-{cpu}": (cpu, name) for index, name in enumerate(names) for cpu in (2, 3, 5, 6, 7, 8, 9)
    }
    policy = {
        "objective": "relieve",
        "scope": {"namespaces": "shop"},
        "window": {"hours": "22:00-02:00", "time_zone": "Europe/Berlin"},
        "limits": {"concurrent_moves": 3},
        "cooldown": COOLDOWN,
        **changes,
    }
    for hour in range(24 * days):
        now = NOW + timedelta(hours=hour)
        sizes = {name: {each: cpu for each, (cpu, on) in apps.items() if on == name} for name in names}
        taken = {
            name: min(round(load(dice, i, hour), 1), 100 - sum(sizes[name].values()))
            for i, name in enumerate(names)
        }
        clusters = {
            name: Cluster([app(*each) for each in sizes[name].items()], taken[name]) for name in names
        }
        month.hours_above += sum(taken[name] + sum(sizes[name].values()) > 80 for name in names)
        repo = root / str(month.pull_requests)
        files = {} if repo.exists() else None
        ws = workspace(repo, clusters, files, now=now, planning={"policies": {"nightly": policy}})
        decision = planned(ws, ledger=Ledger(history=tuple(month.history)), policy="nightly")
        month.pull_requests += decision.decision == "proceed"
        for move in decision.moves:
            apps[move.workload.name] = (apps[move.workload.name][0], move.target)
            month.history.append(
                PastMove(move.workload, move.source, move.target, now, "completed", str(hour), "nightly")
            )
    return month


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        runs = {
            "noisy": simulate(root / "a", noisy),
            "noisy, with no cooldown": simulate(root / "b", noisy, cooldown="0s"),
            "steady": simulate(root / "c", steady),
            "steady, with no least gain": simulate(root / "d", steady, min_gain=0),
        }
    print(f"{'load':28}  PRs  moves  returns within 7 days  cluster-hours above 80%")
    for name, month in runs.items():
        returns = month.returns_within(COOLDOWN)
        print(f"{name:28} {month.pull_requests:4} {len(month.history):6} {returns:22} {month.hours_above:24}")
    met = (
        runs["noisy"].history
        and not runs["noisy"].returns_within(COOLDOWN)
        and not runs["steady"].pull_requests
    )
    print(f"No return within the cooldown, and no PR for the steady fleet: {'yes' if met else 'NO'}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
