"""Who may give a command. The forge is asked each time: a comment's `author_association` is no permission."""

from typing import Literal

from evenkeel.forge.interface import Account, Forge, ForgeError, Permission
from evenkeel.model.config.review import ReviewSettings

Right = Literal["steer", "answer", "approve"]
"""To steer is to abort, recheck or roll back."""


def writes_records(forge: Forge, author: Account) -> bool | None:
    """Whether a record in this author's pull request, issue or comment is worth reading.

    None where the forge will not say: Gitea tells only a repo's administrators what others may do.
    """
    try:
        return author.bot or _same(author.login, forge.me().login) or _may_write(forge, author.login)
    except ForgeError as error:
        if error.status != 403:
            raise
        return None


def objections(
    forge: Forge, settings: ReviewSettings, login: str, right: Right, requester: str | None = None
) -> list[str]:
    """Why this person lacks the right. Empty if they have it."""
    if right != "steer" and settings.approvers:
        if not _is_approver(forge, settings, login):
            return [f"{login} is not among `review.approvers`: {', '.join(settings.approvers)}."]
    elif not (_may_write(forge, login) or _is_approver(forge, settings, login)):
        return [f"{login} needs write permission on this repo."]
    if right == "approve" and not settings.self_approval and requester and _same(login, requester):
        return [f"{login} asked for this proposal, and `review.self_approval` is off. Ask another approver."]
    return []


def _may_write(forge: Forge, login: str) -> bool:
    return forge.permission(login) >= Permission.WRITE


def _is_approver(forge: Forge, settings: ReviewSettings, login: str) -> bool:
    if any(_same(login, name) for name in settings.approvers):
        return True
    return any(forge.in_team(login, team) for team in settings.approvers if "/" in team)


def _same(login: str, other: str) -> bool:
    return login.casefold() == other.casefold()
