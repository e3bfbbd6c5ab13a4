"""`doctor`: tests everything that a proposal needs, and says how to fix what fails. It writes nothing."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from evenkeel import delivery
from evenkeel.delivery.management import management_objects, require_management
from evenkeel.fleet.kinds import kinds_by_purpose
from evenkeel.fleet.workspace import Workspace, open_workspace
from evenkeel.forge.interface import ACTIONS_BOT, STATUS_CONTEXT, BranchRules, Forge
from evenkeel.git.repository import Git
from evenkeel.git.tree import Tree
from evenkeel.model.base import Frozen, show_duration
from evenkeel.model.cache import grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import FILE_NAME
from evenkeel.model.config.clusters import StateSource
from evenkeel.model.documents import decode, parse_yaml
from evenkeel.model.errors import BadInput, EvenkeelError
from evenkeel.model.objects import dig, is_workload
from evenkeel.model.wording import counted, listed
from evenkeel.onboarding.init import PLACEHOLDER, WORKFLOW
from evenkeel.onboarding.inventory import InventoryWorkload, summary, take_inventory
from evenkeel.proposals import lifecycle
from evenkeel.proposals.context import RepoView, read_view
from evenkeel.proposals.drafting.requests import base_tree
from evenkeel.proposals.record import BRANCH_PREFIX
from evenkeel.render import kustomize

_MOST_UNSEEN = 0.2
_PROVIDERS = re.compile(r"(kube|gke|gmp|openshift|calico|tigera|amazon)-")
_RENDER_FIXES = {
    "is not in or below": "Add `--load-restrictor=LoadRestrictionsNone` to `kustomize.flags`.",
    "--enable-helm": "Add `--enable-helm` to `kustomize.flags`, and install helm.",
    "no committed folder": "Commit the folder, or correct `overlay`.",
    "no folder in the repo": "Commit the folder, or correct `management`.",
}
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


class Check(Frozen):
    subject: str
    result: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class Diagnosis(Frozen):
    format: Literal["evenkeel.doctor/v1"] = Field("evenkeel.doctor/v1", alias="schema")
    checks: tuple[Check, ...]

    @property
    def exit_code(self) -> int:
        failed = {check.subject.partition(" ")[0] for check in self.checks if check.result == "failed"}
        return 2 if failed & {"config", "git", "render"} else 1 if failed else 0

    def lines(self) -> Iterator[str]:
        for check in self.checks:
            first, *more = check.detail.splitlines()
            yield f"{check.result:8}{check.subject}: {first}"
            yield from (f"{'':8}{line}" for line in (*more, *([f"Fix: {check.fix}"] if check.fix else [])))


def diagnose(repo: Path, config: Path | None = None, *, local: bool = False) -> Diagnosis:
    try:
        ws = open_workspace(repo, config)
    except BadInput as error:
        return Diagnosis(checks=(_failed("config", error, "Correct it, and run `evenkeel doctor` again."),))
    fleet = f"{counted(len(ws.config.clusters), 'cluster')}, {counted(len(ws.config.hubs), 'hub')}."
    checks = [_ok("config", fleet), _git(ws), *_renders(ws), *_states(ws), *_coverage(ws), *_access()]
    if not local:
        checks += [*_forge(ws, config), *_workflow(ws)]
    return Diagnosis(checks=tuple(checks))


def _ok(subject: str, detail: str) -> Check:
    return Check(subject=subject, result="ok", detail=detail)


def _warning(subject: str, detail: str, fix: str) -> Check:
    return Check(subject=subject, result="warning", detail=detail, fix=fix)


def _failed(subject: str, cause: object, fix: str) -> Check:
    return Check(subject=subject, result="failed", detail=str(cause), fix=fix)


def _problem(stops: bool, detail: str, fix: str) -> Check:
    """`stops`: whether the rule stops proposals for certain."""
    return (_failed if stops else _warning)("forge", detail, fix)


def _git(ws: Workspace) -> Check:
    try:
        Tree.at(ws.root)
        changed = Git(ws.root).run("--no-optional-locks", "status", "--porcelain", "--", ".")
    except EvenkeelError as error:
        return _failed("git", error, "Run `git init` if need be, and commit the files.")
    if changed:
        return _warning("git", "There are uncommitted changes.", "Commit them: manifests are read from HEAD.")
    return _ok("git", "Everything is committed.")


def _renders(ws: Workspace) -> Iterator[Check]:
    try:
        yield _ok("kustomize", " ".join(kustomize.command()))
    except EvenkeelError as error:
        yield _failed("kustomize", error, "Put kustomize on PATH.")
        return
    try:
        tree = base_tree(ws)
    except BadInput:
        return  # The check of git has named the cause.
    if ws.config.management:
        try:
            require_management(tree, ws.config)
            yield _ok("render management", f"{counted(len(management_objects(tree, ws.config)), 'object')}.")
        except EvenkeelError as error:
            yield _render_failure("render management", error)
    for name in ws.config.clusters:
        try:
            objects = delivery.declared(tree, ws.config, name)
        except EvenkeelError as error:
            yield _render_failure(f"render {name}", error)
            continue
        workloads = counted(sum(map(is_workload, objects)), "workload")
        if objects:
            yield _ok(f"render {name}", f"{counted(len(objects), 'object')}, {workloads}.")
        else:
            fix = "Unless it is meant to be empty, correct its `overlay` or `aliases`, or `management`."
            yield _warning(f"render {name}", "The repo puts nothing on it.", fix)


def _render_failure(subject: str, error: Exception) -> Check:
    fixes = (fix for sign, fix in _RENDER_FIXES.items() if sign in str(error))
    return _failed(subject, error, next(fixes, "Make `kustomize build` pass there, or narrow the folders."))


def _states(ws: Workspace) -> Iterator[Check]:
    sources: dict[str, StateSource] = {
        **{f"cluster {name}": own for name, own in ws.config.clusters.items()},
        **{f"hub {name}": own for name, own in ws.config.hubs.items()},
    }
    if ws.config.management_cluster:
        sources["cluster management"] = ws.config.management_cluster
    # Live ones are read side by side, and remembered. A bad snapshot raises, so each is read alone.
    ws.clusters(name for name, own in ws.config.clusters.items() if not own.snapshot)
    ws.hubs(name for name, own in ws.config.hubs.items() if not own.snapshot)
    for subject, own in sources.items():
        role, _, name = subject.partition(" ")
        read = ws.hubs if role == "hub" else ws.clusters
        try:
            fleet = ws.read({name: own}) if own is ws.config.management_cluster else read([name])
        except BadInput as error:
            yield _failed(subject, error, f"Save it again with `evenkeel snapshot {name}`.")
            continue
        if name in fleet.states:
            yield _state(ws, subject, fleet.states[name])
        else:
            fix = (
                f"Log in, so that `kubectl --context {own.context} get nodes` works, or correct `context`."
                if own.context
                else f"Add one in {FILE_NAME}. `kubectl config get-contexts` lists the contexts."
            )
            yield _failed(subject, f"It cannot be read: {fleet.unscanned[name]}", fix)


def _state(ws: Workspace, subject: str, state: ClusterState) -> Check:
    limit = ws.config.policy.max_state_age
    # Only generators that ask a forge or a plugin need Applications, and they say so themselves.
    if hidden := {kind: why for kind, why in state.unreadable.items() if kind != "Application.argoproj.io"}:
        by_reason = grouped(sorted(hidden), hidden.__getitem__)
        refusals = " ".join(f"Cannot list {', '.join(kinds)}: {why}." for why, kinds in by_reason.items())
        purposes = kinds_by_purpose().items()
        affected = [check for check, kinds in purposes if any(kind.key in hidden for kind in kinds)]
        fix = "Bind the reader to the ClusterRole in deploy/reader, which allows only `list`."
        return _failed(subject, f"{refusals} That leaves questions about: {'; '.join(affected)}.", fix)
    if state.taken_at and ws.clock() - state.taken_at > limit:
        detail = f"Its snapshot is older than `policy.max_state_age`, {show_duration(limit)}."
        return _failed(subject, detail, "Take a new one, or give it a `context`.")
    if not state.has_digests:
        detail = "Its snapshot is from an earlier release, and lacks what shows drift and live neighbours."
        return _warning(subject, detail, "Take a new one.")
    nodes, pods = counted(len(state.of("Node")), "node"), counted(len(state.of("Pod")), "pod")
    return _ok(subject, f"{nodes}, {pods}, {'read live' if state.origin == 'live' else 'from a file'}.")


def _is_incidental(workload: InventoryWorkload) -> bool:
    """No repo declares one-off pods, or what the cluster's provider installs."""
    return workload.kind == "Pod" or bool(_PROVIDERS.match(workload.namespace))


