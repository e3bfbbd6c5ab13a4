"""The Applications of an ApplicationSet: from its generators, or else read from the control plane."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from evenkeel.delivery.syncs.argocd import application
from evenkeel.delivery.syncs.argocd.application import IN_CLUSTER, clusters_in
from evenkeel.delivery.syncs.argocd.sources import merge_patched
from evenkeel.delivery.syncs.argocd.templates import Parameters, Templating, flat, normalized, unfilled
from evenkeel.delivery.syncs.sync import GeneratorEntry, Sync, SyncContext, UnreadableSync, source_fields
from evenkeel.delivery.this_repo import is_this_repo, other_revision, repo_root
from evenkeel.edit.values import GONE, FieldPath, value_at, with_value
from evenkeel.git.tree import Tree, escapes, join, parent, relative, root_of
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig, ref_of, values_at
from evenkeel.model.selectors import matches
from evenkeel.render.helm.files import merged
from evenkeel.render.manifests import documents
from evenkeel.render.source import Source

MAX_APPLICATIONS = 50_000


class NeedsControlPlane(UnreadableSync):
    """A generator asks something other than this repo and the list of clusters."""


class Generated(NamedTuple):
    """One Application's parameters, and where they come from."""

    parameters: Parameters
    entries: tuple[GeneratorEntry, ...]


def kind_of(generator: Any) -> str:
    kinds = [key for key in generator if key != "selector"]
    if len(kinds) != 1:
        raise UnreadableSync("an entry of `generators` that is not one generator")
    return str(kinds[0])


def generators_in(value: Any, kind: str) -> Iterator[Any]:
    """The options of each generator of this kind in a `spec`, or within a `matrix` or `merge`."""
    for generator in values_at(value, "generators"):
        if isinstance(generator, dict) and kind in generator:
            yield generator[kind]
        for nesting in ("matrix", "merge"):
            yield from generators_in(dig(generator, nesting), kind)


def generate(templating: Templating, generator: Any, at: FieldPath) -> list[Generated]:
    """`at` is the generator's place in the ApplicationSet."""
    if (kind := kind_of(generator)) not in _GENERATORS:
        raise NeedsControlPlane(f"a `{kind}` generator")
    found = _GENERATORS[kind](templating, generator[kind] or {}, (*at, kind))
    if not (selector := generator.get("selector")):
        return list(found)
    entry = GeneratorEntry("selector", (*at, "selector"))
    return [Generated(each, (*entries, entry)) for each, entries in found if matches(selector, flat(each))]


def _list(templating: Templating, options: Any, at: FieldPath) -> Iterator[Generated]:
    for index, element in enumerate(options.get("elements") or ()):
        if not templating.is_go:
            values = {f"values.{key}": value for key, value in element.get("values", {}).items()}
            element = {key: value for key, value in element.items() if key != "values"} | values
            if not all(isinstance(value, str) for value in element.values()):
                raise UnreadableSync("a list element that is not all text, without `goTemplate`")
        yield Generated(dict(element), (GeneratorEntry("list", (*at, "elements", index)),))
    for elements in parse_yaml(options.get("elementsYaml") or "", "elementsYaml"):
        yield from (Generated(dict(element), ()) for element in elements)


def _clusters(templating: Templating, options: Any, at: FieldPath) -> list[Generated]:
    selector, host = options.get("selector") or {}, templating.context.host
    chosen = [each for each in clusters_in(templating.context) if matches(selector, each.labels)]
    has_own = any(each.is_local or (host and each.cluster == host) for each in chosen)
    if not any(selector.values()) and not has_own:
        chosen.append(IN_CLUSTER)
    found, entries = [], (GeneratorEntry("clusters", at),)
    for each in chosen:
        # Without an address, the name stands in for it; it is only used to find the cluster again.
        own: dict[str, Any] = {
            "name": each.name,
            "nameNormalized": normalized(each.name),
            "server": each.server or each.name,
            "project": each.project,
            "metadata": {"labels": each.labels, "annotations": each.annotations},
        }
        found.append(Generated(templating.shaped(own), entries))
    found = _with_values(templating, options, found)
    if options.get("flatList"):
        return [Generated({"clusters": [each.parameters for each in found]}, entries)]
    return found


def _git(templating: Templating, options: Any, at: FieldPath) -> list[Generated]:
    tree, url, revision = templating.context.tree, options.get("repoURL"), options.get("revision")
    root = repo_root(tree, templating.context.config, url, revision)
    if root == "." and (is_this_repo(tree, url) is False or other_revision(tree, revision)):
        raise NeedsControlPlane("a `git` generator on another repo or branch")
    matching = _directories if options.get("directories") else _files
    return _with_values(templating, options, list(matching(templating, options, root)))


