"""Gives every pull request and merge group the status `evenkeel`, and comments where there is news.

A merge group is one pull request on top of the entries ahead of it in the queue. The clusters do not run
those yet, so each may fit alone and not together.
"""

import random
from dataclasses import replace
from datetime import timedelta

from evenkeel.forge.interface import Comment, Forge, ForgeError, MergeGroup, PullRequest, if_allowed, ignoring
from evenkeel.git.merge import three_way
from evenkeel.model.decision import EXIT_CODES, Blocker, Decision
from evenkeel.model.errors import BadInput, EvenkeelError
from evenkeel.proposals.commands.approve import approve
from evenkeel.proposals.commands.publish import reasons_of
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.context import RepoView, config_on
from evenkeel.proposals.intents import Invocation
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.record import BRANCH_PREFIX
from evenkeel.proposals.store.hosted import is_missing, post_status, remote_of
from evenkeel.proposals.store.protocol import Base
from evenkeel.proposals.text import markdown
from evenkeel.proposals.text.view import view_of
from evenkeel.proposals.untrusted import NOT_CHECKED, judge, without_powers
from evenkeel.render.disk import keeping_nothing_new, rendering_afresh

MARK = "<!-- evenkeel:reply evidence -->"
MAX_PER_RUN = 20
"""How many pull requests one `reconcile` checks. The next run takes the rest."""
MAX_REWRITES_AN_HOUR = 60
"""Every push to a busy base outdates every comment. Past this many, the rest wait."""
CLOCK_SKEW = timedelta(hours=1)
"""How far the clock of a commit's author may be ahead of the forge's."""
UNCHECKED_PREFIX = "Not checked: "
_FILES = "/files"
"""Ends the status's link where manifests are edited that no cluster gets, since a later base may use them."""
_PASSING = {"nothing_to_do": "No cluster is touched.", "proceed": "The checks pass."}


def check_pull_request(view: RepoView, forge: Forge, number: int) -> Decision:
    pull = forge.pull_request(number)
    if pull is None or pull.state != "open":
        return Decision(rationale="This is no open pull request.")
    if _is_proposal(view, pull):
        own = view.numbered(number)
        # Somebody has pushed to it, or reopened it.
        if own and (own.head != own.standing.head or own.standing != own.stored):
            return recheck(view, own, {}, rebase=False)
        return Decision(rationale="This is evenkeel's own proposal, and its body holds the evidence.")
    if reason := _why_unchecked(view, pull):
        if not view.dry_run:
            _pass_unchecked(forge, pull.head_sha, reason)
        return Decision(rationale=UNCHECKED_PREFIX + reason)
    with keeping_nothing_new():
        decision = _judge_as_merged(view, forge, pull)
    if not view.dry_run:
        comment, body = None, _comment_body(view, pull, decision)
        try:
            comment = _comment(view, forge, pull, decision, body)
        except ForgeError as error:
            if error.status != 403:
                raise
            decision = decision.noting("The token may not comment here, as is usual for a fork.")
        link = comment.url if comment else pull.url + _FILES * _edits_manifests(view, pull)
        _post_verdict(forge, pull.head_sha, decision, fails=_fails(view, decision), url=link)
        # This comes last, as `reconcile` takes a current comment to mean a current status.
        if comment and comment.body != body:
            with ignoring(403):
                forge.edit_comment(comment.id, body)
    return decision.amended(pr_url=pull.url)


def pass_without_config(forge: Forge) -> None:
    """While the default branch's config is unusable, the pull request that mends it must be able to merge."""
    pulls = [pull for pull in forge.pull_requests("open") if not pull.head.startswith(BRANCH_PREFIX)]
    if (found := if_allowed(lambda: forge.head_statuses(pulls))) is None:
        return
    numbers = {pull.number for pull in pulls}
    groups = forge.merge_groups(forge.repository().default_branch)
    for commit in (
        *(pull.head_sha for pull in pulls if pull.head_sha not in found),
        *(group.head for group in groups if group.number in numbers),
    ):
        _pass_unchecked(forge, commit, "the config on the default branch cannot be used.")


def _fails(view: RepoView, decision: Decision) -> bool:
    return decision.decision == "blocked" and view.ws.config.review.pull_requests == "fail"


def _is_fork(forge: Forge, pull: PullRequest) -> bool:
    return (pull.head_repo or "").casefold() != forge.name.casefold()


def _edits_manifests(view: RepoView, pull: PullRequest) -> bool:
    start = view.git.merge_base(view.base.commit, pull.head_sha) or view.base.commit
    paths = view.git.changed_paths(start, pull.head_sha)
    return any(each.endswith((".yaml", ".yml")) and not each.startswith(".") for each in paths)


