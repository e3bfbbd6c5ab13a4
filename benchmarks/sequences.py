"""Random sequences of steps, rollbacks, lost clusters and people's commits, on two real control planes.

To play another version, put its `bot` folder on PYTHONPATH.
"""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.rigs.control_plane import ControlPlane, Etcd
from tests.sequences.clusters import prepare
from tests.sequences.faults import FAULTS, play_fault
from tests.sequences.play import Sequence
from tests.sequences.repos import CLUSTERS

LEAST_UNASKED = 0.95


def main(sequences, first_seed, seeds, faults, minutes, verbose):
    played, end = [], time.monotonic() + 60 * minutes
    names = (faults or FAULTS) if faults is not None else seeds or range(first_seed, first_seed + sequences)
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        etcd, planes = Etcd(folder), []
        running.callback(etcd.stop)
        for cluster in CLUSTERS:
            (folder / cluster).mkdir()
            planes.append(ControlPlane(cluster, folder / cluster, etcd))
            running.callback(planes[-1].stop)
            prepare(planes[-1])
        for name in names:
            if time.monotonic() > end:
                break
            with tempfile.TemporaryDirectory() as own:
                played.append(last := play(name, planes, Path(own)))
            label = "ASKED" if any(map(is_needless, last.steps)) else "ok"
            label = "WRONG GREEN" if last.wrong_green else "ERROR" if last.errors else label
            log = last.log if verbose or label != "ok" else ()
            print(f"{name}: {label}", *log, sep="\n  ", file=sys.stderr)
    if not report(played):
        sys.exit(f"The aim is no wrong green, no failed command, and {LEAST_UNASKED:.0%} unasked.")


def play(name, planes, folder):
    return play_fault(name, planes, folder) if name in FAULTS else Sequence(planes, name, folder).play()


def was_merged(step):
    return bool(step.merges) or "commit" in step.kind


def is_needless(step):
    return was_merged(step) and not step.harms and bool(step.asked or step.reds)


def report(played):
    merged = [step for each in played for step in each.steps if was_merged(step)]
    harmless = [step for step in merged if not step.harms]
    asked = [step for step in harmless if is_needless(step)]
    refused = [step for each in played for step in each.steps if step not in merged]
    wrong, failed = ([each for each in played if each.wrong_green], [each for each in played if each.errors])
    unasked = 1 - len(asked) / max(1, len(harmless))
    print(f"{len(played)} sequences: {len(wrong)} with a wrong green, {len(failed)} with a failed command")
    print("  wrong greens:", _counted(fault for each in wrong for fault in each.wrong_green))
    print("  played:", dict(sum((each.counts for each in played), Counter())))
    print(f"{len(merged)} steps were merged:", _counted(step.kind for step in merged))
    print(f"{len(harmless) - len(asked)} of the {len(harmless)} harmless ones asked nothing ({unasked:.1%})")
    print(
        "  the others:", _counted(f"{step.kind} {rule}" for step in asked for rule in step.asked | step.reds)
    )
    print(
        f"{len(refused)} steps were refused:",
        _counted(f"{step.kind} {rule}" for step in refused for rule in step.reds),
    )
    return not wrong and not failed and unasked >= LEAST_UNASKED


def _counted(names):
    return dict(Counter(names).most_common())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, nargs="+", help="Play only these.")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, help="Play these written sequences, or all.")
    parser.add_argument("--minutes", type=float, default=math.inf, help="Start none after this long.")
    parser.add_argument(
        "--verbose", action="store_true", help="Print every sequence, not only those that fail."
    )
    main(**vars(parser.parse_args()))
