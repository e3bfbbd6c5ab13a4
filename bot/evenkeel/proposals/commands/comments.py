"""Acts on a comment or a review, and answers it once. It is read from the forge, never from an event.

Each reply ends with a hidden marker, so that a repeated run does not post it again.
"""

from datetime import UTC, datetime, timedelta

from evenkeel.forge.interface import Comment, Forge, ForgeError
from evenkeel.git.locks import remote_lock
from evenkeel.git.repository import Git
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput, Refusal, nearest
from evenkeel.proposals import permission, text
from evenkeel.proposals.commands.dispatch import dispatch
from evenkeel.proposals.commands.pull_requests import check_pull_request
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.commands.submit import submit
from evenkeel.proposals.commands.syntax import Command, parse
from evenkeel.proposals.context import RepoContext, RepoView, read_view, restarting
from evenkeel.proposals.dashboard import REQUEST_HELP, DashboardIssue, asking, id_of
from evenkeel.proposals.intents import Answers, Invocation, Submission
from evenkeel.proposals.permission import writes_records
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.record import Intent, Waiting
from evenkeel.proposals.store.hosted import remote_of
from evenkeel.proposals.text import markdown
from evenkeel.proposals.text.escape import inline
from evenkeel.proposals.text.view import view_of

MAX_COMMAND_AGE = timedelta(days=1)
"""An older command that has no answer is ignored, as it may no longer be wanted."""
HELP = f"""\
{REQUEST_HELP}
| `/evenkeel approve [COMMIT]` | On a proposal: checks again, and merges the commit that you reviewed. |
| `/evenkeel abort` | Closes the proposal. After the merge, cancels what remains. |
| `/evenkeel recheck` | Refreshes the evidence and rebuilds the branch. |
| `/evenkeel rollback [MOVE…]` | After the merge, opens a pull request with the way back. |
| `/evenkeel help` | Shows this. |"""
_MARK = "<!-- evenkeel:reply "


def handle_comment(context: RepoContext, number: int, comment_id: int) -> Decision:
    """Without a `comment_id`, answers the pull request's reviews: Gitea's event does not say which is new."""
    forge = context.forge
    if forge is None:
        raise BadInput("Comments need a forge. Leave out --local.")
    if comment_id:
        found = [each for each in [forge.comment(comment_id)] if each and each.number == number]
    else:
        oldest = datetime.now(UTC) - MAX_COMMAND_AGE
        found = [each for each in forge.reviews(number) if each.created_at >= oldest]
    decisions = [answer(context, forge, each) for each in found]
    return decisions[-1] if decisions else Decision(rationale="The comment is gone.")


def answer(context: RepoContext, forge: Forge, comment: Comment) -> Decision:
    """A passing failure is raised with the comment unanswered, so that a retry acts on it."""
    # Those who may write can edit other people's comments.
    if comment.author.bot or comment.edited or is_reply(comment.body):
        return Decision(rationale="A bot's comment, or an edited one, gives no command.")
    if (command := parse(comment.body)) is None:
        return Decision(rationale="The comment gives no command.")
    topic = comment.id if comment.commit is None else f"review-{comment.id}"
    if _is_posted(forge, comment.number, topic):
        return Decision(rationale="The comment has its answer already.")
    if comment.commit is None:
        forge.react(comment.id, "confused" if command.problem else "eyes")
    if command.verb == "help":
        decision = Decision(rationale=command.problem or "Answered with help.")
        reply = f"{inline(command.problem)}\n\n{HELP}".strip()
    else:
        try:
            decision = _run_command(context, forge, comment, command)
        except BadInput as error:
            decision = Decision().blocked("bad-input", str(error).replace(f"{context.ws.root}/", ""))
        except (Refusal, ForgeError) as error:
            if isinstance(error, ForgeError) and not error.lasting:
                raise
            decision = Decision().blocked("refused", str(error))
        is_plain = command.verb == "withdraw" and not decision.blockers
        reply = inline(decision.rationale) if is_plain else _reply_to(comment.number, decision)
    post_once(forge, context.git, comment.number, topic, reply)
    return decision


@restarting
def _run_command(context: RepoContext, forge: Forge, comment: Comment, command: Command) -> Decision:
    view, number, verb = read_view(context, dry_run=command.dry_run), comment.number, command.verb
    actor, given, own = comment.author.login, command.arguments, view.numbered(number)
    is_a_persons = verb == "recheck" and not own and forge.pull_request(number)
    if is_a_persons and not view.store.find(view.base, str(number)):
        if objections := permission.objections(forge, view.ws.config.review, actor, "steer"):
            return Decision().blocked("permission", *objections)
        return check_pull_request(view, forge, number)
    if command.request or verb == "withdraw" or (verb == "accept" and not (own and own.is_open)):
        if objections := permission.objections(forge, view.ws.config.review, actor, "answer"):
            return Decision().blocked("permission", *objections)
        decision = _about_requests(view, command, actor)
    elif view.dashboard.issue and view.dashboard.issue.number == number:
        raise BadInput(f"Comment `{verb}` on the pull request that it is meant for.")
    else:
        # A review says which commit it is about. For a comment, its place among the comments does.
        reviewed = None if comment.commit is None else comment.commit or "unknown"
        invocation = Invocation(
            verb,
            actor,
            accepted=given if verb == "accept" else (),
            moves=given if verb == "rollback" else (),
            commit=given[0] if verb == "approve" and given else reviewed,
            comment_id=None if reviewed else comment.id,
        )
        decision = dispatch(view, view.find(str(number)), invocation)
    view.dashboard.write()
    return decision