def _directories(templating: Templating, options: Any, root: str) -> Iterator[Generated]:
    def matching(pattern: str) -> list[str]:
        # Go's `path.Match` has no `**`, and Argo CD skips hidden folders.
        folders = templating.context.tree.glob(join(root, pattern).replace("**", "*").replace("[^", "[!"))
        return [each for each in folders if "/." not in f"/{each}"]

    for folder in _included(options["directories"], matching):
        yield Generated(_path(templating, options, folder), (GeneratorEntry("directory", (), folder),))


def _files(templating: Templating, options: Any, root: str) -> Iterator[Generated]:
    def matching(pattern: str) -> list[str]:
        # By default Argo CD asks `git ls-files`, whose `*` also matches a slash.
        pattern = join(root, pattern)
        top = parent(pattern.partition("*")[0].partition("?")[0].partition("[")[0])
        return [each for each in templating.context.tree.files_under(top) if fnmatchcase(each, pattern)]

    for file in _included(options["files"], matching):
        content: Any = next(iter(documents(templating.context.tree, file)), {})
        path = _path(templating, options, parent(file), posixpath.basename(file))
        for index, each in enumerate(content if isinstance(content, list) else [content]):
            entry = GeneratorEntry("file", (index,) if isinstance(content, list) else (), file)
            yield Generated(templating.shaped(dict(each)) | path, (entry,))


def _included(rules: Any, matching: Callable[[str], list[str]]) -> list[str]:
    included, excluded = set[str](), set[str]()
    for rule in rules:
        (excluded if rule.get("exclude") else included).update(matching(rule["path"]))
    return sorted(included - excluded)


def _path(templating: Templating, options: Any, folder: str, file: str = "") -> dict[str, Any]:
    folder = relative(folder, root_of(folder))
    names = {"basename": posixpath.basename(folder)} | ({"filename": file} if file else {})
    names |= {f"{key}Normalized": normalized(name) for key, name in names.items()}
    prefix, segments = options.get("pathParamPrefix"), folder.split("/")
    if templating.is_go:
        path = {"path": {"path": folder, "segments": segments, **names}}
        return {prefix: path} if prefix else path
    key = f"{prefix}.path" if prefix else "path"
    return {key: folder} | flat(names, f"{key}.") | {f"{key}[{i}]": each for i, each in enumerate(segments)}


def _with_values(templating: Templating, options: Any, found: list[Generated]) -> list[Generated]:
    if not options.get("values"):
        return found
    filled = templating.fill({"values": options["values"]}, [each.parameters for each in found])
    return [
        Generated({**each.parameters, **templating.shaped(values)}, each.entries)
        for each, values in zip(found, filled, strict=True)
    ]


def _matrix(templating: Templating, options: Any, at: FieldPath) -> list[Generated]:
    if len(both := options["generators"]) != 2:
        raise UnreadableSync("a `matrix` that has not two generators")
    firsts, found = generate(templating, both[0], (*at, "generators", 0)), []
    for first, second in zip(firsts, _interpolated(templating, both[1], firsts), strict=True):
        # The second generator's `values` may use the parameters of both.
        own = replace(templating, outer={**first.parameters, **templating.outer})
        for other in generate(own, second, (*at, "generators", 1)):
            ours, theirs = first.parameters, other.parameters
            if not templating.is_go:
                ours, theirs = flat(ours), flat(theirs)
                if clash := [key for key in ours if theirs.get(key, ours[key]) != ours[key]]:
                    raise UnreadableSync(f"a `matrix` whose generators both set `{clash[0]}`")
            found.append(Generated(merged(theirs, ours), (*first.entries, *other.entries)))
        if len(found) > MAX_APPLICATIONS:
            raise UnreadableSync(f"a `matrix` of more than {MAX_APPLICATIONS:,} Applications")
    return found


def _interpolated(templating: Templating, generator: Any, firsts: list[Generated]) -> list[Any]:
    """A matrix's second generator, once for each result of the first.

    Its `values` are filled later, and its `selector` never is.
    """
    kind = kind_of(generator)
    options = dict(generator[kind] or {})
    values = {"values": options.pop("values")} if "values" in options else {}
    filled = templating.fill(options, [each.parameters for each in firsts])
    return [generator | {kind: each | values} for each in filled]


def _merge(templating: Templating, options: Any, at: FieldPath) -> list[Generated]:
    keys = options["mergeKeys"]
    if len(options["generators"]) < 2 or not keys:
        raise UnreadableSync("a `merge` without two generators and a merge key")
    base: dict[str, Generated] = {}
    for index, generator in enumerate(options["generators"]):
        found = generate(templating, generator, (*at, "generators", index))
        by_key = {
            json.dumps([dig(each.parameters, key) for key in keys], sort_keys=True): each for each in found
        }
        if len(by_key) < len(found):
            raise UnreadableSync("a `merge` with results that have the same merge keys")
        for key, each in by_key.items():
            if index == 0:
                base[key] = each
            elif old := base.get(key):
                base[key] = Generated(merged(old.parameters, each.parameters), (*old.entries, *each.entries))
    return list(base.values())