def _access() -> Iterator[Check]:
    for check, kinds in kinds_by_purpose().items():
        yield _ok("access", f"For {check}: `list` on {', '.join(sorted({kind.plural for kind in kinds}))}.")
    yield _ok("access", "For other neighbours, optionally: `list` on any other custom resource.")


def _coverage(ws: Workspace) -> Iterator[Check]:
    try:
        inventory = take_inventory(ws)
    except EvenkeelError:
        return  # An earlier check has named the cause.
    for cluster in inventory.clusters:
        subject, detail = f"coverage {cluster.name}", summary(cluster)
        detail = detail[0].upper() + detail[1:]
        fix = f"`evenkeel inventory --cluster {cluster.name}` shows the rest."
        ours = [each for each in cluster.counted_once if each.declared_in or not _is_incidental(each)]
        unseen = sum(each.pods or 0 for each in ours if not each.declared_in)
        if unseen > _MOST_UNSEEN * sum(each.pods or 0 for each in ours) or cluster.unread:
            yield _warning(subject, detail, f"What is not seen cannot be checked. {fix}")
        elif cluster.coverage is not None:
            if len(ours) < len(cluster.counted_once):
                detail += " Bare pods and the provider's are not expected there."
            yield _ok(subject, detail)
    if inventory.unassigned:
        detail = f"No cluster of the config gets {listed(inventory.unassigned, 3)}."
        yield _warning("coverage", detail, "Add their clusters, or give a cluster its `server` or `aliases`.")


