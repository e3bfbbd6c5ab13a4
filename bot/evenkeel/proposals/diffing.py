"""The verdict on an edit that no step made: a branch, the working tree, or a person's pull request."""

import os
import posixpath
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

from evenkeel.delivery import declared_on_each
from evenkeel.delivery.sync_edits import beyond_renders
from evenkeel.delivery.syncs.unread import broken_in_both
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.listing import LINK
from evenkeel.git.merge import three_way
from evenkeel.git.repository import HEADS, Git
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence, Question
from evenkeel.model.documents import decode, parse_yaml, read_bytes
from evenkeel.model.errors import BadInput, Refusal, nearest
from evenkeel.model.verdict import stable_id
from evenkeel.model.wording import counted, listed, said_once, sorted_list
from evenkeel.proof.prove import compare, without_newly_unread
from evenkeel.proposals.drafting.bad_manifests import naming_bad_manifests
from evenkeel.render.manifests import MANIFEST_ENDINGS, RenderError
from evenkeel.steps.draft import Draft
from evenkeel.steps.revert import draft_found

NO_CLUSTER = "This changes nothing on any cluster."
_UNSCANNED = ("source-unscanned", "target-unscanned")


def draft_edit(ws: Workspace, start: Draft, edited: Tree) -> Draft:
    try:
        diff = compare(start.tree, edited, ws.config)
        changes, questions = beyond_renders(start.tree, edited, ws.config, diff.changes)
    except RenderError as error:
        if not (broken := broken_in_both(start.tree, edited, ws.config)):
            raise _with_place(error, start.tree, edited) from None
        risks = [f"{folder} is unread, with or without this edit: {why}" for folder, why in broken.items()]
        ws = replace(ws, config=ws.config.with_broken(broken))
        return draft_edit(ws, start.adding(Evidence(risks=risks)), edited)
    diff = replace(diff, changes=(*diff.changes, *changes), unread=(*diff.unread, *questions))
    if not diff.changes and not diff.unread:
        return start.with_rationale(NO_CLUSTER)
    diff = without_newly_unread(diff, ws.config)
    draft = _saying_once(draft_found(ws, start, diff), ws.config.clusters.keys())
    clusters = listed(sorted({each.cluster for each in diff.changes}))
    count = counted(len(draft.evidence.changes), "object")
    return draft.with_rationale(f"Merging it changes {count} on {clusters}." if clusters else "")


def _with_place(error: RenderError, base: Tree, edited: Tree) -> BadInput:
    """kustomize may give no line for a file that is not valid YAML, or no reason."""
    named = [path for path in edited.changes_since(base) if posixpath.basename(path) in str(error)]
    for path, tree in product(named, (edited, base)):
        try:
            if path.endswith(MANIFEST_ENDINGS) and tree.is_file(path) and b"{{" not in tree.read(path):
                parse_yaml(decode(tree.read(path), path), path)
        except BadInput as cause:
            return cause
    return error


def _saying_once(draft: Draft, clusters: Collection[str]) -> Draft:
    """What is found on many clusters alike is one finding, and all missing state is one question."""
    found = draft.evidence
    unread = [each for each in found.questions if each.rule in _UNSCANNED]
    others = [each for each in found.questions if each not in unread]
    questions = [
        _joined([each for each in others if each.text in texts], text)
        for text, texts in said_once((each.text for each in others), clusters).items()
    ]
    if unread:
        text = (
            f"{listed(sorted(found.unscanned))} could not be read, so room, admission and disruption budgets "
            f"were not judged for {sorted_list(ref for each in unread for ref in each.workloads)}. "
            "Go ahead without them?"
        )
        questions.append(_joined(unread, text))
    reds = {each.text: each for each in found.blockers}
    blockers = [replace(reds[texts[0]], text=text) for text, texts in said_once(reds, clusters).items()]
    evidence = replace(found, questions=(), blockers=blockers, risks=[*said_once(found.risks, clusters)])
    # Standing answers have had their turn, with each question alone.
    return replace(draft, evidence=evidence, standing_answers=()).asking(*questions)


