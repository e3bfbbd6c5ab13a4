"""The shop's worker goes from east to west, where its copy or what that finds may differ."""

from pathlib import Path

import pytest
import yaml

from evenkeel.checks.judge import judge
from tests.builders.moves import raised
from tests.checks.everyday.test_commits import SHOP, edited
from tests.checks.harms import shop, transition

COPIES = yaml.safe_load(Path(__file__).with_name("copies.yaml").read_text(encoding="utf-8"))
OF_ANY_MOVE = {"exposure", "api"}


def moved(case):
    given = {"HorizontalPodAutoscaler/worker": None} | case.get("moves", {}) | case.get("stays", {})
    east = edited(edited(edited({}, SHOP), given), case.get("east", {}))
    moving = {key: east[key] for key in ("Deployment/worker", *case.get("moves", ()))}
    rest = {key: each for key, each in east.items() if key not in moving}
    west = edited(rest, case.get("west", {}))
    return transition(
        shop("east", east, rest), shop("west", west, edited(west | moving, case.get("copy", {})))
    )


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_meets_only_the_expected_objection(name):
    judgement = judge(moved(COPIES[name]), ["one-commit"])
    found = [*(each.remarks for each in judgement.workloads.values()), *judgement.others.values()]
    rules = raised(each for some in found for each in some)
    assert sorted(set(rules) - OF_ANY_MOVE) == COPIES[name].get("objects", "").split()
