"""The verdict on a person's pull request, whose author must gain nothing by having it checked.

It is read as git objects and never checked out. The config and snapshots are the default branch's, and
kustomize gets no flag that would let the author run a program.
"""

from dataclasses import replace
from pathlib import Path

from evenkeel.git.tree import Tree
from evenkeel.model.cluster import Fleet
from evenkeel.model.config import Config
from evenkeel.model.config.clusters import StateSource
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.plan import PlanRequest
from evenkeel.model.verdict import Remark
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.diffing import draft_edit, render_fault
from evenkeel.proposals.drafting.bad_manifests import naming_bad_manifests
from evenkeel.proposals.ledger import blocked_if_claimed, ledger_for
from evenkeel.proposals.record import Intent
from evenkeel.steps.draft import Draft

_HIDDEN = "What the clusters hold is not shown to a fork. A branch of this repo gets the details."
NOT_CHECKED = "It could not be checked."
_FLAGS_FOR_ANYONE = {"--reorder", "--enable-managedby-label"}
_FLAGS_FOR_WRITERS = {"--load-restrictor", "--enable-helm", "--helm-api-versions", "--helm-kube-version"}
"""These reach the network, or other folders of the repo. No flag lets a render read outside the repo."""


def judge(view: RepoView, edited: Tree, *, is_fork: bool) -> Decision:
    """`nothing_to_do` if no cluster is touched. For a fork, the result holds nothing of a live cluster."""
    config = without_powers(view.ws.config, is_fork=is_fork)
    live: list[str] = []

    def read(sources: dict[str, StateSource], root: Path) -> Fleet:
        # Whoever can fork the repo can read its snapshots.
        hidden = [name for name, source in sources.items() if is_fork and not source.snapshot]
        if config.review.pull_requests == "fail":
            live.extend(hidden)
            hidden = []
        wanted = {name: source for name, source in sources.items() if name not in hidden}
        # One run may check many pull requests, and reads each cluster once.
        are_clusters = all(config.clusters.get(name) == source for name, source in wanted.items())
        fleet = view.ws.clusters(wanted) if are_clusters else view.ws.read(wanted)
        return Fleet(fleet.states, dict.fromkeys(hidden, "it is not read for a fork") | dict(fleet.unscanned))

    ws = replace(view.ws, config=config, reader=read)
    try:
        with naming_bad_manifests(edited, ws.config):
            start = Draft.on(view.tree, ledger=ledger_for(view, Intent(request=PlanRequest()), None))
            draft = draft_edit(ws, replace(start, standing_answers=config.review.answers), edited)
            draft = blocked_if_claimed(view, draft)
    except (BadInput, Refusal) as error:
        draft = Draft.on(view.tree).with_rationale(NOT_CHECKED)
        # A base that does not render is not this edit's fault, and this edit may be the one that mends it.
        if fault := render_fault(ws.config, view.tree):
            question = Remark("unknown", "base-unread", f"{view.base.branch} does not render: {fault}")
            draft = draft.with_remarks([question])
        else:
            draft = draft.blocked("not-checked", str(error))
    return Decision(decision=draft.decision.decision, rationale=_HIDDEN) if live else draft.decision


def without_powers(config: Config, *, is_fork: bool) -> Config:
    allowed = _FLAGS_FOR_ANYONE if is_fork else _FLAGS_FOR_ANYONE | _FLAGS_FOR_WRITERS
    flags, keeping = [], False
    for word in config.kustomize.flags:
        # A word that is no flag is the value of the one before it.
        keeping = word.partition("=")[0] in allowed if word.startswith("-") else keeping
        flags += [word] if keeping else []
    narrowed = {"flags": tuple(flags), "remote_bases": config.kustomize.remote_bases and not is_fork}
    repos = {
        name: repo.withheld("it is not read for a fork") if is_fork else repo
        for name, repo in config.repos.items()
    }
    kustomize = config.kustomize.model_copy(update=narrowed)
    return config.model_copy(update={"kustomize": kustomize, "repos": repos})
