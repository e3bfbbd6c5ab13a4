"""Drafts what was asked for: a request, or the steps of a record."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from evenkeel.checks.seen import looks_healthy
from evenkeel.fleet.workspace import Workspace, collector_paused
from evenkeel.git.tree import Tree
from evenkeel.model.decision import Evidence
from evenkeel.model.plan import MigrateRequest, MoveRequest, PlanRequest, Request
from evenkeel.model.reports import CapacityReport, LeewayReport, SizingReport
from evenkeel.model.steps import Step
from evenkeel.proposals.drafting.bad_manifests import naming_bad_manifests
from evenkeel.proposals.drafting.plans.first_wave import draft_plan
from evenkeel.reports.reader import Report
from evenkeel.steps.batches import draft_all
from evenkeel.steps.draft import Draft
from evenkeel.steps.judging import summed_up
from evenkeel.steps.migrate.drafting import draft_hubs, draft_migrate, is_about_hubs
from evenkeel.steps.requested import draft_requested_move, draft_requested_pool, draft_requested_shift
from evenkeel.steps.rightsize.planned import draft_rightsize, with_hint
from evenkeel.steps.spread.drift import draft_drift


def base_tree(ws: Workspace) -> Tree:
    return Tree.at(ws.root) if (ws.root / ".git").exists() else Tree.of_folder(ws.root)


def draft_request(ws: Workspace, start: Draft, request: Request, reports: Sequence[Report] = ()) -> Draft:
    # Each full pass of the collector would visit the state of the whole fleet.
    with collector_paused(), naming_bad_manifests(start.tree, ws.config):
        match request:
            case MoveRequest(replicas=int(replicas)):
                draft = draft_requested_shift(ws, start, request, replicas)
            case MoveRequest(pool=str(pool)):
                draft = draft_requested_pool(ws, start, request, pool)
            case MoveRequest():
                draft = draft_requested_move(ws, start, request)
            case MigrateRequest():
                draft = draft_migrate(ws, start, request)
            case PlanRequest():
                draft = combine(start, _parts_of_plan(ws, request, reports))
        return summed_up(ws, _asking_if_lost(ws, draft))


def draft_steps(ws: Workspace, start: Draft, steps: Sequence[Step]) -> Draft:
    """Make and check recorded steps again, on today's base and today's clusters."""
    with naming_bad_manifests(start.tree, ws.config):
        return summed_up(ws, _asking_if_lost(ws, draft_all(ws, start, steps)))


def _asking_if_lost(ws: Workspace, draft: Draft) -> Draft:
    """Asked once for the cluster. A planner that saw it for each workload would choose none."""
    lost = sorted({step.lost_cluster for step in draft.steps if step.lost_cluster})
    for name, state in ws.clusters(lost).states.items():
        draft = draft.with_remarks(looks_healthy(state, ws.config, ws.clock()), name)
    return draft


def _parts_of_plan(
    ws: Workspace, request: PlanRequest, reports: Sequence[Report]
) -> list[Callable[[Draft], Draft]]:
    hubs = partial(draft_hubs, ws, request=request)
    asked = ws.config.planning.policy(request.policy) if request.policy else request
    if (objective := asked.objective) == "failover" or asked.pools:
        return [lambda draft: draft_plan(ws, draft, request, ())]
    sizing = [report for report in reports if isinstance(report, SizingReport)]
    if objective == "rightsize":
        unused = ["Only KRR's reports are used for right-sizing."] if len(sizing) < len(reports) else []
        return [lambda draft: draft_rightsize(ws, draft.adding(Evidence(notes=unused)), request, sizing)]
    if is_about_hubs(request, ws.config):
        return [hubs]
    capacity = [report for report in reports if isinstance(report, CapacityReport)]
    leeway = [report for report in reports if isinstance(report, LeewayReport)]
    # Only a bare `propose` asks for whatever the fleet needs. Any other does what it names, and no more.
    own_edits = not reports and request == PlanRequest()

    def workloads(draft: Draft) -> Draft:
        planned = draft_plan(ws, draft, request, capacity)
        return with_hint(ws, planned, request, sizing) if objective == "relieve" else planned

    return [
        lambda draft: workloads(draft) if capacity or not leeway or objective != "relieve" else draft,
        lambda draft: draft_drift(ws, draft, leeway, own_edits=own_edits),
        # A report is about workloads, and asks for no more than what it points to.
        *([] if reports and ws.config.clusters else [hubs]),
    ]


def combine(start: Draft, parts: Iterable[Callable[[Draft], Draft]]) -> Draft:
    """A part that takes no step does not hold back the others: its objections then become risks.

    They stay objections where no part takes a step. Objections to a step are never softened.
    """
    draft, unsolved = start, Evidence()
    for part in parts:
        before, draft = draft, part(draft)
        if len(draft.steps) == len(before.steps):
            was = before.evidence
            unsolved += draft.evidence.objections_since(was)
            evidence = replace(draft.evidence, blockers=was.blockers, questions=was.questions)
            draft = replace(draft, evidence=evidence)
    if len(draft.steps) == len(start.steps):
        return draft.adding(unsolved)
    texts = [each.text for each in unsolved.blockers]
    texts += (f"{each.text} (`{each.id}`)" for each in unsolved.questions)
    return draft.adding(Evidence(risks=[f"Not solved by this proposal: {text}" for text in texts]))
