"""Races `abort` against `approve`, locally and on a real Gitea, and holds each reply against the repo.

`abort` starts at a random moment. That drifts towards the side that lost the last race, so that both win
about as often, and most races are close.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.builders.scenes import Scene
from tests.proposals.races import Rivals
from tests.rigs.gitea import GiteaServer

RACES_IN_A_REPO = 10


def play(count, new_repo, folder):
    chance, seen, seconds = random.Random(0), Counter(), None
    centre = 0.0
    for index in range(count):
        if index % RACES_IN_A_REPO == 0:
            rivals = Rivals(Scene(folder / str(index), new_repo()), folder / str(index))
        if seconds is None:
            rivals.propose()
            started = time.monotonic()
            rivals.approve()
            seconds = time.monotonic() - started
        rivals.propose()
        untruths = rivals.untruths(*rivals.race((centre + chance.uniform(-0.3, 0.3)) * seconds))
        centre += -0.1 if rivals.is_merged() else 0.1
        seen.update(["merged" if rivals.is_merged() else "aborted", *(["untrue"] if untruths else [])])
        if untruths:
            print(f"Race {index} got wrong: {', '.join(untruths)}", file=sys.stderr)
        if (index + 1) % RACES_IN_A_REPO == 0:
            print(f"After {index + 1}: {dict(seen)}", file=sys.stderr)
    return seen


def main(**counts):
    untrue = 0
    for where, count in counts.items():
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            server = GiteaServer(Path(folder)) if where == "gitea" and count else None
            if server:
                stack.callback(server.stop)
            seen = play(count, server.new_repo if server else lambda: None, Path(folder))
        untrue += seen["untrue"]
        print(f"{where}: {seen['merged']} merged, {seen['aborted']} aborted, {seen['untrue']} untrue")
    if untrue:
        sys.exit("The aim is none.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--local", type=int, default=100, help="How many races without a forge.")
    parser.add_argument("--gitea", type=int, default=100, help="How many races on Gitea.")
    main(**vars(parser.parse_args()))