def check_those_due(view: RepoView, forge: Forge) -> Decision:
    """Events get lost, and a missing status blocks a merge. One pull request's fault stops no other."""
    check_merge_groups(view, forge)
    notes = []
    for pull in _due(view, forge):
        try:
            check_pull_request(view, forge, pull.number)
        except EvenkeelError as error:
            notes.append(f"It could not be checked, for now: {pull.url}: {error}")
    return Decision().with_reds(Blocker("not-checked", note) for note in notes)


def _due(view: RepoView, forge: Forge) -> list[PullRequest]:
    """Those whose event was lost, whose comment is about an earlier base, or whose manifests were unused.

    Finding them takes no request for each pull request, which would use up a busy repo's rate limit.
    """
    pulls = [pull for pull in forge.pull_requests("open") if not _is_proposal(view, pull)]
    if (statuses := if_allowed(lambda: forge.head_statuses(pulls))) is None:
        return []
    missing, commented, unused = [], [], []
    for pull in pulls:
        found, is_judged = statuses.get(pull.head_sha), not _why_unchecked(view, pull)
        if found is None or (is_judged and found.description.startswith(UNCHECKED_PREFIX)):
            missing.append(pull)
        # The status links to the comment, where there is one.
        elif is_judged and "#" in (found.url or ""):
            commented.append((pull, found.url))
        elif is_judged and (found.url or "").endswith(_FILES):
            unused.append(pull)
    base = view.git.commit_at(view.base.commit)
    recent = forge.recent_comments(base.committed - CLOCK_SKEW) if base and commented else []
    bodies: dict[str | None, str] = {each.url: each.body for each in recent}
    stale = [pull for pull, link in commented if _footer(view, pull) not in bodies.get(link, "")]
    # In a fixed order, a base that moves before every run would keep the last ones waiting for ever.
    for some in (stale, unused):
        random.Random(view.base.commit).shuffle(some)
    hour_ago = view.ws.clock() - timedelta(hours=1)
    rewritten = sum(each.updated_at > hour_ago and _is_evidence(forge, each) for each in recent)
    return [*missing, *stale[: max(0, MAX_REWRITES_AN_HOUR - rewritten)], *unused][:MAX_PER_RUN]


def _is_proposal(view: RepoView, pull: PullRequest) -> bool:
    """Another pull request of a proposal's commit must not overwrite its status either."""
    still_open = (each for each in view.proposals if each.is_open)
    if any(each.number == pull.number or each.head == pull.head_sha for each in still_open):
        return True
    return pull.head.startswith(BRANCH_PREFIX) and view.store.find(view.base, str(pull.number)) is not None


def _why_unchecked(view: RepoView, pull: PullRequest) -> str:
    if view.ws.config.review.pull_requests == "ignore":
        return "`review.pull_requests` is `ignore`."
    return f"only pull requests into {view.base.branch} are." if pull.base != view.base.branch else ""


def _judge_as_merged(view: RepoView, forge: Forge, pull: PullRequest) -> Decision:
    remote, from_fork = remote_of(forge, view.git), _is_fork(forge, pull)
    remote.fetch_history(view.base.commit)
    remote.fetch([pull.head_sha])
    head, start = view.tree_at(pull.head_sha), view.git.merge_base(view.base.commit, pull.head_sha)
    if start:
        is_current = start == view.base.commit
        if merged := head if is_current else three_way(view.git, view.tree_at(start), view.tree, head):
            try:
                config_on(view.context, pull.head, merged)
            except BadInput as error:
                # Once it is merged, every pull request would pass unchecked.
                return Decision(rationale=NOT_CHECKED).blocked("not-checked", str(error))
            return judge(view, merged, is_fork=from_fork)
        alone = judge(replace(view, tree=view.tree_at(start)), head, is_fork=from_fork)
        if alone.decision == "nothing_to_do":
            return alone
    reason = f"The result of its merge cannot be worked out. Merge {view.base.branch} into it."
    return Decision(rationale=NOT_CHECKED).blocked("not-checked", reason)


def _comment_body(view: RepoView, pull: PullRequest, decision: Decision) -> str:
    shown = replace(view_of(decision, "report"), next_step=_effect_on_status(view, decision))
    again = "Comment `/evenkeel recheck` to check it again."
    return f"{markdown.draw(shown)}\n{_footer(view, pull)} {again}\n\n{MARK}"