_GENERATORS: dict[str, Callable[[Templating, Any, FieldPath], Iterable[Generated]]] = {
    "list": _list,
    "clusters": _clusters,
    "git": _git,
    "matrix": _matrix,
    "merge": _merge,
}


_LENT_FILES = ("helm.valueFiles", "helm.fileParameters.path")
KIND = "ApplicationSet.argoproj.io"
Made = list[tuple[Manifest, tuple[GeneratorEntry, ...]]]
# These may hold credentials, so they are not read from a cluster.
_NOT_READ = (("helm", "values"), ("helm", "valuesObject"), ("helm", "parameters"), ("kustomize", "patches"))


def read(context: SyncContext, appset: Manifest) -> Iterator[Sync]:
    def unread(folders: Iterable[str], reason: str) -> list[Sync]:
        return [Sync(application.ARGO_CD, appset, appset, Source(each, unread=reason)) for each in folders]

    try:
        made = _applications(context, appset)
    except BadInput as error:
        yield from unread(_possible_folders(context.tree, appset), str(error).rstrip("."))
        return
    if any(entry.kind == "live" for _, entries in made for entry in entries):
        reason = "it makes Applications from these files and from a generator that only Argo CD can run"
        yield from unread(sorted(_generator_folders(context.tree, appset)), reason)
    for manifest, entries in made:
        for sync in application.read(context, manifest):
            if tag := _unset_parameter(sync):
                source = Source(_fixed_part(sync.folder), unread=f"its ApplicationSet does not set `{tag}`")
                sync = replace(sync, source=source)
            yield replace(sync, written=appset, generators=entries, keeps_if_deleted=_keeps(appset, sync))


def _applications(context: SyncContext, appset: Manifest) -> Made:
    try:
        made = _generated(context, appset)
    except NeedsControlPlane:
        if (live := _live_applications(context, appset)) is None:
            raise
        return [(each, (GeneratorEntry("live", ()),)) for each in live]
    names = Counter(ref_of(manifest).name for manifest, _ in made)
    if twice := [name for name, count in names.items() if count > 1]:
        raise UnreadableSync(f"the name {twice[0]} for several Applications, of which Argo CD makes only one")
    return made


def _generated(context: SyncContext, appset: Manifest) -> Made:
    spec = dig(appset, "spec", default={})
    is_strict = "missingkey=error" in (spec.get("goTemplateOptions") or ())
    templating = Templating(context, bool(spec.get("goTemplate")), is_strict)
    made: Made = []
    for index, generator in enumerate(spec.get("generators") or ()):
        found = generate(templating, generator, ("spec", "generators", index))
        own = _without_blanks(dig(generator, kind_of(generator), "template", default={}))
        template = [merged(spec.get("template") or {}, own), spec.get("templatePatch") or ""]
        filled = templating.fill(template, [each.parameters for each in found])
        for (fields, patch), each in zip(filled, found, strict=True):
            made.append((_application(appset, fields, patch), each.entries))
    return made


def _application(appset: Manifest, template: Any, patch: str) -> Manifest:
    metadata = dict(dig(template, "metadata", default={}))
    preserves = dig(appset, "spec", "syncPolicy", "preserveResourcesOnDeletion")
    if not metadata.get("finalizers") and not preserves:
        metadata["finalizers"] = [application.FINALIZER]
    made = template | {"apiVersion": appset["apiVersion"], "kind": "Application", "metadata": metadata}
    for each in parse_yaml(patch, "templatePatch")[:1] if patch else ():
        if re.search(r"\$(patch|retainKeys|deleteFromPrimitiveList|setElementOrder)", patch):
            raise UnreadableSync("a directive in `templatePatch`")
        # Finalizers are the one list that a strategic merge adds to, and the project cannot be patched.
        finalizers = [*metadata.get("finalizers", ()), *dig(each, "metadata", "finalizers", default=())]
        kept = {"metadata": {"finalizers": finalizers}, "spec": {"project": dig(made, "spec", "project")}}
        made = merge_patched(merge_patched(made, dict(each)), kept)
    result: Manifest = merged(made, {"metadata": {"namespace": ref_of(appset).namespace}})
    return result


def _without_blanks(template: Any) -> Any:
    """A generator's own template overrides only the fields that it gives a value."""
    if not isinstance(template, dict):
        return template
    return {key: _without_blanks(value) for key, value in template.items() if value or value == {}}


