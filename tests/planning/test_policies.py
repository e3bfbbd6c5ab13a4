from datetime import UTC, datetime, timedelta

import pytest

from evenkeel.model.config import parse_config
from evenkeel.model.config.planning import UnattendedPolicy
from evenkeel.model.errors import BadInput
from evenkeel.model.ledger import Ledger, PastMove
from evenkeel.model.objects import Ref
from evenkeel.planning.policies import allowance
from tests.builders.clusters import NOW, manifest, node
from tests.builders.fleets import Cluster, app, planned, reasons, waves, workspace

POLICY = {
    "objective": "relieve",
    "scope": {"namespaces": "*"},
    "window": {"hours": "13:00-17:00", "time_zone": "Europe/Berlin"},
    "limits": {"concurrent_moves": 3},
}
CONFIG = """
version: 1
clusters: {east: {overlay: east}}
planning:
  policies:
    nightly:
      objective: relieve
      scope: {namespaces: shop}
      window: {days: [Mon, friday], hours: 22:00-05:00, time_zone: Europe/Berlin}
      limits: {concurrent_moves: 3, data_per_wave: 10Gi}
"""


def history(*statuses, hours=0.5, wave="wave"):
    when = NOW - timedelta(hours=hours)
    return tuple(
        PastMove(Ref("Deployment", "shop", f"{wave}-{index}"), "east", "west", when, status, wave, "daily")
        for index, status in enumerate(statuses)
    )


def run(root, past=(), east=None, now=NOW, **changes):
    east = east or Cluster([app(name, 3) for name in "abcdef"], taken=80)
    planning = {"policies": {"daily": POLICY | changes}}
    ws = workspace(root, {"east": east, "west": Cluster()}, now=now, planning=planning)
    return planned(ws, ledger=Ledger(history=past), policy="daily")


def test_a_canary_goes_first_and_full_waves_follow_it(tmp_path):
    first = run(tmp_path)

    assert ([len(wave) for wave in waves(first)], first.plan.waves[0].canary) == ([1, 3, 2], True)
    assert run(tmp_path, history("waiting")).decision == "nothing_to_do"
    assert len(run(tmp_path, history("completed")).moves) == 3
    assert len(run(tmp_path, history("completed", hours=23)).moves) == 1


def test_moves_under_way_and_the_windows_budget_shrink_the_wave(tmp_path):
    canary = history("completed", wave="canary")
    budget = {"concurrent_moves": 3, "moves_per_window": 3}

    assert len(run(tmp_path, canary + history("waiting", "waiting")).moves) == 1
    assert len(run(tmp_path, canary, limits=budget).moves) == 2
    assert run(tmp_path, canary + history("completed", "completed"), limits=budget).moves == ()


def test_failures_halt_the_policy_for_the_cooldown(tmp_path):
    failed = history("completed", "failed", hours=48)
    halted = run(tmp_path, failed)

    assert (halted.decision, halted.moves) == ("blocked", ())
    assert "shop/Deployment/wave-1" in halted.blockers[0]
    assert run(tmp_path, failed, failure_threshold=2).decision == "proceed"
    assert run(tmp_path, failed, cooldown="1d").decision == "proceed"


def test_outside_the_window_it_says_when_the_next_opens(tmp_path):
    decision = run(tmp_path, now=NOW + timedelta(hours=3))

    assert decision.decision == "nothing_to_do"
    assert "opens on 2026-10-20 at 13:00, Europe/Berlin time" in decision.rationale


@pytest.mark.parametrize(
    "east",
    [Cluster([app("web", 10)], taken=71), Cluster([app("crumb", 1)], taken=94)],
    ids=["little excess", "little relief"],
)
def test_a_gain_below_the_least_opens_nothing(tmp_path, east):
    decision = run(tmp_path, east=east)

    assert (decision.decision, "min_gain" in decision.rationale) == ("nothing_to_do", True)
    assert run(tmp_path, east=east, min_gain=0).decision == "proceed"


def test_data_is_limited_in_each_wave(tmp_path):
    def cache(name, size):
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        workload = app(name, 5, marks={"data": "disposable"}, volumes=[volume])
        return workload, manifest("v1", "PersistentVolumeClaim", name, spec=spec)

    workloads, claims = zip(cache("a", "6Gi"), cache("b", "6Gi"), cache("large", "11Gi"), strict=True)
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    storage = manifest(
        "storage.k8s.io/v1",
        "StorageClass",
        "disk",
        None,
        None,
        default,
        provisioner="example.com/disk",
        volumeBindingMode="WaitForFirstConsumer",
    )
    clusters = {
        "east": Cluster(list(workloads), taken=75, declared=list(claims)),
        "west": Cluster(nodes=[node(name, 50) for name in ("w1", "w2")], live=[storage]),
    }
    policy = POLICY | {"canary": 3, "limits": {"concurrent_moves": 3, "data_per_wave": "10Gi"}}
    decision = planned(
        workspace(tmp_path, clusters, planning={"policies": {"daily": policy}}), policy="daily"
    )

    assert waves(decision) == [[("a", "east", "west")], [("b", "east", "west")]]
    assert decision.plan.data_bytes == 12 * 2**30
    assert "the policy allows 10 GiB" in reasons(decision)["large"]


@pytest.mark.parametrize(
    ("utc", "is_open"),
    [
        ("2026-10-19 19:59", False),
        ("2026-10-19 20:00", True),
        ("2026-10-20 02:59", True),
        ("2026-10-20 03:00", False),
        ("2026-10-20 21:00", False),
        # The clocks have gone back by then.
        ("2026-10-26 20:30", False),
        ("2026-10-27 03:30", True),
    ],
)
def test_the_window_follows_its_zone_over_midnight(utc, is_open):
    policy = parse_config(CONFIG).planning.policy("nightly")
    now = datetime.fromisoformat(utc).replace(tzinfo=UTC)

    assert (allowance("nightly", policy, Ledger(), now).moves > 0) == is_open


def test_a_window_may_be_the_whole_day():
    policy = UnattendedPolicy.model_validate(
        POLICY | {"window": {"hours": "00:00-24:00", "time_zone": "UTC"}}
    )

    assert all(
        allowance("daily", policy, Ledger(), NOW + timedelta(hours=hours)).moves for hours in range(24)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Europe/Berlin", "europe/berlim", "Did you mean 'Europe/Berlin'"),
        ("Europe/Berlin", "../../zone", "not a time zone"),
        ("friday", "fryday", "Did you mean 'friday'"),
        ("22:00-05:00", "22:00", "not a span of hours"),
        ("22:00-05:00", "05:00-05:00", "is empty"),
        ("10Gi", "10 gigs", "not a size"),
        ("{namespaces: shop}", "{}", "`scope` needs"),
        ("{namespaces: shop}", "{selector: 'a=(b'}", "Cannot read the selector"),
        ("relieve", "drain", "needs `clusters`"),
        ("concurrent_moves: 3, ", "", "concurrent_moves: Field required"),
    ],
)
def test_a_wrong_policy_is_refused_with_its_line(old, new, message):
    with pytest.raises(BadInput, match=rf"line \d+.*{message}"):
        parse_config(CONFIG.replace(old, new))
