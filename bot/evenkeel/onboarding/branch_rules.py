"""Says which of a repo's rules will stop a proposal, and what to change."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from evenkeel.forge.interface import ACTIONS_BOT, STATUS_CONTEXT, BranchRules, Forge
from evenkeel.git.tree import Tree
from evenkeel.model.documents import decode, parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import dig
from evenkeel.model.wording import counted
from evenkeel.onboarding.init import WORKFLOW
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.record import BRANCH_PREFIX

_ON_OUR_BRANCHES = {
    "creation": "be created",
    "update": "be pushed to",
    "push_allowlist": "be pushed to",
    "pull_request": "be pushed to",
    "required_status_checks": "be pushed to",
    "non_fast_forward": "be rebuilt",
    "deletion": "be deleted after an abort",
}
_HARMLESS = {"required_signatures", "required_linear_history", "copilot_code_review"}
_UNDERSTOOD_ON_THE_BASE = {"merge_queue", "merge_allowlist", *_ON_OUR_BRANCHES} - {"update"}
_APP_TOKEN = "Pass an App's token as the Action's `token`, or use the App."


class RuleProblem(NamedTuple):
    stops: bool
    """Whether it stops proposals for certain."""
    detail: str
    fix: str


def rule_problems(view: RepoView, forge: Forge, method: str | None) -> Iterator[RuleProblem]:
    rules, base = forge.branch_rules(view.base.branch), view.base.branch
    yield from _of_merging(view, forge, rules, method)
    yield from _of_checks(view.tree, forge, rules, base)
    for name in sorted(rules.names - _HARMLESS - _UNDERSTOOD_ON_THE_BASE):
        fix = "Make sure that evenkeel's commits meet it, or that it does not apply to evenkeel."
        yield RuleProblem(name == "update", f"{base} has the rule `{name}`, which may stop a merge.", fix)
    for name in sorted(forge.branch_rules(f"{BRANCH_PREFIX}example").names - _HARMLESS - {"merge_allowlist"}):
        effect = f"cannot {_ON_OUR_BRANCHES[name]}" if name in _ON_OUR_BRANCHES else "may be refused"
        fix = f"Exclude `{BRANCH_PREFIX}**` from the rule, or let evenkeel bypass it."
        yield RuleProblem(name in _ON_OUR_BRANCHES, f"By the rule `{name}`, our branches {effect}.", fix)


def _of_merging(
    view: RepoView, forge: Forge, rules: BranchRules, method: str | None
) -> Iterator[RuleProblem]:
    base, repo = view.base.branch, forge.repository()
    allowed = [each for each in repo.merge_methods if each in rules.merge_methods]
    if not allowed:
        fix = f"Allow one of these in the repo's settings: {', '.join(sorted(rules.merge_methods))}."
        yield RuleProblem(True, f"The rules of {base} forbid every merge method that the repo allows.", fix)
    elif method and method not in allowed:
        fix = f"Set `review.merge_method` to one of: {', '.join(allowed)}."
        yield RuleProblem(True, f"The repo does not allow {method} merges.", fix)
    if rules.signed_commits and not (forge.can_sign() or view.git.signs_commits()):
        detail = f"{base} requires signed commits, and those made here with this token are not signed."
        stops = not forge.MAY_SIGN_SQUASHES
        other = "Or use an App's token." if stops else "Or let the forge sign squash merges."
        yield RuleProblem(stops, detail, f"Set git's `commit.gpgSign`. {other}")
    if "merge_allowlist" in rules.names:
        detail = f"Only listed accounts may merge into {base}."
        yield RuleProblem(True, detail, f"Add {forge.me().login} to the list.")
    if rules.approvals and not (repo.auto_merge or "merge_queue" in rules.names):
        detail = f"{base} requires {counted(rules.approvals, 'review')}, and `approve` is refused without."
        yield RuleProblem(False, detail, "Review first, or allow auto-merge so that an approval can wait.")


def _of_checks(tree: Tree, forge: Forge, rules: BranchRules, base: str) -> Iterator[RuleProblem]:
    others = sorted(each for each in rules.required_checks if not fnmatchcase(STATUS_CONTEXT, each))
    is_required, has_queue = len(others) < len(rules.required_checks), "merge_queue" in rules.names
    workflow = _workflow(tree, WORKFLOW)
    if not is_required and rules.names:
        detail = f"{base} does not require the status `{STATUS_CONTEXT}`, so a held proposal can be merged."
        yield RuleProblem(False, detail, "Add it to the required checks.")
    # YAML 1.1 reads the key `on` as true.
    triggers = workflow.get(True) or workflow.get("on")
    events = {triggers} if isinstance(triggers, str) else set(map(str, triggers or ()))
    if workflow and is_required:
        for event in ("pull_request_target", *["merge_group"] * has_queue):
            if event not in events:
                whose = "merge groups" if event == "merge_group" else "pull requests from forks"
                detail = f"{WORKFLOW} does not run on `{event}`, so {whose} wait for the status."
                yield RuleProblem(event == "merge_group", detail, f"Add `{event}` under `on`.")
    if "pull_request_target" in events and forge.blocks_pull_request_target():
        detail = (
            "In a public repo, github.com starts no workflow on `pull_request_target` unless a policy allows "
            "it, and this token sees none. Until then, pull requests get their status from the schedule."
        )
        fix = f"Under Settings, Actions, Policies, allow every event that {WORKFLOW} runs on."
        yield RuleProblem(False, detail, fix)
    for path in _workflows_with_our_name(tree):
        detail = (
            f"{path} has a job named `{STATUS_CONTEXT}`. GitHub requires it along with the status of that "
            "name, so a failed run blocks even the pull request that mends its cause."
        )
        yield RuleProblem(False, detail, "Rename the job, to `bot` for example.")
    has_own_token = bool(workflow and re.search(rb"(?m)^ +token:", tree.read(WORKFLOW)))
    if (workflow and not has_own_token) or forge.me().login == ACTIONS_BOT:
        if others:
            detail = f"What the workflow's own token pushes starts no workflow, and {base} requires"
            yield RuleProblem(False, f"{detail} {', '.join(others)}.", _APP_TOKEN)
        if has_queue:
            detail = "What the workflow's own token puts in the merge queue starts no `merge_group` run."
            yield RuleProblem(False, detail, _APP_TOKEN)


def _workflows_with_our_name(tree: Tree) -> Iterator[str]:
    for path in tree.files_under(posixpath.dirname(WORKFLOW)):
        jobs = _workflow(tree, path).get("jobs") if path.endswith((".yml", ".yaml")) else None
        if isinstance(jobs, dict) and any((dig(jobs[key], "name") or key) == STATUS_CONTEXT for key in jobs):
            yield path


def _workflow(tree: Tree, path: str) -> dict[Any, Any]:
    """Empty where there is none that the forge could run."""
    with suppress(BadInput):
        documents = parse_yaml(decode(tree.read(path), path), path)
        return next((each for each in documents if isinstance(each, dict)), {})
    return {}
