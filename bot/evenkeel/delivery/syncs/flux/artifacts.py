"""What a Flux source makes of the repo: whether it is this repo, whether it sees a merge, and which files."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from pathspec import PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from evenkeel.delivery.syncs.sync import SyncContext
from evenkeel.delivery.this_repo import listed_name, other_revision, repo_name, repo_root
from evenkeel.git.tree import Tree, inside, join, parent, relative, root_of
from evenkeel.model.objects import Manifest, Objects, Ref, dig, ref_of
from evenkeel.render.manifests import SourceUnread

GROUP = "source.toolkit.fluxcd.io"
_BOOTSTRAP = Ref("GitRepository", "flux-system", "flux-system", GROUP)
# These apply only where neither `ignore` nor a `.sourceignore` gives any pattern.
_IGNORED_BY_DEFAULT = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip", ".github/", ".circleci/"),
    *(".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml", ".sops.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".flux.yaml"),
)


@dataclass(frozen=True)
class Artifact:
    """The files that a Kustomization or a chart gets from its source, as far as they are this repo's."""

    folder: str = ""
    """The repo's folder that the path means."""
    unread: str = ""
    held: str = ""
    """Why a merge may not reach it."""
    sources: tuple[Ref, ...] = ()
    """The source, and those that it is made from."""
    only: tuple[str, ...] = ()
    """If given, it holds just these folders of the repo."""
    ignore: str = ""
    foreign: tuple[str, ...] = ()
    """Folders that another repo's files are copied into."""

    def lacks(self, tree: Tree, files: Iterable[str]) -> set[str]:
        """Which of these files the artifact leaves out."""
        root = root_of(self.folder)
        ignore_files = sorted(tree.named((".sourceignore",), root), key=lambda path: path.count("/"))
        rules = [(parent(path), _patterns(tree.read(path).decode(errors="replace"))) for path in ignore_files]
        rules = [(folder, spec) for folder, spec in (*rules, (root, _patterns(self.ignore))) if spec.patterns]
        rules = rules or [(root, _patterns("\n".join(_IGNORED_BY_DEFAULT)))]

        def is_lacking(path: str) -> bool:
            if self.only and not any(inside(path, join(root, folder)) for folder in self.only):
                return True
            found = (spec.check_file(relative(path, at)).include for at, spec in rules if inside(path, at))
            return next((each for each in reversed(list(found)) if each is not None), False)

        return set(filter(is_lacking, files))


def source_ref(reference: object, namespace: str) -> Ref:
    kind, name = (str(dig(reference, key)) for key in ("kind", "name"))
    return Ref(kind, str(dig(reference, "namespace", default=namespace)), name, GROUP)


def artifact_of(context: SyncContext, ref: Ref, path: object) -> Artifact:
    objects, folder = context.objects, _normal(path)
    if ref.kind == "ExternalArtifact":
        return _generated(context, ref, folder)
    spec = dig(objects.get(ref), "spec", default={})
    foreign = []
    for each in dig(spec, "include", default=()):
        included = ref._replace(name=str(dig(each, "repository", "name")))
        at = _normal(each.get("toPath") or included.name)
        if inside(folder, at):
            origin = _normal(each.get("fromPath"))
            inner = _whole(context, included, join(origin, relative(folder, at)))
            return _through(inner, ref, objects, (origin,))
        foreign.append(at)
    return _whole(context, ref, folder, tuple(foreign))


def _whole(context: SyncContext, ref: Ref, folder: str, foreign: tuple[str, ...] = ()) -> Artifact:
    """The artifact of a source that reads a repo itself."""
    tree, objects, ours = context.tree, context.objects, _own_repos(context)
    spec = dig(objects.get(ref), "spec", default={})
    only, ignore = tuple(map(_normal, spec.get("sparseCheckout") or ())), str(spec.get("ignore") or "")
    try:
        root = repo_root(tree, context.config, spec.get("url"), _revision(spec)[1])
    except SourceUnread as reason:
        return Artifact(unread=str(reason), sources=(ref,))
    if root != ".":
        held = f"{ref} is suspended" if spec.get("suspend") else ""
        foreign = tuple(join(root, at) for at in foreign)
        return Artifact(join(root, folder), "", held, (ref,), only, ignore, foreign)
    if ref.kind == "GitRepository" and ref in objects and ours:
        is_ours = repo_name(spec.get("url")) in ours
    else:
        # Every repo has a root, so that path is no sign that this repo is meant.
        is_ours = folder != "." or ref.name == _BOOTSTRAP.name
    if not is_ours or (ref.kind != "GitRepository" and not tree.is_dir(folder)):
        # A pipeline may publish one folder of this repo, and an edit there then reaches the cluster.
        tops = tree.children(".") if ref.kind != "GitRepository" and folder != "." else ()
        if own := next((join(top, folder) for top in tops if tree.is_dir(join(top, folder))), ""):
            return Artifact(own, f"{ref} may be published from a folder of this repo", sources=(ref,))
        return Artifact(unread=f"{ref} is not this repo", sources=(ref,))
    if ref in objects and not ours and ref != _BOOTSTRAP and not tree.is_dir(folder):
        unread = f"{folder} is not a folder of this repo, so {ref} is probably another repo"
        return Artifact(folder, unread, sources=(ref,))
    return Artifact(folder, "", _held(tree, ref, objects.get(ref)), (ref,), only, ignore, foreign)


