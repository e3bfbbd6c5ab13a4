"""`init`: writes the config and the workflow. An existing file that differs is kept, unless forced."""

import os
import re
import tempfile
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from evenkeel.delivery.this_repo import repo_name
from evenkeel.edit.yamledit.file import dump
from evenkeel.fleet.api import Unreachable
from evenkeel.git.listing import Listing
from evenkeel.git.repository import Git
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster_names import REGION
from evenkeel.model.base import Frozen
from evenkeel.model.cache import grouped
from evenkeel.model.config import FILE_NAME, parse_config
from evenkeel.model.documents import read_bytes
from evenkeel.model.errors import BadInput
from evenkeel.model.wording import listed
from evenkeel.onboarding.contexts import fitting_contexts, is_named_in, node_regions, read_contexts
from evenkeel.onboarding.detect.found import FoundCluster, environment_in
from evenkeel.onboarding.detect.layout import Layout, find_layout
from evenkeel.onboarding.detect.search import other_repos, other_tools
from evenkeel.proposals.text.escape import printable
from evenkeel.render.manifests import documents

WORKFLOW = ".github/workflows/evenkeel.yml"
PLACEHOLDER = "OWNER/evenkeel@REF"
_REFERENCE = r"\./[\w./-]*|\w[\w.-]*/[\w./-]+@[\w./-]+"
_GUESS = "No controller in the repo names them, so they are a guess. Delete or merge the wrong ones."
_ENVIRONMENT_KEYS = ("env", "environment")
_OUTCOMES = {
    "written": "Wrote {}",
    "would_write": "Would write {}",
    "unchanged": "{} is up to date",
    "kept": "Kept {}, which differs. --force replaces it",
}


class FirstFile(Frozen):
    path: str
    content: str
    outcome: Literal["written", "would_write", "unchanged", "kept"]
    """`kept`: it exists and differs."""


class Setup(Frozen):
    format: Literal["evenkeel.init/v1"] = Field("evenkeel.init/v1", alias="schema")
    files: tuple[FirstFile, ...]
    next_steps: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        for index, file in enumerate(self.files):
            yield _OUTCOMES[file.outcome].format(file.path) + "."
            # The config is a guess, so it is always shown.
            if file.outcome == "would_write" or (index == 0 and file.outcome != "unchanged"):
                yield from ("", *(f"    {line}" for line in file.content.splitlines()), "")
        yield from ("", "Next:", *(f"- {step}" for step in self.next_steps))