def _about_requests(view: RepoView, command: Command, actor: str) -> Decision:
    answers = dict.fromkeys(command.arguments, actor)
    if command.request:
        decision = submit(view, Submission(Intent(request=command.request), answers, actor))
        preface = "Dry run: nothing was written. " if view.dry_run else ""
        return decision.amended(rationale=preface + decision.rationale)
    if command.verb == "withdraw":
        return _withdraw(view.dashboard, command.arguments[0], actor)
    return _accept(view, answers)


def _accept(view: RepoView, answers: Answers) -> Decision:
    """Asks again for whatever has these questions, which opens or extends its pull request."""
    content = view.dashboard.content
    askers: list[Waiting | Proposal] = [*content.waiting, *asking(view.proposals, content)]
    known = {each for asker in askers for each in _question_ids(asker)}
    for answer in answers:
        if answer not in known:
            raise BadInput(f"No question has the id {answer!r}.{nearest(answer, known)}")
    first, *others = [
        _ask_again(view, asker, own)
        for asker in askers
        if (own := {each: who for each, who in answers.items() if each in _question_ids(asker)})
    ]
    return first.listing(*(status for result in others for status in result.proposals))


def _withdraw(dashboard: DashboardIssue, request_id: str, by: str) -> Decision:
    listed = {id_of(each): each for each in dashboard.content.waiting}
    if (waiting := listed.get(request_id)) is None:
        raise BadInput(
            f"No request on the dashboard has the id {request_id!r}.{nearest(request_id, listed)} "
            "To close a pull request, comment `/evenkeel abort` on it."
        )
    if waiting.intent.parent:
        raise BadInput("A merged pull request asks for this. Comment `/evenkeel abort` there to stop it.")
    if waiting.intent.policy:
        raise BadInput("A policy asks for this at every run. Change `planning.policies` to stop it.")
    dashboard.put(waiting.intent, None)
    return Decision(rationale=f"{by} withdrew the request: {waiting.title}.")


def _question_ids(asker: Waiting | Proposal) -> set[str]:
    questions = asker.questions if isinstance(asker, Waiting) else asker.standing.questions
    return {*asker.answers, *(each.id for each in questions)}


def _ask_again(view: RepoView, asker: Waiting | Proposal, answers: Answers) -> Decision:
    given = {**asker.answers, **answers}
    if isinstance(asker, Proposal):
        asker = view.find(asker.record.branch)
        if asker.is_open:
            return recheck(view, asker, answers, rebase=True)
        intent = asker.intent.model_copy(update={"part": ""})
        return submit(view, Submission(intent, given, asker.record.requester))
    result = submit(view, Submission(asker.intent, given, asker.requester))
    if asker.reported and result.decision == "nothing_to_do":
        # The report is not stored, so the answer waits for the next one.
        left = tuple(question for question in asker.questions if question.id not in given)
        view.dashboard.put(asker.intent, asker.model_copy(update={"answers": given, "questions": left}))
        return Decision(rationale="The answer is kept for the next report.", decision="proceed")
    return result


def is_reply(body: str) -> bool:
    return _MARK in body


def _is_posted(forge: Forge, number: int, topic: object) -> bool:
    mark = f"{_MARK}{topic} -->"
    return any(
        comment.body.rstrip().endswith(mark) and writes_records(forge, comment.author)
        for comment in forge.comments(number)
    )


def post_once(forge: Forge, git: Git, number: int, topic: object, body: str) -> None:
    # Two runs may have the same comment to answer: its event's, and one that makes up for lost events.
    with remote_lock(remote_of(forge, git)):
        if not _is_posted(forge, number, topic):
            forge.add_comment(number, f"{body.rstrip()}\n\n{_MARK}{topic} -->")


def _reply_to(number: int, decision: Decision) -> str:
    """A reply offers only the commands that work where it stands."""
    if decision.diff:
        return text.body(decision, commands=False)
    if not decision.pr_url or decision.pr_url.endswith(f"/{number}"):
        return text.reply(decision)
    brief = view_of(decision, "report", brief=True)
    return f"{markdown.draw(brief)}\nReview it, and give its commands, in {decision.pr_url}"
