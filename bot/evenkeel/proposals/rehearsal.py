"""Answers "what if this cluster, or this zone, were lost?" with the real planner. It writes nothing."""

import gc
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from evenkeel.checks.effect.pods import copy_runs
from evenkeel.fleet.workspace import Workspace
from evenkeel.graph.pods import Resources, add_into
from evenkeel.model.cache import forget
from evenkeel.model.cluster import Fleet
from evenkeel.model.decision import Exclusion, Loss, Rehearsal
from evenkeel.model.errors import BadInput, nearest
from evenkeel.model.plan import PlanRequest, RoomNeeded
from evenkeel.planning.drift.zones import zones_of
from evenkeel.planning.loads import in_plain_units
from evenkeel.planning.zone_loss import stranded_by, without_zone
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.drafting.bad_manifests import naming_bad_manifests
from evenkeel.proposals.drafting.from_intent import empty_draft
from evenkeel.proposals.drafting.plans.first_wave import draft_plan
from evenkeel.proposals.ledger import ledger_for
from evenkeel.proposals.record import Intent
from evenkeel.steps.draft import Draft

log = logging.getLogger(__name__)

FAILOVER = Intent(request=PlanRequest(objective="failover"))
_LOSSES_REMEMBERED = 10
"""The tree remembers each loss's edits, which take about 20 MiB for 250 workloads and serve no other loss."""


def start_of(view: RepoView, accepted: Iterable[str] = ()) -> Draft:
    return empty_draft(view.ws.config, view.tree, FAILOVER, accepted, ledger_for(view, FAILOVER, None))


def rehearse(
    ws: Workspace, start: Draft, clusters: Sequence[str] = (), zones: Sequence[str] = ()
) -> Rehearsal:
    """Each loss is taken alone. Where none is named, each cluster is lost in turn."""
    for name in clusters:
        ws.config.cluster(name)
    if not ws.config.clusters:
        raise BadInput("The config names no clusters, so there is no loss to rehearse.")
    fleet = ws.clusters(ws.config.clusters)
    known = {zone for state in fleet.states.values() for zone in zones_of(state).census} if zones else set()
    for zone in zones:
        if zone not in known:
            raise BadInput(f"No node that could be read is in the zone {zone!r}.{nearest(zone, known)}")
    names = dict.fromkeys(clusters or (() if zones else ws.config.clusters))
    with naming_bad_manifests(start.tree, ws.config):
        losses = []
        for number, name in enumerate(names, 1):
            losses.append(_lose_clusters(ws, start, name, [name]))
            if number % _LOSSES_REMEMBERED == 0:
                forget(start.tree)
                start.tree.shared_cache.clear()
                # Edited trees hold cycles, and drafting moves them out of the collector's usual reach.
                gc.collect()
        losses += [_lose_zone(ws, start, fleet, zone) for zone in dict.fromkeys(zones)]
    return Rehearsal(losses=tuple(losses))


def _lose_clusters(ws: Workspace, start: Draft, name: str, lost: Sequence[str]) -> Loss:
    log.info("Rehearsing the loss of %s", name)
    draft = draft_plan(ws, start, PlanRequest(objective="failover", clusters=tuple(lost)), ())
    found = draft.evidence
    assert found.plan is not None
    stranded = tuple(each for each in found.exclusions if each.workload in found.plan.stranded)
    unread = ws.clusters(lost).unscanned
    asked = [each.text for each in found.questions if each.rule != "hub-lost"]
    # A failover goes ahead with a copy that is unwell, which does not mean that it will serve.
    asked += (each.text for move in draft.handovers if move.crosses and move.had for each in copy_runs(move))
    objections = [*(each.text for each in found.blockers), *asked]
    return Loss(
        lost=name,
        survives=found.plan.complete and not objections,
        stranded=stranded,
        room_needed=found.plan.room_needed,
        unknown=(*found.plan.unknown, *(() if stranded else objections)),
        moves=tuple(move for wave in found.plan.waves for move in wave.moves),
        loads=tuple(load for load in found.plan.loads if load.cluster not in lost),
        notes=tuple(
            f"{each} could not be read, so only what the repo gives it was counted." for each in unread
        ),
    )


def _lose_zone(ws: Workspace, start: Draft, fleet: Fleet, zone: str) -> Loss:
    """A cluster with no node in another zone is lost whole. The others have to reschedule the zone's pods."""
    hit = {name: state for name, state in fleet.states.items() if zone in zones_of(state).census}
    whole = [name for name, each in hit.items() if zones_of(each).census[zone].nodes == len(each.of("Node"))]
    partly = {name: without_zone(state, zone) for name, state in hit.items() if name not in whole}
    loss = Loss(lost=zone, survives=True)
    if whole:
        states = {**fleet.states, **{name: each.while_rescheduling for name, each in partly.items()}}
        after = replace(ws, reader=lambda sources, _: _among(Fleet(states, fleet.unscanned), sources))
        loss = _lose_clusters(after, start, zone, whole)
    stranded: list[Exclusion] = list(loss.stranded)
    room_needed = list(loss.room_needed)
    for name, each in partly.items():
        lacking: Resources = {}
        for exclusion, request in stranded_by(each, ws.config, ws.clock()):
            stranded.append(exclusion)
            add_into(lacking, request)
        if lacking:
            room_needed.append(RoomNeeded(cluster=name, amount=in_plain_units(lacking), temporary=False))
    hidden = (name for name, state in fleet.states.items() if state.unreadable.keys() & {"Node", "Pod"})
    unseen = [*fleet.unscanned, *hidden]
    unknown = (*loss.unknown, *(f"{name} could not be read, and may have pods in {zone}." for name in unseen))
    survives = loss.survives and not stranded and not unknown
    found = {"stranded": tuple(stranded), "room_needed": tuple(room_needed), "unknown": unknown}
    return loss.model_copy(update={"kind": "zone", "survives": survives, **found})


def _among(fleet: Fleet, names: Iterable[str]) -> Fleet:
    return Fleet(
        {name: fleet.states[name] for name in names if name in fleet.states},
        {name: fleet.unscanned.get(name, "it was not read") for name in names if name not in fleet.states},
    )
