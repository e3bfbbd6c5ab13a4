"""One source of an Application: which tool builds it, from which files, and what Argo CD then applies."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from evenkeel.delivery.syncs.sync import (
    Sync,
    SyncContext,
    build_with,
    image_pin,
    own_kustomization,
    transformed,
)
from evenkeel.delivery.this_repo import is_this_repo, repo_root
from evenkeel.edit.values import with_value
from evenkeel.git.tree import Tree, escapes, inside, is_glob, join, parent, root_of
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, ref_of, values_at
from evenkeel.render.helm.chart import Chart, InlineValues, Parameter, RemoteChart, ValuesFile, hook_events
from evenkeel.render.inputs import as_seen_from, named_paths
from evenkeel.render.manifests import SourceUnread, applied_in, documents, kustomization_file
from evenkeel.render.source import Render, Source

ELSEWHERE = "it is in another repo"
_TOOLS = ("helm", "kustomize", "directory")
_OF_A_REMOTE_CHART = ("repoURL", "chart", "targetRevision")
_FIXED = ("path", *_OF_A_REMOTE_CHART)
"""What an override file cannot change."""
_AS_IN_A_KUSTOMIZATION = ("namePrefix", "nameSuffix", "namespace", "patches", "components")
_VARIABLE = re.compile(r"\$(\w+|\$)|\$\{(.*?)\}")
_UPWARD = re.compile(r"(?:\.\./)+[\w./-]*")
_IS_JSONNET = "is Jsonnet"
_SKIPPED_FILE = b"+argocd:skip-file-rendering"
_HELM_HOOKS = {
    "pre-install": "PreSync",
    "pre-upgrade": "PreSync",
    "post-install": "PostSync",
    "post-upgrade": "PostSync",
    "pre-delete": "PreDelete",
    "post-delete": "PostDelete",
}


@dataclass(frozen=True)
class SourceBlock:
    """An Application's `source`, or one of its `sources`."""

    context: SyncContext
    application: Manifest
    fields: Manifest

    @property
    def path(self) -> str:
        """Its folder in its git repo. Empty for a chart from a chart repository or a registry."""
        is_remote = self.fields.get("chart") or str(self.fields.get("repoURL")).startswith("oci://")
        return "" if is_remote else posixpath.normpath(str(self.fields.get("path") or "."))

    def override_files(self, folder: str) -> tuple[str, ...]:
        """The files whose settings replace the Application's own. Image Updater writes the second."""
        names = (".argocd-source.yaml", f".argocd-source-{ref_of(self.application).name}.yaml")
        return tuple(join(folder, name) for name in names) if folder else ()

    def overridden(self) -> "SourceBlock":
        tree, fields, folder = self.context.tree, self.fields, ""
        with suppress(SourceUnread):
            folder = self._folder()
        for file in filter(tree.is_file, self.override_files(folder)):
            for patch in documents(tree, file)[:1]:
                fields = merge_patched(fields, {key: patch[key] for key in patch if key not in _FIXED})
        return replace(self, fields=fields)

    def source(self, cluster: str | None) -> Source:
        folder = ""
        try:
            folder = self._folder()
            if self._is_elsewhere(folder):
                return Source("" if folder == "." else folder, self._files_only(), ELSEWHERE)
            return Source(folder, self._chart(cluster) if self._is_for_helm(folder) else None)
        except SourceUnread as reason:
            return Source(folder, self._files_only(), str(reason))

    def kustomize_settings(self) -> dict[str, Any]:
        """Its `kustomize` settings, as fields of a kustomization."""
        options = dig(self.fields, "kustomize", default={})
        fields = {key: options.get(key) for key in _AS_IN_A_KUSTOMIZATION}
        labels, annotations = (dig(options, key, default={}) for key in ("commonLabels", "commonAnnotations"))
        labels = {key: self._expanded(value) for key, value in labels.items()}
        if options.get("commonAnnotationsEnvsubst"):
            annotations = {key: self._expanded(value) for key, value in annotations.items()}
        if options.get("labelWithoutSelector") and labels:
            in_templates = bool(options.get("labelIncludeTemplates"))
            fields["labels"] = [{"pairs": labels, "includeTemplates": in_templates}]
        else:
            fields["commonLabels"] = labels
        fields["commonAnnotations"] = annotations
        fields["images"] = [image_pin(self._expanded(each)) for each in options.get("images") or ()]
        counts = options.get("replicas") or ()
        fields["replicas"] = [{"name": each["name"], "count": int(each["count"])} for each in counts]
        return {key: value for key, value in fields.items() if value}

    def _root(self, source: Manifest) -> str:
        """The root of a source's repo in the tree. Raises `SourceUnread`."""
        tree, config = self.context.tree, self.context.config
        return repo_root(tree, config, source.get("repoURL"), source.get("targetRevision"))

    def _folder(self) -> str:
        return self.path and join(self._root(self.fields), self.path)

    def _is_elsewhere(self, folder: str) -> bool:
        """Whether it is in a git repo that is neither this one nor under `repos`."""
        if not folder or root_of(folder) != ".":
            return False
        tree = self.context.tree
        if (is_ours := is_this_repo(tree, self.fields.get("repoURL"))) is not None:
            return not is_ours
        # Every repo has a root, so that path is no sign that this repo is meant.
        return folder == "." or bool(tree.remotes and not tree.is_dir(folder))

    def _is_for_helm(self, folder: str) -> bool:
        """Picks the tool as Argo CD does. Raises `SourceUnread` where evenkeel cannot do what that does."""
        tree, tools = self.context.tree, [key for key in _TOOLS if _is_set(self.fields.get(key))]
        has_kustomization = bool(folder and kustomization_file(tree, folder))
        is_chart = not folder or (tree.is_file(join(folder, "Chart.yaml")) and not has_kustomization)
        if self.fields.get("plugin") is not None:
            raise SourceUnread("a plugin builds it")
        if len(tools) > 1:
            raise SourceUnread(f"it sets both `{tools[0]}` and `{tools[1]}`, which Argo CD refuses")
        if tools == ["helm"] or (is_chart and not tools):
            return True
        if not folder:
            raise SourceUnread("it is in a registry")
        if tools == ["kustomize"] and not has_kustomization and tree.is_dir(folder):
            raise SourceUnread(f"it sets `kustomize`, and {folder} has no kustomization")
        if not has_kustomization or tools == ["directory"]:
            _require_plain(_directory_files(tree, folder, dig(self.fields, "directory", default={})))
        return False

    def _chart(self, cluster: str | None) -> Chart:
        helm, remote = dig(self.fields, "helm", default={}), None
        if not self.path:
            url, name, version = (str(self.fields.get(key) or "") for key in _OF_A_REMOTE_CHART)
            remote = RemoteChart(url if "://" in url else f"oci://{url}", name, version)
        values: list[ValuesFile | InlineValues | Parameter] = [*self._values_files()]
        if helm.get("valuesObject") is not None:
            values.append(InlineValues.of(helm["valuesObject"]))
        elif helm.get("values"):
            values.append(InlineValues(str(helm["values"])))
        for each in helm.get("parameters") or ():
            name, value = str(each["name"]), self._expanded(each.get("value", ""))
            # Argo CD escapes commas, except in a `{list}`.
            if not re.fullmatch(r"\{.*\}", value, re.DOTALL):
                value = re.sub(r"(?<!\\),", r"\\,", value)
            values.append(Parameter(name, value, "set-string" if each.get("forceString") else "set"))
        for each in helm.get("fileParameters") or ():
            values.append(Parameter(str(each["name"]), self._file(each["path"]), "set-file"))
        namespace = helm.get("namespace") or dig(self.application, "spec", "destination", "namespace")
        return Chart(
            str(helm.get("releaseName") or ref_of(self.application).name),
            str(namespace or "default"),
            tuple(values),
            remote,
            cluster or "",
            str(helm.get("kubeVersion") or ""),
            tuple(map(str, helm.get("apiVersions") or ())),
            crds=not helm.get("skipCrds"),
            validate=not helm.get("skipSchemaValidation"),
        )

    def _files_only(self) -> Chart | None:
        """For an unread source, a chart that names those of its values files that are in this repo."""
        files = []
        for name in dig(self.fields, "helm", "valueFiles", default=()):
            with suppress(SourceUnread):
                files.append(ValuesFile(self._file(name)))
        return Chart("", values=tuple(files)) if files else None

    def _values_files(self) -> Iterator[ValuesFile]:
        tree, names = self.context.tree, dig(self.fields, "helm", "valueFiles", default=())
        in_chart = [name for name in names if not self.path and not re.match(r"\$[\w-]+/|\w+://", name)]
        paths = [name if name in in_chart else self._file(name) for name in names]
        found: list[str] = []
        for path in paths:
            folders, name = tree.glob(parent(path)) if is_glob(path) else (), posixpath.basename(path)
            members = (each for folder in folders for each in tree.children(folder) if each not in paths)
            found += [each for each in members if fnmatchcase(posixpath.basename(each), name)] or [path]
        is_optional = bool(dig(self.fields, "helm", "ignoreMissingValueFiles"))
        return (ValuesFile(path, is_optional, path in in_chart) for path in dict.fromkeys(found))

    def _file(self, name: str) -> str:
        """A file that a chart is given, from the repo's root."""
        first, _, rest = name.partition("/")
        others = values_at(self.application, "spec.sources")
        if other := next((each for each in others if first == f"${dig(each, 'ref')}"), None):
            if self._root(other) == "." and is_this_repo(self.context.tree, other.get("repoURL")) is False:
                raise SourceUnread(f"its values file {name} is in another repo")
            name = f"/{rest}"
        elif "://" in name:
            raise SourceUnread("one of its values files is at a URL")
        elif not self.path:
            raise SourceUnread(f"its file {name} is inside the remote chart")
        path = self._expanded(name)
        path = join(".", path.lstrip("/")) if path.startswith("/") else join(self.path, path)
        if escapes(path):
            raise SourceUnread(f"its values file {name} is outside the repo")
        return join(self._root(other or self.fields), path)

    def _expanded(self, text: object) -> str:
        """With Argo CD's build environment. The revision differs with each commit, so zeros stand for it."""
        known = {
            "NAME": ref_of(self.application).name,
            "NAMESPACE": dig(self.application, "spec", "destination", "namespace"),
            "PROJECT_NAME": dig(self.application, "spec", "project"),
            "REVISION": "0" * 40,
            "REVISION_SHORT": "0" * 7,
            "REVISION_SHORT_8": "0" * 8,
            "SOURCE_REPO_URL": self.fields.get("repoURL"),
            "SOURCE_PATH": self.fields.get("path"),
            "SOURCE_TARGET_REVISION": self.fields.get("targetRevision"),
        }
        values = {f"ARGOCD_APP_{name}": value for name, value in known.items()} | {"$": "$"}
        return _VARIABLE.sub(lambda each: str(values.get(each[1] or each[2]) or ""), str(text))