def _forge(ws: Workspace, config: Path | None) -> Iterator[Check]:
    context = lifecycle.open_repo(ws, config_file=config)
    try:
        assert context.forge is not None
        repository = context.forge.repository()
        yield _ok("forge", f"{repository.name}, as {context.forge.me().login}.")
        for right in context.forge.rights():
            if right.granted is None:
                yield _warning("token", f"Only a write would show whether it may {right.name}.", right.fix)
            elif right.granted:
                yield _ok("token", f"It may {right.name}.")
            else:
                yield _failed("token", f"It may not {right.name}.", right.fix)
        view = read_view(context)
        problems = list(rule_problems(view, context.forge, ws.config.review.merge_method))
    except EvenkeelError as error:
        fix = "Check the remote `origin`, and the token in GITHUB_TOKEN or GITEA_TOKEN. Or use --local."
        yield _failed("forge", error, fix)
        return
    yield from problems
    if not config and not view.tree.is_file(FILE_NAME):
        detail = f"{FILE_NAME} is not on {repository.default_branch}."
        yield _warning("forge", detail, "Push it: the Action and the App read it from there.")


def _workflow(ws: Workspace) -> Iterator[Check]:
    path = ws.root / WORKFLOW
    if path.is_file() and PLACEHOLDER.encode() in path.read_bytes():
        fix = "Replace it with your copy of evenkeel and its commit."
        yield _failed("workflow", f"{WORKFLOW} still says {PLACEHOLDER}.", fix)


def rule_problems(view: RepoView, forge: Forge, method: str | None) -> Iterator[Check]:
    """Which of the repo's rules will stop a proposal, and what to change."""
    rules, base = forge.branch_rules(view.base.branch), view.base.branch
    yield from _of_merging(view, forge, rules, method)
    yield from _of_checks(view.tree, forge, rules, base)
    for name in sorted(rules.names - _HARMLESS - _UNDERSTOOD_ON_THE_BASE):
        fix = "Make sure that evenkeel's commits meet it, or that it does not apply to evenkeel."
        yield _problem(name == "update", f"{base} has the rule `{name}`, which may stop a merge.", fix)
    for name in sorted(forge.branch_rules(f"{BRANCH_PREFIX}example").names - _HARMLESS - {"merge_allowlist"}):
        effect = f"cannot {_ON_OUR_BRANCHES[name]}" if name in _ON_OUR_BRANCHES else "may be refused"
        fix = f"Exclude `{BRANCH_PREFIX}**` from the rule, or let evenkeel bypass it."
        yield _problem(name in _ON_OUR_BRANCHES, f"By the rule `{name}`, our branches {effect}.", fix)


