"""Runs the command that a workflow's event calls for.

It works in a clone of its own, on the default branch. Whatever the workflow checked out, if anything, is
neither trusted nor changed.
"""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from evenkeel.action.inputs import ActionInputs, Dispatch, MoveInputs, find_reports, read_inputs
from evenkeel.fleet.workspace import Workspace
from evenkeel.forge.interface import ACTIONS_BOT, Forge
from evenkeel.forge.location import connect
from evenkeel.git.repository import HEADS
from evenkeel.model.config import MAX_BYTES, parse_config
from evenkeel.model.config.forge import ForgeSettings
from evenkeel.model.decision import Decision
from evenkeel.model.documents import parse_json, read_text, validate
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import dig
from evenkeel.proposals import lifecycle, triggers
from evenkeel.proposals.commands.pull_requests import pass_without_config
from evenkeel.proposals.lifecycle import RepoContext
from evenkeel.proposals.store.hosted import is_missing
from evenkeel.render.disk import keeping, users_folder
from evenkeel.reports.reader import Report

_FROM_THE_RUNNER = ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY")
_GROUP_PAUSES = (0, 2, 5, 10, 15)
_EVENTS: dict[str, dict[str, str]] = {
    "schedule": {},
    "workflow_dispatch": {"sender": "sender.login"},
    "repository_dispatch": {"sender": "sender.login"},
    "push": {"ref": "ref"},
    "issue_comment": {"number": "issue.number", "comment_id": "comment.id"},
    "pull_request_review": {"number": "pull_request.number"},
    "pull_request": {"number": "pull_request.number"},
    "pull_request_target": {"number": "pull_request.number"},
    "merge_group": {},
}
"""Where each event's payload holds the fields of a `WorkflowEvent`."""


@dataclass(frozen=True)
class WorkflowEvent:
    """It gives only ids: comments and pull requests are read from the forge."""

    name: str
    sender: str | None = None
    ref: str = ""
    number: int = 0
    comment_id: int = 0
    """Zero for a review."""
    client_payload: Any = None


def parse_event(name: str, payload: object) -> WorkflowEvent:
    if name not in _EVENTS:
        raise BadInput(
            f"The Action does not handle the event {name[:60]!r}. It handles: {', '.join(_EVENTS)}."
        )
    found = {field: dig(payload, *path.split(".")) for field, path in _EVENTS[name].items()}
    for field, value in found.items():
        if type(value) is not (str if field in ("sender", "ref") else int):
            raise BadInput(f"The {name} event has no `{_EVENTS[name][field]}`.")
    return WorkflowEvent(name, client_payload=dig(payload, "client_payload", default={}), **found)


def run(environ: Mapping[str, str]) -> Decision:
    if missing := [name for name in _FROM_THE_RUNNER if not environ.get(name)]:
        raise BadInput(f"{missing[0]} is not set. This command is for the Action; try `evenkeel propose`.")
    inputs, event_file = read_inputs(environ), environ["GITHUB_EVENT_PATH"]
    event = parse_event(environ["GITHUB_EVENT_NAME"], parse_json(read_text(Path(event_file)), event_file))
    with tempfile.TemporaryDirectory(prefix="evenkeel-", dir=environ.get("RUNNER_TEMP")) as scratch:
        url = f"{environ['GITHUB_SERVER_URL'].rstrip('/')}/{environ['GITHUB_REPOSITORY']}"
        forge = connect(url, ForgeSettings(kind="github"), environ)
        context = _open(Path(scratch).resolve(), inputs, forge)
        workspace = Path(environ["GITHUB_WORKSPACE"]) if environ.get("GITHUB_WORKSPACE") else None
        try:
            with keeping(users_folder()):
                decision = _act(context, forge, event, inputs, workspace)
        except Refusal as refusal:
            return Decision().blocked("refused", str(refusal))
        if not inputs.dry_run and forge.me().login == ACTIONS_BOT:
            _check_own_merge_groups(context, forge, decision)
        return decision


