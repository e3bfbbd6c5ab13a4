"""A move must not take the room of an earlier one, however many there are."""

import functools
import random

from evenkeel.checks.scheduler import bounds
from tests.builders.clusters import deployment, node
from tests.checks.capacity.cases import apart, card, move, said, verdict


def puzzle(seed):
    pick = random.Random(seed).choice
    nodes = [(pick([2, 3, 4, 6]), pick([3, 4, 8])) for _ in range(pick([2, 3]))]
    apps = [(pick([1, 1, 2]), pick([0.5, 1, 2, 3]), pick([1, 2])) for _ in range(pick([3, 4, 5]))]
    return nodes, apps


def is_green(nodes, apps):
    *earlier, last = (deployment(f"app-{i}", n, cpu, f"{gib}Gi") for i, (n, cpu, gib) in enumerate(apps))
    cluster = [node(f"n{i}", cpu, f"{gib}Gi") for i, (cpu, gib) in enumerate(nodes)]
    return verdict(last, cluster, earlier=tuple(map(move, earlier))) is True


@functools.cache
def all_fit_in_any_order(free, apps):
    steps = [
        (
            tuple(sorted((*free[:on], (room[0] - cpu, room[1] - gib), *free[on + 1 :]))),
            (*apps[:index], (count - 1, cpu, gib), *apps[index + 1 :]),
        )
        for index, (count, cpu, gib) in enumerate(apps)
        for on, room in enumerate(free)
        if count and cpu <= room[0] and gib <= room[1]
    ]
    return all(all_fit_in_any_order(*step) for step in steps) if steps else not any(n for n, *_ in apps)


def test_moves_that_are_green_one_after_another_all_fit_in_any_order():
    longest = 0
    for seed in range(300):
        nodes, apps = puzzle(seed)
        green = []
        for app in apps:
            green += [app] if is_green(nodes, [*green, app]) else []
        assert all_fit_in_any_order(tuple(nodes), tuple(green)), seed
        longest = max(longest, len(green))
    assert longest == 5


def test_a_smaller_pod_is_not_safe_where_a_third_keeps_it_off_the_free_node():
    nodes = [node("one", 2, labels={"pool": "one"}), node("two", 4, labels={"pool": "two"})]
    guard = deployment("guard", cpu=1, nodeSelector={"pool": "two"}, affinity=apart("small"))
    result = card(deployment("web", cpu=2), nodes, earlier=(move(guard), move(deployment("small", cpu=1))))

    assert result.can_host is None
    assert "promised to shop/Deployment/small" in said(result)


def test_each_earlier_move_of_one_size_is_named():
    earlier = tuple(move(deployment(name, cpu=4)) for name in ("big", "bulky"))
    result = card(deployment("web", cpu=1), node("a", 4), node("b", 4), node("c", 1), earlier=earlier)
    assert "promised to shop/Deployment/big and shop/Deployment/bulky" in said(result)


def test_the_largest_earlier_move_vouches_for_the_rest(monkeypatch):
    tested, at_least = [], bounds.at_least
    monkeypatch.setattr(bounds, "at_least", lambda *given: tested.append(given) or at_least(*given))
    earlier = tuple(move(deployment(f"app-{n}", cpu=f"{200 + n}m")) for n in range(50))

    assert verdict(deployment("web"), [node(f"n{n}", 16) for n in range(8)], earlier=earlier) is True
    assert [fit.need["cpu"] for fit, *_ in tested] == [249]
