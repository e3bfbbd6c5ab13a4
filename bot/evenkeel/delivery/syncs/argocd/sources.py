"""One source of an Application: which tool builds it, from which files, and what Argo CD then applies."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from evenkeel.delivery.syncs.overrides import build_with, image_pin, own_kustomization, transformed
from evenkeel.delivery.syncs.sync import Sync, SyncContext
from evenkeel.delivery.this_repo import is_this_repo, repo_root
from evenkeel.edit.yamledit.values import with_value
from evenkeel.git.tree import Tree, escapes, is_glob, join, parent, root_of
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, ref_of, values_at
from evenkeel.render.helm.chart import Chart, InlineValues, Parameter, RemoteChart, ValuesFile, hook_events
from evenkeel.render.manifests import SourceUnread, applied_in, documents, kustomization_file
from evenkeel.render.source import Render, Source

ELSEWHERE = "it is in another repo"
_TOOLS = ("helm", "kustomize", "directory", "plugin")
_NOT_OVERRIDDEN = ("repoURL", "path", "chart", "targetRevision")
_SKIPPED_FILE = b"+argocd:skip-file-rendering"
_HELM_HOOKS = {
    "pre-install": "PreSync",
    "pre-upgrade": "PreSync",
    "post-install": "PostSync",
    "post-upgrade": "PostSync",
    "pre-delete": "PreDelete",
    "post-delete": "PostDelete",
}


def folder_of(block: Any) -> str:
    """The source's path in its git repo. Empty for a chart from a chart repository or a registry."""
    is_remote = block.get("chart") or str(block.get("repoURL")).startswith("oci://")
    return "" if is_remote else posixpath.normpath(str(block.get("path") or "."))


def override_files(folder: str, application: Manifest) -> tuple[str, ...]:
    """The files whose settings replace the Application's own. Image Updater writes the second."""
    names = (".argocd-source.yaml", f".argocd-source-{ref_of(application).name}.yaml")
    return tuple(join(folder, name) for name in names) if folder else ()


def overridden(context: SyncContext, application: Manifest, block: Any) -> dict[str, Any]:
    folder = ""
    with suppress(SourceUnread):
        folder = _located(context, block)
    for file in filter(context.tree.is_file, override_files(folder, application)):
        for patch in documents(context.tree, file)[:1]:
            block = merge_patched(block, {key: patch[key] for key in patch if key not in _NOT_OVERRIDDEN})
    return dict(block)