def merge_patched(value: Any, patch: Any) -> Any:
    """A JSON merge patch, in which null removes a field."""
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    merged = old | {key: merge_patched(old.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in merged.items() if item is not None}


def _directory_files(tree: Tree, folder: str, options: Mapping[str, Any]) -> list[str]:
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


def values_sources(application: Manifest, block: Any) -> list[Any]:
    """The Application's other sources that this one takes values files from."""
    names = {str(each).partition("/")[0] for each in dig(block, "helm", "valueFiles", default=())}
    return [each for each in values_at(application, "spec.sources") if f"${dig(each, 'ref')}" in names]


def _is_set(options: Any) -> bool:
    return any(map(_is_set, options.values())) if isinstance(options, dict) else bool(options)


def _require_plain(files: list[str]) -> None:
    for path in files:
        if path.endswith(".jsonnet"):
            raise SourceUnread(f"{path} {_IS_JSONNET}")
        if posixpath.basename(path) in ("kustomization.yaml", "kustomization.yml"):
            raise SourceUnread(f"Argo CD would apply {path} as a manifest, and not build it")


def _alternatives(pattern: str) -> list[str]:
    """`*.{yaml,yml}` as two patterns."""
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    choices = (pattern[: found.start()] + each + pattern[found.end() :] for each in found[1].split(","))
    return [one for each in choices for one in _alternatives(each)]


def render_sync(tree: Tree, config: Config, sync: Sync) -> Render:
    namespace = dig(sync.manifest, "spec", "destination", "namespace")

    def applied(ref: Ref, manifest: Manifest) -> Manifest | None:
        if hook_types(manifest) == {"Skip"}:
            return None
        is_open = namespace and ref.namespace and ref.name and not dig(manifest, "metadata", "namespace")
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
    if (listed := _plain_files(tree, sync)) is None:
        return build_with(tree, config, sync.folder, _edited(own_kustomization(tree, sync.folder), sync))
    files = config.kustomize.without_snapshots(listed)
    tree.read_ahead(files)
    kept = (path for path in files if _SKIPPED_FILE not in tree.read(tree.resolve(path) or path))
    return Render({ref: each for path in kept for ref, each in applied_in(tree, path)})


def _plain_files(tree: Tree, sync: Sync) -> list[str] | None:
    """None if Argo CD builds the folder with kustomize."""
    options = dig(sync.options, "directory", default={})
    if kustomization_file(tree, sync.folder) and not (dig(options, "include") or dig(options, "exclude")):
        return None
    return _directory_files(tree, sync.folder, options)


def further_files(tree: Tree, sync: Sync) -> list[str]:
    """Argo CD lists a folder by rules of its own, and an Application's patches may be in files."""
    if sync.source.unread:
        return tree.cache.get((_imported, sync.source, repr(sync.options)), lambda: _imported(tree, sync))
    seen = as_seen_from(tree, sync.folder)
    key = (further_files, sync.folder, repr(sync.options.get("directory")))
    listed = seen.cache.get(key, lambda: set(_plain_files(seen, sync) or ()) - sync.source.files(seen))
    patches = (join(sync.folder, name) for name in named_paths(sync.kustomize.get("patches")))
    return [*listed, *filter(tree.is_file, patches)]


def _imported(tree: Tree, sync: Sync) -> list[str]:
    """What Jsonnet or a plugin is seen to read outside its folder: libraries, and paths that lead up."""
    is_program = sync.options.get("plugin") is not None or sync.source.unread.endswith(_IS_JSONNET)
    if not is_program or sync.folder in ("", ".") or kustomization_file(tree, sync.folder):
        return []
    libraries = map(str, values_at(sync.options, "directory.jsonnet.libs"))
    paths = [sync.folder, *(join(root_of(sync.folder), each.lstrip("/")) for each in libraries)]
    paths += (join(sync.folder, each) for each in _UPWARD.findall(str(sync.options.get("plugin"))))
    found: set[str] = set()
    for path in paths:
        is_above = path != sync.folder and inside(sync.folder, path)
        files = set() if is_above or escapes(path) else set(tree.files_under(path)) - found
        found |= files
        tree.read_ahead(files)
        for file in (each for each in files if not each.endswith(".md")):
            named = _UPWARD.findall(tree.read(file).decode(errors="replace"))
            paths += (join(parent(file), each) for each in named)
    return sorted(found)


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