def _comment(
    view: RepoView, forge: Forge, pull: PullRequest, decision: Decision, body: str
) -> Comment | None:
    """The comment that exists, or a new one. That needs a change, a risk, a question or a red."""
    earlier = _own_comment(forge, pull)
    if earlier is None and (EXIT_CODES[decision.decision] or decision.changes or decision.risks):
        with view.store.locked():
            earlier = _own_comment(forge, pull) or forge.add_comment(pull.number, body)
    return earlier


def _effect_on_status(view: RepoView, decision: Decision) -> str:
    if _fails(view, decision):
        return "The status `evenkeel` fails until this is mended."
    if decision.decision == "blocked":
        return "The status `evenkeel` still passes, because `review.pull_requests` is `warn` and not `fail`."
    if decision.decision == "needs_input":
        return "The status `evenkeel` passes with a warning. Merge only if the answer is yes."
    return ""


def _footer(view: RepoView, pull: PullRequest) -> str:
    return f"Checked at {pull.head_sha[:12]}, merged into {view.base.commit[:12]}."


def _own_comment(forge: Forge, pull: PullRequest) -> Comment | None:
    return next((each for each in forge.comments(pull.number) if _is_evidence(forge, each)), None)


def _is_evidence(forge: Forge, comment: Comment) -> bool:
    is_ours = comment.author.login.casefold() == forge.me().login.casefold()
    return is_ours and comment.body.rstrip().endswith(MARK)


def _post_verdict(
    forge: Forge, commit: str, decision: Decision, *, fails: bool, url: str | None = None
) -> None:
    reason = reasons_of(decision) or decision.rationale
    description = reason if fails else _PASSING.get(decision.decision, f"Warning: {reason}")
    post_status(forge, commit, "failure" if fails else "success", description, url)


def _pass_unchecked(forge: Forge, commit: str, reason: str) -> None:
    """A status belongs to a commit, so one that another pull request has earned it stays."""
    if is_missing(forge, commit):
        post_status(forge, commit, "success", UNCHECKED_PREFIX + reason)


def check_merge_groups(view: RepoView, forge: Forge) -> Decision:
    """Checks those that have no status. Gives the decision on the last of them."""
    decision, has_fork = Decision(rationale="No merge group waits for a status."), False
    for group in forge.merge_groups(view.base.branch):
        pull = forge.pull_request(group.number)
        # A group holds the edits ahead of it too, and so is trusted no more than they are.
        has_fork = has_fork or pull is None or _is_fork(forge, pull)
        proposal = view.numbered(group.number)
        if not is_missing(forge, group.head):
            continue
        if proposal is None and view.ws.config.review.pull_requests == "ignore":
            if not view.dry_run:
                _pass_unchecked(forge, group.head, "`review.pull_requests` is `ignore`.")
            continue
        remote_of(forge, view.git).fetch([group.base, group.head])
        with rendering_afresh():
            fresh = replace(view, tree=view.fresh_tree(view.base.commit))
            decision = _check_group(fresh, group, proposal, has_fork)
        is_failed = decision.decision != "proceed" if proposal else _fails(view, decision)
        if not view.dry_run:
            _post_verdict(forge, group.head, decision, fails=is_failed)
    return decision


def _check_group(view: RepoView, group: MergeGroup, proposal: Proposal | None, has_fork: bool) -> Decision:
    ahead = replace(view, base=Base(view.base.branch, group.base), tree=view.tree_at(group.base))
    if has_fork:
        ahead.ws = replace(view.ws, config=without_powers(view.ws.config, is_fork=True))
    if proposal is None:
        decision = judge(ahead, view.tree_at(group.head), is_fork=has_fork)
    else:
        decision = approve(replace(ahead, dry_run=True), proposal, Invocation("approve")).amended(diff="")
    if decision.decision in ("proceed", "needs_input") and ahead.tree.changes_since(view.tree):
        return _with_those_ahead(view, group, has_fork) or decision
    return decision


def _with_those_ahead(view: RepoView, group: MergeGroup, has_fork: bool) -> Decision | None:
    """The reds that all the edits together have, and that neither those ahead nor this one have alone."""
    alone = replace(view, proposals=[])
    together = judge(alone, view.tree_at(group.head), is_fork=has_fork)
    if together.decision != "blocked":
        return None
    before = judge(alone, view.tree_at(group.base), is_fork=has_fork)
    own = judge(replace(alone, tree=view.tree_at(group.base)), view.tree_at(group.head), is_fork=has_fork)
    known = {*before.blockers, *own.blockers}
    new = [
        replace(each, text=f"With the entries ahead of it: {each.text}")
        for each in together.reds
        if each.text not in known
    ]
    # A verdict that is kept from a fork has no reasons to compare.
    is_new = new or "blocked" not in (before.decision, own.decision)
    return together.with_reds(new) if is_new else None