def merge_patched(value: Any, patch: Any) -> Any:
    """A JSON merge patch, in which null removes a field."""
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    merged = old | {key: merge_patched(old.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in merged.items() if item is not None}


def root_for(context: SyncContext, block: Any) -> str:
    """The root of the source's repo in the tree. Raises `SourceUnread`."""
    return repo_root(context.tree, context.config, block.get("repoURL"), block.get("targetRevision"))


def _located(context: SyncContext, block: Any) -> str:
    return (folder := folder_of(block)) and join(root_for(context, block), folder)


def source_of(context: SyncContext, application: Manifest, block: Any, cluster: str | None) -> Source:
    try:
        tree, folder = context.tree, _located(context, block)
    except SourceUnread as reason:
        return Source("", _files_only(context, application, block), str(reason))
    is_ours = root_of(folder) != "." or (is_this_repo(tree, block.get("repoURL")) if folder else None)
    # Every repo has a root, so that path is no sign that this repo is meant.
    is_absent = is_ours is None and bool(tree.remotes and folder) and not tree.is_dir(folder)
    if is_ours is False or (folder == "." and not is_ours) or is_absent:
        return Source("" if folder == "." else folder, _files_only(context, application, block), ELSEWHERE)
    tools = [key for key in _TOOLS if block.get(key) is not None and (key == "plugin" or _is_set(block[key]))]
    has_kustomization = bool(folder and kustomization_file(tree, folder))
    is_chart = not folder or (tree.is_file(join(folder, "Chart.yaml")) and not has_kustomization)
    try:
        if "plugin" in tools:
            raise SourceUnread("a plugin builds it")
        if len(tools) > 1:
            raise SourceUnread(f"it sets both `{tools[0]}` and `{tools[1]}`, which Argo CD refuses")
        if tools == ["helm"] or (is_chart and not tools):
            return Source(folder, _chart(context, application, block, cluster))
        if not folder:
            raise SourceUnread("it is in a registry")
        if tools == ["kustomize"] and not has_kustomization and tree.is_dir(folder):
            raise SourceUnread(f"it sets `kustomize`, and {folder} has no kustomization")
        if not has_kustomization or tools == ["directory"]:
            _require_plain(directory_files(tree, folder, dig(block, "directory", default={})))
    except SourceUnread as reason:
        return Source(folder, _files_only(context, application, block), str(reason))
    return Source(folder)


def directory_files(tree: Tree, folder: str, options: Mapping[str, Any]) -> list[str]:
    """The files that Argo CD reads from a folder of plain manifests."""

    def is_named(path: str, key: str) -> bool:
        name = path if folder == "." else path[len(folder) + 1 :]
        return any(fnmatchcase(name, each) for each in _alternatives(str(options.get(key) or "")))

    return [
        path
        for path in (tree.files_under(folder) if options.get("recurse") else tree.children(folder))
        if options.get("disableExtensionFilter") or path.endswith((".yaml", ".yml", ".json", ".jsonnet"))
        if tree.is_file(tree.resolve(path) or "")
        if (is_named(path, "include") or not options.get("include")) and not is_named(path, "exclude")
    ]


def kustomize_settings(application: Manifest, block: Any) -> dict[str, Any]:
    """The source's `kustomize` settings, as fields of a kustomization."""
    options = dig(block, "kustomize", default={})
    fields = {
        key: options.get(key) for key in ("namePrefix", "nameSuffix", "namespace", "patches", "components")
    }
    labels, annotations = (dig(options, key, default={}) for key in ("commonLabels", "commonAnnotations"))
    labels = {key: _expanded(value, application, block) for key, value in labels.items()}
    if options.get("commonAnnotationsEnvsubst"):
        annotations = {key: _expanded(value, application, block) for key, value in annotations.items()}
    if options.get("labelWithoutSelector") and labels:
        fields["labels"] = [{"pairs": labels, "includeTemplates": bool(options.get("labelIncludeTemplates"))}]
    else:
        fields["commonLabels"] = labels
    fields["commonAnnotations"] = annotations
    fields["images"] = [
        image_pin(_expanded(each, application, block)) for each in options.get("images") or ()
    ]
    fields["replicas"] = [
        {"name": each["name"], "count": int(each["count"])} for each in options.get("replicas") or ()
    ]
    return {key: value for key, value in fields.items() if value}


def values_sources(application: Manifest, block: Any) -> list[Any]:
    """The Application's other sources that this one takes values files from."""
    names = {str(each).partition("/")[0] for each in dig(block, "helm", "valueFiles", default=())}
    return [each for each in values_at(application, "spec.sources") if f"${dig(each, 'ref')}" in names]


def _is_set(options: Any) -> bool:
    return any(map(_is_set, options.values())) if isinstance(options, dict) else bool(options)


def _require_plain(files: list[str]) -> None:
    for path in files:
        if path.endswith(".jsonnet"):
            raise SourceUnread(f"{path} is Jsonnet")
        if posixpath.basename(path) in ("kustomization.yaml", "kustomization.yml"):
            raise SourceUnread(f"Argo CD would apply {path} as a manifest, and not build it")


def _alternatives(pattern: str) -> list[str]:
    """`*.{yaml,yml}` as two patterns."""
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    choices = (pattern[: found.start()] + each + pattern[found.end() :] for each in found[1].split(","))
    return [one for each in choices for one in _alternatives(each)]


def _chart(context: SyncContext, application: Manifest, block: Any, cluster: str | None) -> Chart:
    helm, remote = dig(block, "helm", default={}), None
    if not folder_of(block):
        url = str(block.get("repoURL"))
        version = str(block.get("targetRevision") or "")
        remote = RemoteChart(url if "://" in url else f"oci://{url}", str(block.get("chart") or ""), version)
    values: list[ValuesFile | InlineValues | Parameter] = [*_values_files(context, application, block)]
    if helm.get("valuesObject") is not None:
        values.append(InlineValues.of(helm["valuesObject"]))
    elif helm.get("values"):
        values.append(InlineValues(str(helm["values"])))
    for each in helm.get("parameters") or ():
        value = _expanded(each.get("value", ""), application, block)
        # Argo CD escapes commas, except in a `{list}`.
        value = value if re.fullmatch(r"\{.*\}", value, re.DOTALL) else re.sub(r"(?<!\\),", r"\\,", value)
        values.append(Parameter(str(each["name"]), value, "set-string" if each.get("forceString") else "set"))
    for each in helm.get("fileParameters") or ():
        file = _file(context, application, block, each["path"])
        values.append(Parameter(str(each["name"]), file, "set-file"))
    return Chart(
        str(helm.get("releaseName") or ref_of(application).name),
        str(helm.get("namespace") or dig(application, "spec", "destination", "namespace") or "default"),
        tuple(values),
        remote,
        cluster or "",
        str(helm.get("kubeVersion") or ""),
        tuple(map(str, helm.get("apiVersions") or ())),
        crds=not helm.get("skipCrds"),
        validate=not helm.get("skipSchemaValidation"),
    )


def _files_only(context: SyncContext, application: Manifest, block: Any) -> Chart | None:
    """For an unread source, a chart that names those of its values files that are in this repo."""
    files = []
    for name in dig(block, "helm", "valueFiles", default=()):
        with suppress(SourceUnread):
            files.append(ValuesFile(_file(context, application, block, name)))
    return Chart("", values=tuple(files)) if files else None


def _values_files(context: SyncContext, application: Manifest, block: Any) -> Iterator[ValuesFile]:
    tree, names = context.tree, dig(block, "helm", "valueFiles", default=())
    in_chart = [name for name in names if not folder_of(block) and not re.match(r"\$[\w-]+/|\w+://", name)]
    paths = [name if name in in_chart else _file(context, application, block, name) for name in names]
    found: list[str] = []
    for path in paths:
        folders, name = tree.glob(parent(path)) if is_glob(path) else (), posixpath.basename(path)
        members = (each for folder in folders for each in tree.children(folder) if each not in paths)
        found += [each for each in members if fnmatchcase(posixpath.basename(each), name)] or [path]
    for path in dict.fromkeys(found):
        yield ValuesFile(path, bool(dig(block, "helm", "ignoreMissingValueFiles")), path in in_chart)


def _file(context: SyncContext, application: Manifest, block: Any, name: str) -> str:
    """A file that a chart is given, from the repo's root."""
    first, _, rest = name.partition("/")
    others = dig(application, "spec", "sources", default=())
    if other := next((each for each in others if first == f"${dig(each, 'ref')}"), None):
        if root_for(context, other) == "." and is_this_repo(context.tree, other.get("repoURL")) is False:
            raise SourceUnread(f"its values file {name} is in another repo")
        name = f"/{rest}"
    elif "://" in name:
        raise SourceUnread("one of its values files is at a URL")
    elif not folder_of(block):
        raise SourceUnread(f"its file {name} is inside the remote chart")
    path = _expanded(name, application, block)
    path = join(".", path.lstrip("/")) if path.startswith("/") else join(folder_of(block), path)
    if escapes(path):
        raise SourceUnread(f"its values file {name} is outside the repo")
    return join(root_for(context, other or block), path)


def _expanded(text: object, application: Manifest, block: Any) -> str:
    """With Argo CD's build environment. The revision differs with each commit, so zeros stand for it."""
    known = {
        "NAME": ref_of(application).name,
        "NAMESPACE": dig(application, "spec", "destination", "namespace"),
        "PROJECT_NAME": dig(application, "spec", "project"),
        "REVISION": "0" * 40,
        "REVISION_SHORT": "0" * 7,
        "REVISION_SHORT_8": "0" * 8,
        "SOURCE_REPO_URL": block.get("repoURL"),
        "SOURCE_PATH": block.get("path"),
        "SOURCE_TARGET_REVISION": block.get("targetRevision"),
    }
    values = {f"ARGOCD_APP_{name}": value for name, value in known.items()} | {"$": "$"}
    return re.sub(
        r"\$(\w+|\$)|\$\{(.*?)\}", lambda each: str(values.get(each[1] or each[2]) or ""), str(text)
    )


def render_sync(tree: Tree, config: Config, sync: Sync) -> Render:
    namespace = dig(sync.manifest, "spec", "destination", "namespace")

    def applied(ref: Ref, manifest: Manifest) -> Manifest | None:
        if hook_types(manifest) == {"Skip"}:
            return None
        is_open = namespace and ref.namespace and not dig(manifest, "metadata", "namespace")
        return with_value(manifest, ("metadata", "namespace"), namespace) if is_open else manifest

    return transformed(_built(tree, config, sync), applied)


def hook_types(manifest: Manifest) -> set[str]:
    """When Argo CD runs the object as a hook; empty for an ordinary object."""
    if own := dig(annotations_of(manifest), "argocd.argoproj.io/hook"):
        return {each.strip() for each in str(own).split(",")}
    events = hook_events(manifest) - {"crd-install"}
    return {_HELM_HOOKS[each] for each in events if each in _HELM_HOOKS} or ({"Skip"} if events else set())


def _built(tree: Tree, config: Config, sync: Sync) -> Render:
    if sync.source.chart:
        return sync.source.render(tree, config)
    options = dig(sync.options, "directory", default={})
    if kustomization_file(tree, sync.folder) and not (options.get("include") or options.get("exclude")):
        return build_with(tree, config, sync.folder, _edited(own_kustomization(tree, sync.folder), sync))
    files = config.kustomize.without_snapshots(directory_files(tree, sync.folder, options))
    tree.read_ahead(files)
    kept = (path for path in files if _SKIPPED_FILE not in tree.read(tree.resolve(path) or path))
    return Render({ref: each for path in kept for ref, each in applied_in(tree, path)})


def _edited(own: dict[str, Any], sync: Sync) -> dict[str, Any]:
    """The kustomization after the `kustomize edit` commands that Argo CD runs."""
    fields = dict(own)
    for key, value in sync.kustomize.items():
        if key in ("images", "replicas"):
            by_name = {str(dig(each, "name")): each for each in (*(own.get(key) or ()), *value)}
            fields[key] = [by_name[name] for name in sorted(by_name)]
        elif isinstance(value, list):
            old = own.get(key) or []
            fields[key] = [*old, *(each for each in value if key != "components" or each not in old)]
        else:
            fields[key] = (own.get(key) or {}) | value if isinstance(value, dict) else value
    return fields
