"""Zone skew from cluster state: CPU time as the fleet grows, and as one namespace grows."""

import time

from evenkeel.model.config.planning import DriftSettings
from evenkeel.planning.drift.findings import observed_drift
from tests.builders.clusters import deployment, node, running, state

SKEWED_EVERY = 50


def cluster(name, workloads):
    nodes = [node(f"n{index}", zone="abc"[index % 3]) for index in range(workloads // 10)]
    live = [
        running(deployment(f"app-{index}", 3), *(["n0", "n1", "n2"] if index % SKEWED_EVERY else ["n0"]))
        for index in range(workloads)
    ]
    return state(name, nodes, live)


def seconds(clusters, workloads):
    spent = 0.0
    for index in range(clusters):
        built = cluster(f"cluster-{index}", workloads)
        start = time.process_time()
        found = list(observed_drift(built, DriftSettings()))
        spent += time.process_time() - start
        assert len(found) == workloads // SKEWED_EVERY
    return spent


def main():
    seconds(1, 250)
    for small, large in (((20, 250), (200, 250)), ((1, 1000), (1, 10_000))):
        times = [seconds(*size) for size in (small, large)]
        print(
            f"clusters x workloads: {small} in {times[0]:.2f} s, {large} in {times[1]:.2f} s; "
            f"10 times the work takes {times[1] / times[0]:.1f} times as long"
        )


if __name__ == "__main__":
    main()