def _joined(questions: Sequence[Question], text: str) -> Question:
    """Its id is made from theirs, so that an answer covers the same facts."""
    ids = sorted(each.id for each in questions)
    return Question(
        id=ids[0] if len(ids) == 1 else stable_id(questions[0].rule, *ids),
        text=text,
        workloads=tuple(dict.fromkeys(ref for each in questions for ref in each.workloads)),
        clusters=tuple(dict.fromkeys(name for each in questions for name in each.clusters)),
    )


def diff(ws: Workspace, base: str | None, head: str | None, accepted: Iterable[str] = ()) -> Draft:
    """What merging `head`, or else the working tree, into `base` does. It reads git, and asks no forge."""
    git = Git(ws.root)
    tip = _commit(git, head or "HEAD", "--head")
    into = _commit(git, base, "--base") if base else _default_branch(git, tip)
    if (start := git.merge_base(into, tip)) is None:
        hint = " The clone is shallow: fetch more history." if git.is_shallow() else ""
        raise BadInput(f"{base or 'The default branch'} and {head or 'HEAD'} have no commit in common.{hint}")
    before = Tree.at(ws.root, start)
    edited = before if tip == start else Tree.at(ws.root, tip)
    edited = edited if head else _as_on_disk(git, edited)
    # A base that was named and has moved on since is what the head would be merged into.
    if base and start != into and (merged := three_way(git, before, today := Tree.at(ws.root, into), edited)):
        before, edited = today, merged
    # A cluster that the edit brings had nothing before.
    overlays = (each for cluster in ws.config.clusters.values() for each in cluster.overlay)
    if new := [each for each in overlays if edited.is_dir(each) and not before.is_dir(each)]:
        before = before.edited({posixpath.join(each, ".keep"): b"" for each in new})
    first = Draft(before, before, frozenset(accepted), standing_answers=ws.config.review.answers)
    with naming_bad_manifests(edited, ws.config):
        try:
            return draft_edit(ws, first, edited)
        except BadInput as error:
            if not render_fault(ws.config, edited) and render_fault(ws.config, before):
                name = base or "the default branch"
                raise BadInput(f"The base, {name}, does not render: {error}") from None
            raise


def render_fault(config: Config, tree: Tree) -> str:
    try:
        declared_on_each(tree, config, list(config.clusters))
    except (BadInput, Refusal) as error:
        return str(error)
    return ""


def _commit(git: Git, name: str, flag: str) -> str:
    if commit := _resolved(git, name):
        return commit
    branches = [ref.split("/", 2)[2] for ref in (*git.refs(HEADS), *git.refs("refs/remotes/"))]
    raise BadInput(f"{flag}: {git.root} has no branch, tag or commit {name!r}.{nearest(name, branches)}")


def _resolved(git: Git, name: str) -> str | None:
    found = git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return found[1].decode().strip() or None


def _default_branch(git: Git, tip: str) -> str:
    names = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
    if found := next(filter(None, (_resolved(git, name) for name in names)), None):
        return found
    if len(git.refs(HEADS)) > 1:
        raise BadInput("The default branch is not known. Name it with --base.")
    return tip


def _as_on_disk(git: Git, tree: Tree) -> Tree:
    """With the changes that are not committed, and the new files that git does not ignore."""
    options = ("--name-only", "--relative", "--no-renames", "-z")
    changed = git.run("diff", *options, "HEAD", environ={"GIT_OPTIONAL_LOCKS": "0"})
    new = git.run("ls-files", "--others", "--exclude-standard", "-z")
    contents: dict[str, bytes | None] = {}
    modes = {}
    for path in filter(None, f"{changed}\0{new}".split("\0")):
        file = git.root / path
        if file.is_symlink():
            contents[path], modes[path] = os.fsencode(file.readlink()), LINK
        elif not file.is_dir():
            contents[path] = read_bytes(file) if file.exists() else None
    return tree.edited(contents, modes)