def initialize(
    repo: Path,
    *,
    config_file: Path | None = None,
    action: str = PLACEHOLDER,
    local: bool = False,
    log_in: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Setup:
    """With `local` there is no forge, and so no workflow. `log_in` lets credential plugins run."""
    if not repo.is_dir():
        raise BadInput(f"{repo}: no such folder.")
    if not re.fullmatch(_REFERENCE, action):
        raise BadInput(f"--action: {action[:100]!r} is neither OWNER/REPO@REF nor ./FOLDER.")
    here = repo.resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    target = config_file.resolve() if config_file else root / FILE_NAME
    try:
        contexts, steps = read_contexts(), []
    except Unreachable as error:
        contexts, steps = {}, [f"No context was matched, because {error}."]
    tree = _working_tree(root)
    layout = find_layout(tree, partial(is_named_in, contexts))
    matches = fitting_contexts(contexts, layout.clusters)
    chosen = {name: found[0] for name, found in matches.items() if len(found) == 1}
    regions = node_regions(chosen.values(), log_in=log_in)
    entries = {}
    for each in layout.clusters:
        context = chosen.get(each.name, "")
        labels = _labels_for(tree, each, context, regions.get(context, ""), layout.selected)
        entries[each.name] = _entry(each, context, labels)
    steps += [*_unmatched(matches), *_doubts(layout), *other_tools(tree)]
    if repos := other_repos(tree):
        names = listed(map(repo_name, repos))
        steps.append(
            f"Syncs name other repos: {names}. Uncomment under `repos` those that evenkeel may fetch."
        )
    unlabelled = (name for name in chosen if "region" not in entries[name].get("labels", ()))
    if unread := [name for name in unlabelled if chosen[name] not in regions]:
        steps.append(f"To take the region of {listed(unread)} from the nodes, run `init` with --log-in.")
    wanted = {target: _config_text(layout, entries) + _repos_text(repos)}
    if not local and target.is_relative_to(root):
        wanted[root / WORKFLOW] = workflow_text(action, target.relative_to(root).as_posix())
        if action == PLACEHOLDER:
            steps.append(f"In {WORKFLOW}, replace {PLACEHOLDER} with your copy of evenkeel and its commit.")
        if chosen:
            steps.append(
                "Save a read-only kubeconfig as the secret EVENKEEL_KUBECONFIG, or add a login step."
            )
    results = [_planned(path, text, root, force=force, dry_run=dry_run) for path, text in wanted.items()]
    _write({root / each.path: each.content for each in results if each.outcome == "written"})
    steps.append("Commit the files, and run `evenkeel doctor` and `evenkeel inventory`.")
    return Setup(files=tuple(results), next_steps=tuple(steps))


def _working_tree(root: Path) -> Tree:
    """Only the files that can be committed. Ignored ones and other clones reach no cluster."""
    modes = Listing.of_folder(root).modes
    if (root / ".git").exists():
        paths = Git(root).run("ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")
        modes = {path: modes[path] for path in paths if path in modes}
    return Tree(Listing(root, modes))


def workflow_text(action: str = PLACEHOLDER, config: str = FILE_NAME) -> str:
    text = files(__package__).joinpath("workflow.yml").read_text("utf-8").replace(PLACEHOLDER, action)
    if config == FILE_NAME:
        return text
    if "${{" in config:
        raise BadInput("--config: a workflow would read this path as an expression. Choose another name.")
    return f"{text}          {dump({'config': config}).decode()}"


def _unmatched(matches: dict[str, list[str]]) -> list[str]:
    steps = [
        f"Choose the `context` of {name}: {' or '.join(found)}."
        for name, found in matches.items()
        if len(found) > 1
    ]
    if lacking := [name for name, found in matches.items() if not found]:
        steps.append(f"Give a `context` or a `snapshot` to {', '.join(lacking)}.")
    return steps


def _doubts(layout: Layout) -> list[str]:
    doubted = grouped(layout.clusters, lambda each: each.doubt or (_GUESS if each.is_guess else ""))
    return [f"Look at {listed(e.name for e in some)}. {doubt}" for doubt, some in doubted.items() if doubt]


def _entry(cluster: FoundCluster, context: str, labels: dict[str, str]) -> dict[str, Any]:
    fields = {
        "overlay": _one_or_many(cluster.overlay),
        "chart": cluster.chart and {"path": cluster.chart, "values": [cluster.values]},
        "management": _one_or_many(cluster.management),
        "context": context,
        "aliases": list(cluster.aliases),
        "server": cluster.server,
        "labels": labels,
    }
    return {key: value for key, value in fields.items() if value}


def _one_or_many(folders: Sequence[str]) -> str | list[str]:
    return folders[0] if len(folders) == 1 else list(folders)


def _config_text(layout: Layout, entries: dict[str, dict[str, Any]]) -> str:
    text = "version: 1\nclusters:\n"
    for each in layout.clusters:
        comment = f"# {'A guess, from' if each.is_guess else 'Found by'} {printable(each.found_by)}.\n"
        text += textwrap.indent(comment + dump({each.name: entries[each.name]}).decode(), "  ")
    if layout.management:
        text += dump({"management": _one_or_many(layout.management)}).decode()
    parse_config(text, "The repo's layout")
    return text


def _repos_text(urls: list[str]) -> str:
    """Commented out, since a repo in the config is fetched with the user's credentials."""
    repos = {re.sub(r"[^a-z0-9.]+", "-", repo_name(url)).strip(".-"): {"url": url} for url in urls}
    return textwrap.indent(dump({"repos": repos}).decode(), "# ") if repos else ""


def _planned(path: Path, content: str, root: Path, *, force: bool, dry_run: bool) -> FirstFile:
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    if path.is_dir():
        raise BadInput(f"{name}: is a folder.")
    if path.exists() and read_bytes(path).replace(b"\r\n", b"\n") == content.encode():
        return FirstFile(path=name, content=content, outcome="unchanged")
    if os.path.lexists(path) and not force:
        return FirstFile(path=name, content=content, outcome="kept")
    return FirstFile(path=name, content=content, outcome="would_write" if dry_run else "written")


def _write(contents: dict[Path, str]) -> None:
    """Write every file under a temporary name first, so that a failure leaves none half written."""
    with ExitStack() as stack:
        staged = {}
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".evenkeel-", dir=path.parent))
            staged[path] = Path(folder, path.name)
            staged[path].write_bytes(content.encode())
        for path, draft in staged.items():
            draft.replace(path)


def _labels_for(
    tree: Tree, cluster: FoundCluster, context: str, node_region: str, selected: Collection[tuple[str, str]]
) -> dict[str, str]:
    """`selected` are the labels that Argo CD's generators ask for. Their spelling is kept, so they match."""
    labels, stated = dict(cluster.labels), dict(_stated(tree, cluster.values))
    # A word in only some of its folders, such as `apps/test-runner`, is an app's.
    shared = [each for each in cluster.overlay if len(set(map(environment_in, cluster.overlay))) == 1]
    names = [cluster.name, *cluster.aliases, *shared, *cluster.management, context]
    texts = [*(stated.get(key, "") for key in _ENVIRONMENT_KEYS), *names]
    env = next(filter(None, map(environment_in, texts)), None)
    if env and labels.keys().isdisjoint(_ENVIRONMENT_KEYS):
        asked = (each for each in selected if each[0] in _ENVIRONMENT_KEYS and environment_in(each[1]) == env)
        labels.update([next(asked, ("env", env))])
    named = REGION.search(" ".join([stated.get("region", ""), *names, cluster.server or ""]))
    if region := labels.get("region") or node_region or (named and re.sub(r"(?<=\d)-?[a-f]$", "", named[0])):
        labels["region"] = region
    return labels


def _stated(tree: Tree, values_file: str) -> Iterator[tuple[str, str]]:
    """The scalars of the top two levels, the top one last."""
    with suppress(BadInput):
        for values in documents(tree, values_file) if values_file else ():
            levels: list[Any] = [*values.values(), values] if isinstance(values, Mapping) else []
            for level in (each for each in levels if isinstance(each, Mapping)):
                yield from ((str(key), value) for key, value in level.items() if isinstance(value, str))
