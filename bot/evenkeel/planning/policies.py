"""Whether an unattended policy may act now, and how much it may start.

The answer follows from the clock and the ledger alone, so any run can carry on what another began.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from evenkeel.model.base import show_duration
from evenkeel.model.config import Config
from evenkeel.model.config.planning import DAYS, UnattendedPolicy, Window
from evenkeel.model.ledger import Ledger, PastMove
from evenkeel.planning.context import PlanSpec


@dataclass(frozen=True)
class Allowance:
    moves: int = 0
    """The most workloads that the next wave may hold."""
    canary: int = 0
    """The size of the next wave, if it has to be a canary."""
    hold: str = ""
    """Why nothing may start now."""
    halted: bool = False
    """The hold comes from failures, and a person should look."""


def _openings(window: Window, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Start and end of each opening from two weeks ago to next week, by the wall clock of its zone."""
    zone = ZoneInfo(window.time_zone)
    for offset in range(-15, 9):
        day = now.astimezone(zone).date() + timedelta(days=offset)
        if DAYS[day.weekday()] in window.days:
            midnight = datetime.combine(day, time(), zone)
            start, end = ((midnight + timedelta(minutes=each)).astimezone(UTC) for each in window.minutes)
            yield start, end


def allowance_for(spec: PlanSpec, config: Config, ledger: Ledger, now: datetime) -> Allowance:
    if not spec.policy:
        return Allowance(spec.moves_per_wave)
    return allowance(spec.policy, config.planning.policy(spec.policy), ledger, now)


def allowance(name: str, policy: UnattendedPolicy, ledger: Ledger, now: datetime) -> Allowance:
    openings = list(_openings(policy.window, now))
    # A person may merge between windows. Such moves count towards the window that follows.
    run_began = max(end for _, end in openings if end <= now)
    own = [move for move in ledger.history if move.policy == name]
    run = [move for move in own if move.merged_at >= run_began]
    if halt := _halt(name, policy, own, run_began, now):
        return Allowance(hold=halt, halted=True)
    if not any(start <= now < end for start, end in openings):
        zone, opens = policy.window.time_zone, min(start for start, _ in openings if start > now)
        when = f"{opens.astimezone(ZoneInfo(zone)):%Y-%m-%d at %H:%M}, {zone} time"
        return Allowance(hold=f"The window of policy {name} is closed. It opens on {when}.")
    under_way = sum(move.status == "waiting" for move in own)
    limits = policy.limits
    moves = limits.concurrent_moves - under_way
    canary = not _canary_passed(run)
    if moves <= 0 or (canary and under_way):
        which = "canary wave" if canary else "moves"
        return Allowance(hold=f"Policy {name} waits for its {which} to complete: {under_way} under way.")
    if (most := limits.moves_per_window) is not None and (moves := min(moves, most - len(run))) <= 0:
        return Allowance(hold=f"Policy {name} has made its {most} moves for this window.")
    return Allowance(moves, min(moves, policy.canary) if canary else 0)


def _canary_passed(run: list[PastMove]) -> bool:
    """Some wave of this run has completed in full."""
    return bool({move.proposal for move in run} - {m.proposal for m in run if m.status != "completed"})


def _halt(
    name: str, policy: UnattendedPolicy, own: list[PastMove], run_began: datetime, now: datetime
) -> str:
    since = min(run_began, now - policy.cooldown)
    failures = [move for move in own if move.status in ("failed", "rolled_back") and move.merged_at >= since]
    if len(failures) < policy.failure_threshold:
        return ""
    named = ", ".join(f"{move.workload} ({move.proposal})" for move in failures[:5])
    return (
        f"Policy {name} is halted: its failure threshold is {policy.failure_threshold}, and these moves "
        f"failed or were rolled back: {named}. Moves that succeeded stay. It goes on in a later window, "
        f"{show_duration(policy.cooldown)} after them at the earliest, or when `failure_threshold` is raised."
    )


def why_not_merge(config: Config, name: str, ledger: Ledger, now: datetime, moves: int = 1) -> str:
    """Empty when a wave of `moves` workloads from this policy may be merged now without a person."""
    policy = config.planning.policies.get(name)
    if policy is None or not policy.auto_merge:
        return f"Policy {name} does not merge without a person."
    allowed = allowance(name, policy, ledger, now)
    if not allowed.hold and moves > allowed.moves:
        return f"Policy {name} has room for {allowed.moves} more moves now, and this wave has {moves}."
    return allowed.hold