def _of_merging(view: RepoView, forge: Forge, rules: BranchRules, method: str | None) -> Iterator[Check]:
    base, repo = view.base.branch, forge.repository()
    allowed = [each for each in repo.merge_methods if each in rules.merge_methods]
    if not allowed:
        fix = f"Allow one of these in the repo's settings: {', '.join(sorted(rules.merge_methods))}."
        yield _failed("forge", f"The rules of {base} forbid every merge method that the repo allows.", fix)
    elif method and method not in allowed:
        fix = f"Set `review.merge_method` to one of: {', '.join(allowed)}."
        yield _failed("forge", f"The repo does not allow {method} merges.", fix)
    if rules.signed_commits and not (forge.can_sign() or view.git.signs_commits()):
        detail = f"{base} requires signed commits, and those made here with this token are not signed."
        stops = not forge.MAY_SIGN_SQUASHES
        other = "Or use an App's token." if stops else "Or let the forge sign squash merges."
        yield _problem(stops, detail, f"Set git's `commit.gpgSign`. {other}")
    if "merge_allowlist" in rules.names:
        detail = f"Only listed accounts may merge into {base}."
        yield _failed("forge", detail, f"Add {forge.me().login} to the list.")
    if rules.approvals and not (repo.auto_merge or "merge_queue" in rules.names):
        detail = f"{base} requires {counted(rules.approvals, 'review')}, and `approve` is refused without."
        yield _warning("forge", detail, "Review first, or allow auto-merge so that an approval can wait.")


def _of_checks(tree: Tree, forge: Forge, rules: BranchRules, base: str) -> Iterator[Check]:
    others = sorted(each for each in rules.required_checks if not fnmatchcase(STATUS_CONTEXT, each))
    is_required, has_queue = len(others) < len(rules.required_checks), "merge_queue" in rules.names
    workflow = _read_workflow(tree, WORKFLOW)
    if not is_required and rules.names:
        detail = f"{base} does not require the status `{STATUS_CONTEXT}`, so a held proposal can be merged."
        yield _warning("forge", detail, "Add it to the required checks.")
    # YAML 1.1 reads the key `on` as true.
    triggers = workflow.get("true") or workflow.get("on")
    events = {triggers} if isinstance(triggers, str) else set(map(str, triggers or ()))
    if workflow and is_required:
        for event in ("pull_request_target", *["merge_group"] * has_queue):
            if event not in events:
                whose = "merge groups" if event == "merge_group" else "pull requests from forks"
                detail = f"{WORKFLOW} does not run on `{event}`, so {whose} wait for the status."
                yield _problem(event == "merge_group", detail, f"Add `{event}` under `on`.")
    if "pull_request_target" in events and forge.blocks_pull_request_target():
        detail = (
            "In a public repo, github.com starts no workflow on `pull_request_target` unless a policy allows "
            "it, and this token sees none. Until then, pull requests get their status from the schedule."
        )
        fix = f"Under Settings, Actions, Policies, allow every event that {WORKFLOW} runs on."
        yield _warning("forge", detail, fix)
    for path in _workflows_with_our_name(tree):
        detail = (
            f"{path} has a job named `{STATUS_CONTEXT}`. GitHub requires it along with the status of that "
            "name, so a failed run blocks even the pull request that mends its cause."
        )
        yield _warning("forge", detail, "Rename the job, to `bot` for example.")
    has_own_token = bool(workflow and re.search(rb"(?m)^ +token:", tree.read(WORKFLOW)))
    if (workflow and not has_own_token) or forge.me().login == ACTIONS_BOT:
        if others:
            detail = f"What the workflow's own token pushes starts no workflow, and {base} requires"
            yield _warning("forge", f"{detail} {', '.join(others)}.", _APP_TOKEN)
        if has_queue:
            detail = "What the workflow's own token puts in the merge queue starts no `merge_group` run."
            yield _warning("forge", detail, _APP_TOKEN)


def _workflows_with_our_name(tree: Tree) -> Iterator[str]:
    for path in tree.files_under(posixpath.dirname(WORKFLOW)):
        jobs = _read_workflow(tree, path).get("jobs") if path.endswith((".yml", ".yaml")) else None
        if isinstance(jobs, dict) and any((dig(jobs[key], "name") or key) == STATUS_CONTEXT for key in jobs):
            yield path


def _read_workflow(tree: Tree, path: str) -> dict[Any, Any]:
    """Empty where there is none that the forge could run."""
    with suppress(BadInput):
        documents = parse_yaml(decode(tree.read(path), path), path)
        return next((each for each in documents if isinstance(each, dict)), {})
    return {}