def _unset_parameter(sync: Sync) -> str | None:
    """A tag that no parameter filled. Values and patches may hold another program's, so few count there."""
    placing = (sync.folder, sync.ref.name, sync.manifest["spec"].get("destination"))
    files = dig(sync.options, "helm", "valueFiles"), {**sync.kustomize, "patches": None}
    elsewhere = re.search(r"<no value>|\{\{ *(metadata|values)\..*?\}\}", str(sync.options))
    return unfilled((placing, files)) or (elsewhere[0] if elsewhere else None)


def _keeps(appset: Manifest, sync: Sync) -> str:
    policy = dig(appset, "spec", "syncPolicy", default={})
    if policy.get("applicationsSync") in ("create-only", "create-update"):
        return f"its ApplicationSet has `applicationsSync: {policy['applicationsSync']}`"
    if sync.keeps_if_deleted and policy.get("preserveResourcesOnDeletion"):
        return "its ApplicationSet has `preserveResourcesOnDeletion`"
    return sync.keeps_if_deleted


def _possible_folders(tree: Tree, appset: Manifest) -> list[str]:
    """The folders of this repo within which the Applications of an unreadable set may have their files."""
    own = dig(appset, "spec", default={})
    if "source" in str(own.get("templatePatch")) or "'template'" in str(own.get("generators")):
        return ["."]
    spec, folders = dig(own, "template", "spec", default={}), _generator_folders(tree, appset)
    blocks = spec.get("sources") or [spec.get("source") or {}]
    for block in blocks:
        url, revision = str(block.get("repoURL")), str(block.get("targetRevision") or "")
        is_elsewhere = "{{" not in url and is_this_repo(tree, url) is False
        # A pull request's own branch or commit does not change with a merge.
        is_pinned = (
            re.search(r"head_|branch", revision) if "{{" in revision else other_revision(tree, revision)
        )
        if block.get("chart") or is_elsewhere or is_pinned:
            continue
        if name := block.get("ref"):
            lent = (str(each) for one in blocks for each in values_at(one, *_LENT_FILES))
            own_files = (
                each.removeprefix(f"${name}/") for each in lent if each.startswith((f"${name}/", "{{"))
            )
            folders |= {_fixed_part(join(".", each)) for each in own_files}
        if block.get("path") or not name:
            path = join(".", str(block.get("path") or "."))
            files = (join(path, str(each)) for each in dig(block, "helm", "valueFiles", default=()))
            folders |= {_fixed_part(each) for each in (path, *files)}
    return sorted(folders) or [""]


def _generator_folders(tree: Tree, appset: Manifest) -> set[str]:
    """Where its git generators look, if they look at this repo."""
    return {
        parent(re.split(r"[*?[{]", join(".", str(dig(rule, "path"))))[0] + "_")
        for git in generators_in(appset.get("spec"), "git")
        if is_this_repo(tree, dig(git, "repoURL")) is not False
        if not other_revision(tree, dig(git, "revision"))
        for rule in values_at(git, "directories") or values_at(git, "files")
    }


def _fixed_part(path: str) -> str:
    """The folder above the first part of a path that a parameter gives."""
    fixed = parent(path.partition(tag)[0] + "_") if (tag := unfilled(path)) else path
    return "." if fixed and escapes(fixed) else fixed


def _live_applications(context: SyncContext, appset: Manifest) -> list[Manifest] | None:
    """The set's Applications as Argo CD made them. None if its cluster was not read, or shows none."""
    state, ref = context.config.state_of(context.host), ref_of(appset)
    return [
        _completed(each, appset)
        for each in (state.of(application.KIND) if state else ())
        for owner in dig(each, "metadata", "ownerReferences", default=())
        if (owner.get("kind"), owner.get("name")) == (ref.kind, ref.name)
        if dig(appset, "metadata", "namespace") in (None, ref_of(each).namespace)
    ] or None


def _completed(live: Manifest, appset: Manifest) -> Manifest:
    """With what was not read put back from the template, where that is the same for every Application."""
    template, patch = dig(appset, "spec", "template"), str(dig(appset, "spec", "templatePatch", default=""))
    for at in source_fields(live):
        for tool, key in _NOT_READ:
            written = value_at(template, (*at, tool, key))
            if "{{" in str(written) or f"{key}:" in patch or f"'{key}'" in _own_templates(appset):
                raise UnreadableSync(
                    f"a generator that only Argo CD can run, and its parameters in `{tool}.{key}`"
                )
            if written is not GONE:
                live = with_value(live, (*at, tool, key), written)
    return live


def _own_templates(appset: Manifest) -> str:
    generators = dig(appset, "spec", "generators", default=())
    return str([dig(options, "template") for each in generators for options in each.values()])