def _check_own_merge_groups(context: RepoContext, forge: Forge, decision: Decision) -> None:
    """What the workflow's own token puts in the merge queue starts no run, so this run sets the status."""
    branch = forge.repository().default_branch
    if any(each.state == "queued" for each in decision.proposals):
        # GitHub builds the group a moment after it takes the entry.
        for pause in _GROUP_PAUSES if "merge_queue" in forge.branch_rules(branch).names else ():
            forge.sleep(pause)
            if any(is_missing(forge, group.head) for group in forge.merge_groups(branch)):
                break
    if forge.merge_groups(branch):
        lifecycle.check_merge_queue(context)


def _open(scratch: Path, inputs: ActionInputs, forge: Forge) -> RepoContext:
    root, kubeconfig = scratch / "clone", None
    triggers.update_clone(forge, root)
    config_file = (root / inputs.config).resolve()
    try:
        if not config_file.is_relative_to(root) or not config_file.is_file():
            fix = "Run `evenkeel init`, and push the result."
            raise BadInput(f"{inputs.config}: is not a file on the default branch. {fix}")
        config = parse_config(read_text(config_file, MAX_BYTES), inputs.config)
    except BadInput:
        if not inputs.dry_run:
            pass_without_config(forge)
        raise
    forge.auto_merge = config.forge.auto_merge
    if inputs.kubeconfig:
        kubeconfig = str(scratch / "kubeconfig")
        Path(kubeconfig).write_bytes(inputs.kubeconfig.encode())
    ws = Workspace(root, config, kubeconfig=kubeconfig)
    return lifecycle.open_repo(ws, forge=forge, config_file=config_file)


def _act(
    context: RepoContext, forge: Forge, event: WorkflowEvent, inputs: ActionInputs, workspace: Path | None
) -> Decision:
    dry_run, reports = inputs.dry_run, partial(find_reports, inputs.reports, context.ws.root, workspace)

    def submit(asked: MoveInputs, found: list[Report], *, needs_report: bool = True) -> Decision:
        options: dict[str, Any] = {"accepted": asked.accept, "requester": event.sender, "dry_run": dry_run}
        options["answered_by"] = event.sender if event.name.endswith("_dispatch") else None
        if asked.move:
            return lifecycle.submit(context, asked.move, **options)
        return triggers.propose(context, found, needs_report=needs_report, **options)

    match event.name:
        case "pull_request" | "pull_request_target":
            return lifecycle.check_pull_request(context, event.number, dry_run=dry_run)
        case "merge_group":
            return lifecycle.check_merge_queue(context, dry_run=dry_run)
        case "issue_comment" | "pull_request_review":
            if dry_run:
                return Decision(rationale="A dry run answers no comment.")
            # This run may have taken the place of others in the concurrency group.
            answered = triggers.answer_commands(context, forge).get(event.comment_id)
            return answered or lifecycle.handle_comment(context, event.number, event.comment_id)
        case "push" if event.ref != HEADS + forge.repository().default_branch:
            return Decision(rationale="Only a report on the default branch is acted on.")
        case "push":
            if not (found := reports()) and not inputs.move:
                return Decision(rationale="No file matches `reports`.")
            return submit(inputs, found)
        case "schedule":
            if not dry_run:
                triggers.answer_commands(context, forge)
            advanced = lifecycle.reconcile(context, accepted=inputs.accept, dry_run=dry_run)
            return _combined(submit(inputs, reports(), needs_report=False), advanced)
    sent = validate(Dispatch, event.client_payload, "client_payload")
    if sent.move and sent.report is not None:
        raise BadInput("client_payload: give `report` or `workloads`, not both.")
    asked = sent if sent.model_fields_set else inputs
    return submit(asked, [] if asked.move else sent.reports() or reports())


def _combined(planned: Decision, advanced: Decision) -> Decision:
    newer = {status.branch for status in planned.proposals}
    both = planned.listing(*(status for status in advanced.proposals if status.branch not in newer))
    both = both.noting(advanced.rationale, *advanced.notes)
    return both.amended(decision=advanced.decision) if planned.decision == "nothing_to_do" else both
