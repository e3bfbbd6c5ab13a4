"""Reads the replies and webhooks of GitHub and Gitea, whose JSON is nearly the same."""

import hashlib
import hmac
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

import msgspec

from evenkeel.forge.interface import (
    Account,
    Comment,
    Issue,
    MergeMethod,
    PullRequest,
    Repository,
    Status,
    Webhook,
    WebhookKind,
)
from evenkeel.model.errors import BadInput

EVENTS = ("issue_comment", "pull_request", "pull_request_review", "push", "merge_group")
# Gitea names the event after the review's verdict.
_REVIEWS = ("pull_request_review", "pull_request_approved", "pull_request_rejected", "pull_request_comment")
_PULL_REQUEST_ACTIONS: dict[str, WebhookKind] = {
    "opened": "opened",
    "edited": "edited",
    "closed": "closed",
    **dict.fromkeys(("reopened", "synchronize", "synchronized"), "new_head"),
}
_Id = Annotated[int, msgspec.Meta(gt=0)]


def account(user: Any) -> Account:
    if not user:
        return Account("ghost")
    # Gitea's own users, such as the one for Actions, have negative ids.
    return Account(user["login"], bot=user.get("type") == "Bot" or user.get("id", 0) < 0)


def repository(data: Any, methods: Iterable[MergeMethod], auto_merge: bool) -> Repository:
    return Repository(data["full_name"], data["html_url"], data["default_branch"], (*methods,), auto_merge)


def pull_request(data: Any) -> PullRequest:
    head, merged_at = data["head"], _time(data.get("merged_at"))
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        title=data["title"],
        body=data.get("body") or "",
        author=account(data["user"]),
        state="merged" if merged_at else data["state"],
        base=data["base"]["ref"],
        # Once the branch is gone, Gitea keeps its name only as the label.
        head=head["label"] if head["ref"] == f"refs/pull/{data['number']}/head" else head["ref"],
        head_repo=head["repo"]["full_name"] if head.get("repo") else None,
        head_sha=head["sha"],
        # Before the merge, GitHub gives a trial commit here.
        merge_commit=data.get("merge_commit_sha") if merged_at else None,
        created_at=datetime.fromisoformat(data["created_at"]),
        updated_at=datetime.fromisoformat(data["updated_at"]),
        closed_at=_time(data.get("closed_at")),
        merged_at=merged_at,
        draft=bool(data.get("draft")),
    )


def comment(data: Any) -> Comment:
    created, updated = (datetime.fromisoformat(data[key]) for key in ("created_at", "updated_at"))
    return Comment(
        id=data["id"],
        number=int((data.get("issue_url") or data["pull_request_url"]).rpartition("/")[2]),
        author=account(data["user"]),
        body=data.get("body") or "",
        url=data["html_url"],
        created_at=created,
        updated_at=updated,
        edited=updated > created,
    )


def review(number: int, data: Any, author: Account, *, edited: bool) -> Comment:
    at, text, url = datetime.fromisoformat(data["submitted_at"]), data["body"] or "", data["html_url"]
    return Comment(int(data["id"]), number, author, text, url, at, at, edited, commit=data["commit_id"])


def issue(data: Any) -> Issue:
    return Issue(
        number=data["number"],
        url=data["html_url"],
        title=data["title"],
        body=data.get("body") or "",
        author=account(data["user"]),
        open=data["state"] == "open",
    )


def status(data: Any) -> Status:
    state = (data.get("state") or data["status"]).lower()
    return Status(
        context=data["context"],
        # Gitea has `warning` and `skipped` as well; neither is a pass.
        state=state if state in ("success", "pending", "failure") else "error",
        description=data.get("description") or "",
        url=data.get("target_url") or None,
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class _Repository(msgspec.Struct):
    full_name: str
    default_branch: str


class _User(msgspec.Struct):
    type: str = "User"


class _Comment(msgspec.Struct):
    id: _Id
    body: str
    user: _User | None


class _Issue(msgspec.Struct):
    number: _Id


class _Head(msgspec.Struct):
    ref: str
    label: str | None = None


class _PullRequest(_Issue):
    head: _Head


class _Review(msgspec.Struct):
    body: str | None = None
    content: str = ""
    """Gitea's name for the body."""


class _Payload(msgspec.Struct):
    repository: _Repository
    action: str = ""
    ref: str = ""
    issue: _Issue | None = None
    comment: _Comment | None = None
    pull_request: _PullRequest | None = None
    review: _Review | None = None


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode())


def read_webhook(event: str, body: bytes) -> Webhook | None:
    if event not in (*EVENTS, *_REVIEWS):
        return None
    try:
        sent = msgspec.json.decode(body, type=_Payload)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        hint = " Set the webhook's content type to JSON." if body.startswith(b"payload=") else ""
        raise BadInput(f"This is not the payload of a {event} event: {error}.{hint}") from None
    repo, comment, pull = sent.repository.full_name, sent.comment, sent.pull_request
    match event:
        case "issue_comment" if comment and sent.issue:
            is_new = sent.action == "created" and not (comment.user and comment.user.type == "Bot")
            return Webhook("comment", repo, sent.issue.number, comment.id, comment.body) if is_new else None
        case _ if event in _REVIEWS and pull and sent.review:
            text, is_new = sent.review.body or sent.review.content, sent.action in ("submitted", "reviewed")
            return Webhook("comment", repo, pull.number, text=text) if is_new else None
        case "pull_request" if pull:
            # Once the branch is gone, Gitea keeps its name only as the label.
            is_gone = pull.head.ref == f"refs/pull/{pull.number}/head"
            branch = (is_gone and pull.head.label) or pull.head.ref
            kind = _PULL_REQUEST_ACTIONS.get(sent.action)
            return Webhook(kind, repo, pull.number, branch=branch) if kind else None
        case "push" if sent.ref:
            is_default = sent.ref == f"refs/heads/{sent.repository.default_branch}"
            return Webhook("base_moved", repo) if is_default else None
        case "merge_group":
            return Webhook("merge_group", repo) if sent.action == "checks_requested" else None
    raise BadInput(f"This is not the payload of a {event} event: it does not say what the event is about.")
