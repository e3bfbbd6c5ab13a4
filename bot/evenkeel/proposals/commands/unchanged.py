"""Lets `reconcile` pass over an open proposal that an earlier run found green on the very same inputs.

The finding is kept with the renders, so `approve` never reads it. Only inputs that can be compared allow it.
A live cluster, another repo, a fetched chart or base and a kustomize plugin cannot be, and neither can a
plan or a later stage, which depend on the clock and on Prometheus.
"""

import shutil
from pathlib import Path

import evenkeel
from evenkeel.checks.seen import staleness
from evenkeel.fleet.workspace import Workspace
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import MoveRequest
from evenkeel.proposals.commands.publish import label_and_request_reviews, must_rebuild
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.ledger import ledger_for
from evenkeel.proposals.proposal import Proposal
from evenkeel.render.disk import content_digest, digest, has_fetched, kept


def fleet_digest(ws: Workspace) -> str | None:
    """Of the config and the snapshots. None if the checks may read anything else but the repo."""
    config = ws.config
    sources = [*config.clusters.values(), *config.hubs.values(), *filter(None, [config.management_cluster])]
    if ws.reader or config.repos or config.kustomize.flags or any(each.context for each in sources):
        return None
    files = [ws.root / each.snapshot for each in sources if each.snapshot]
    if not all(file.is_file() for file in files):
        return None
    return digest(config.model_dump_json(), [content_digest({"": file.read_bytes()}) for file in files])


def recheck_unless_unchanged(view: RepoView, proposal: Proposal, fleet: str) -> Decision:
    """`fleet` is the `fleet_digest` from before this run read any cluster."""
    results: list[Decision] = []

    def stands() -> bool:
        results.append(recheck(view, proposal, {}, rebase=False))
        is_same = view.by_id(proposal.record.id) == proposal and fleet_digest(view.ws) == fleet
        return is_same and results[0].decision == "proceed" and not has_fetched.is_set()

    programs = [[path, "version"] for path in map(shutil.which, ("kustomize", "helm")) if path]
    is_move = proposal.is_first and isinstance(proposal.intent.request, MoveRequest)
    may_skip = is_move and proposal.state == "open" and shutil.which("kustomize")
    try:
        inputs = _inputs(view, proposal, fleet) if may_skip else ""
    except BadInput:  # Such as a damaged snapshot, for which the recheck holds the proposal.
        inputs = ""
    stood = kept(inputs, programs, stands) and not results if inputs else False
    # What the forge holds is in no digest.
    if stood and not must_rebuild(view, proposal):
        return label_and_request_reviews(view, view.save(proposal, proposal.standing)).done("")
    return results[0] if results else recheck(view, proposal, {}, rebase=False)


def _inputs(view: RepoView, proposal: Proposal, fleet: str) -> str:
    """Time adds a finding only through the ledger and the age of the snapshots."""
    ws, package = view.ws, Path(evenkeel.__file__).parent
    names = {name for step in proposal.record.steps for name in step.cluster_names}
    states = ws.clusters(sorted(names & ws.config.clusters.keys())).states
    code = (file for pattern in ("*.py", "*.yaml") for file in package.rglob(pattern))
    return digest(
        content_digest({file.relative_to(package).as_posix(): file.read_bytes() for file in code}),
        fleet,
        (view.base, view.tree.remotes, view.tree.default_branches),
        proposal.record.id,
        [(each.head, each.record, each.standing) for each in view.proposals],
        ledger_for(view, proposal.intent, proposal, in_turn=True),
        [[*staleness("source", name, state, ws.config, ws.clock())] for name, state in states.items()],
    )