def _through(inner: Artifact, ref: Ref, objects: Objects, only: tuple[str, ...]) -> Artifact:
    """The artifact as another source passes some of its folders on."""
    held = inner.held or (f"{ref} is suspended" if dig(objects.get(ref), "spec", "suspend") else "")
    return replace(inner, held=held, sources=(ref, *inner.sources), only=only)


def _held(tree: Tree, ref: Ref, source: Manifest | None) -> str:
    if dig(source, "spec", "suspend"):
        return f"{ref} is suspended"
    if ref.kind != "GitRepository":
        return f"it reads {ref}, which changes only when something publishes the merge there"
    if source is None:
        return ""
    key, revision = _revision(source.get("spec"))
    if key not in ("name", "branch"):
        return f"{ref} is pinned to a {key}"
    reason = other_revision(tree, revision)
    return reason and f"{ref}{reason.removeprefix('it')}"


def pins_of(context: SyncContext, artifact: Artifact) -> Iterator[str]:
    """The revision that the artifact is made from, unless that is the one which is rendered."""
    ref = artifact.sources[-1]
    if ref in context.objects and root_of(artifact.folder) == ".":
        key, revision = _revision(context.objects[ref].get("spec"))
        if key not in ("name", "branch") or other_revision(context.tree, revision):
            yield revision


def _revision(spec: object) -> tuple[str, str]:
    """The key of a source's `ref` that Flux goes by, and its value."""
    keys = (key for key in ("digest", "commit", "name", "semver", "tag", "branch") if dig(spec, "ref", key))
    return next(((key, str(dig(spec, "ref", key))) for key in keys), ("branch", "master"))


def _own_repos(context: SyncContext) -> set[str]:
    """The names under which the cluster's GitRepositories know this repo; empty if none is known to."""
    tree, artifact = context.tree, context.parent and context.parent.options.get("artifact")
    # The parent's source delivered this declaration, so it is this repo.
    known = artifact.sources[-1] if artifact else None
    names = {
        ref: repo_name(dig(each, "spec", "url"))
        for ref, each in context.objects.items()
        if ref.kind == "GitRepository" and not listed_name(tree, context.config, dig(each, "spec", "url"))
    }
    remotes = set(map(repo_name, tree.remotes))
    return {name for ref, name in names.items() if name in remotes or ref in (_BOOTSTRAP, known)}


def _generated(context: SyncContext, ref: Ref, folder: str) -> Artifact:
    """An ArtifactGenerator's artifact, where it is made of whole folders."""
    generators = (each for other, each in context.objects.items() if other.kind == "ArtifactGenerator")
    copies = [copy for generator in generators for copy in _copies(ref.name, generator)]
    holding = (copy for copy in copies if inside(folder, copy[0]))
    if not (best := max(holding, key=lambda copy: len(copy[0]), default=None)):
        return Artifact(unread=f"the repo does not show what {ref} holds", sources=(ref,))
    place, source, origin = best
    inner = _whole(context, source, join(origin, relative(folder, place)))
    return _through(inner, ref, context.objects, tuple(each for _, other, each in copies if other == source))


def _copies(artifact: str, generator: Manifest) -> Iterator[tuple[str, Ref, str]]:
    """Each folder of the artifact, with the source and the folder that it is copied from."""
    sources = {
        f"@{dig(each, 'alias')}": source_ref(each, ref_of(generator).namespace)
        for each in dig(generator, "spec", "sources", default=())
    }
    for each in dig(generator, "spec", "artifacts", default=()):
        for copy in dig(each, "copy", default=()) if dig(each, "name") == artifact else ():
            alias, _, origin = str(dig(copy, "from")).partition("/")
            place, source = str(dig(copy, "to")).partition("/")[2], sources.get(alias, _BOOTSTRAP)
            if origin.endswith("**"):
                yield join(".", place), source, join(".", origin.removesuffix("**"))
            elif origin.endswith("/"):
                yield join(".", place, posixpath.basename(origin[:-1])), source, join(".", origin)


def _normal(path: object) -> str:
    """Flux keeps a path inside the artifact, so `..` stops at the root."""
    return posixpath.normpath(f"/{path or ''}").lstrip("/") or "."


@cache
def _patterns(text: str) -> PathSpec[GitIgnoreSpecPattern]:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return PathSpec.from_lines(GitIgnoreSpecPattern, lines)
