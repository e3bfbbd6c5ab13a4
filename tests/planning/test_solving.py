"""The solver against trying every assignment, on problems small enough for that."""

import itertools
import random

import pytest

from evenkeel.model.objects import Ref
from evenkeel.planning.problem import Problem, Unit, cost_of
from evenkeel.planning.solver import fewest_possible, solve

TARGETS = ("north", "west")


def random_problem(seed):
    dice = random.Random(seed)

    def amounts(low, high):
        return {"cpu": dice.randint(low, high), "memory": dice.randint(low, high) * 2**30}

    def unit(source, index):
        size = amounts(1, 12)
        members = tuple(
            Ref("Deployment", "shop", f"{index}-{member}") for member in range(dice.choice((1, 1, 1, 2)))
        )
        return Unit(source, members, size, size, frozenset(dice.sample(TARGETS, dice.choice((1, 2, 2)))))

    units = {
        "east": [unit("east", index) for index in range(4)],
        "south": [unit("south", index) for index in range(3)],
    }
    capacity = {name: {"cpu": 100, "memory": 100 * 2**30} for name in (*units, *TARGETS)}
    return Problem(
        units, {name: amounts(1, 12) for name in units}, {name: amounts(8, 28) for name in TARGETS}, capacity
    )


def is_valid(problem, assignment):
    allowed = all(target in unit.targets for unit, target in assignment.items())
    return allowed and all(min(free.values()) >= 0 for free in problem.room_after(assignment).values())


def every_assignment(problem):
    units = [unit for each in problem.units.values() for unit in each]
    for targets in itertools.product(*((None, *sorted(unit.targets)) for unit in units)):
        assignment = {unit: target for unit, target in zip(units, targets, strict=True) if target}
        if is_valid(problem, assignment):
            yield assignment


@pytest.mark.parametrize("seed", range(60))
def test_the_plan_is_as_short_as_any_and_the_bound_is_true(seed):
    problem = random_problem(seed)
    found = solve(problem)
    best = min(every_assignment(problem), key=lambda each: (problem.shortfall(each), cost_of(each)))

    assert is_valid(problem, found)
    assert fewest_possible(problem, found) <= cost_of(found)
    if problem.shortfall(best) == 0:
        assert (problem.shortfall(found), cost_of(found)) == (0, cost_of(best))
    else:
        assert problem.shortfall(found) <= problem.shortfall(best) * 1.04
    for unit in found:
        assert problem.shortfall(found.keys() - {unit}) > problem.shortfall(found), (
            "a move that gains nothing"
        )
