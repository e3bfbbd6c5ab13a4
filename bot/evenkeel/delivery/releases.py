"""What a HelmRelease installs: its chart, rendered with its values and passed through its post-renderers."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from evenkeel.delivery.desired import declared
from evenkeel.delivery.management import MANAGEMENT, management_objects
from evenkeel.delivery.syncs.flux.artifacts import artifact_of, source_ref
from evenkeel.delivery.syncs.flux.kustomization import with_metadata
from evenkeel.delivery.syncs.sync import SyncContext
from evenkeel.delivery.syncs.unread import chart_replaced
from evenkeel.edit.values import with_value
from evenkeel.git.tree import Tree, join, root_of
from evenkeel.graph.masking import RANDOM, sops_ciphertext
from evenkeel.graph.pairing import likeness
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import produced_by
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import Declared, cached
from evenkeel.model.change import Change, Place, changes_between
from evenkeel.model.config import Config
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, dig, leaves, pod_spec, ref_of, values_at
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render
from evenkeel.render.helm.chart import Chart, InlineValues, Parameter, RemoteChart, ValuesFile, hook_events
from evenkeel.render.helm.files import folder_files, mapping_in, merged
from evenkeel.render.manifests import RenderError, SourceUnread, as_kustomization
from evenkeel.render.source import Render, Source

_MAX_NAME = 53
_ON_DELETE = frozenset({"pre-delete", "post-delete"})
_CONTENT = (
    *("data", "stringData", "spec.url", "spec.ref"),
    *("spec.encryptedData", "spec.data", "spec.dataFrom", "spec.target.template"),
)
"""What a release reads of a ConfigMap, a Secret, a source, or an object that makes a Secret."""
# It looks like a variable that was left as written, so that both are found in the same way.
SECRET_VALUE = "${secret}"


@cached
def release_objects(tree: Tree, config: Config, cluster: str, ref: Ref, with_crds: bool = True) -> Render:
    """What a HelmRelease installs on the cluster. `with_crds` is about the chart's `crds/` folder."""
    if (release := declared(tree, config, cluster).get(ref)) is None:
        return Render(unread=f"the repo does not declare it on {cluster}")
    source = _declared_source(tree, config, cluster, ref)
    if source.chart and not with_crds:
        source = replace(source, chart=replace(source.chart, crds=False))
    if (result := source.render(tree, config)).unread or not source.chart:
        return result
    objects = result.objects
    try:
        for each in dig(release, "spec", "postRenderers", default=()):
            objects = _post_rendered(objects, dig(each, "kustomize", default={}), config)
    except RenderError as error:
        return Render(unread=f"a post-renderer fails: {error}")
    installed = {}
    for name, manifest in objects.items():
        if name.namespace and not dig(manifest, "metadata", "namespace"):
            manifest = with_value(manifest, ("metadata", "namespace"), source.chart.namespace)
        if _has_unknown_size(manifest):
            return Render(unread=f"the size of {name.name} comes from a value that the repo does not show")
        manifest = with_metadata(manifest, dig(release, "spec", "commonMetadata", default={}))
        installed[ref_of(manifest)] = manifest
    return Render(installed)


def release_source(
    tree: Tree, config: Config, cluster: str, release: Manifest, *, only_files: bool = False
) -> Source:
    """With `only_files` it names the chart and its files even where the values cannot be known."""
    ref, spec = ref_of(release), dig(release, "spec", default={})
    beside, install = _beside(tree, config, cluster, release), dig(spec, "install", default={})
    try:
        folder, remote, files = _chart(SyncContext(tree, config, beside), release)
        own = join(folder or ".", "values.yaml")
        if files and not only_files and all(each.path != own for each in files):
            raise SourceUnread(
                "its `valuesFiles` leave out the chart's own values.yaml, which Helm always reads"
            )
        chart = Chart(
            release_name(release),
            str(spec.get("targetNamespace") or ref.namespace),
            (*files, *([] if only_files else _in_effect(list(_values(release, beside))))),
            remote,
            cluster,
            crds=install.get("crds", "Skip" if install.get("skipCRDs") else "") != "Skip",
            hooks=not install.get("disableHooks"),
            validate=not install.get("disableSchemaValidation"),
        )
    except SourceUnread as reason:
        return Source("", unread=str(reason), name=str(ref))
    except (AttributeError, TypeError):
        return Source("", unread="it has a field of the wrong type", name=str(ref))
    return Source(folder, chart, name=str(ref))


def _beside(tree: Tree, config: Config, cluster: str, release: Manifest) -> Objects:
    """The objects that the release's controller is given."""
    is_on_hub = dig(release, "spec", "kubeConfig")
    return management_objects(tree, config) if is_on_hub else declared(tree, config, cluster)


@cached
def _declared_source(tree: Tree, config: Config, cluster: str, ref: Ref) -> Source:
    return release_source(tree, config, cluster, declared(tree, config, cluster)[ref])


def release_name(release: Manifest) -> str:
    """Flux shortens a name that is too long for Helm, and ends it with a hash."""
    namespace, own = dig(release, "spec", "targetNamespace"), ref_of(release).name
    name = str(dig(release, "spec", "releaseName") or (f"{namespace}-{own}" if namespace else own))
    if len(name) <= _MAX_NAME:
        return name
    return f"{name[: _MAX_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _chart(context: SyncContext, release: Manifest) -> tuple[str, RemoteChart | None, list[ValuesFile]]:
    """The chart's folder in the repo or its address, and the values files that its source merges into it."""
    beside = context.objects
    namespace, spec = ref_of(release).namespace, dig(release, "spec", "chart", "spec", default={})
    if reference := dig(release, "spec", "chartRef"):
        ref = source_ref(reference, namespace)
        if ref.kind == "ExternalArtifact":
            return _folder(context, ref, "."), None, []
        namespace, spec = ref.namespace, _spec_of(ref, beside)
        if ref.kind == "OCIRepository":
            versions = (dig(spec, "ref", key) for key in ("digest", "semver", "tag"))
            if dig(spec, "ref", "semverFilter"):
                raise SourceUnread(f"{ref} picks its version with a `semverFilter`")
            return "", RemoteChart(str(spec.get("url")), "", str(next(filter(None, versions), "latest"))), []
    ref, name = source_ref(spec.get("sourceRef"), namespace), str(spec.get("chart"))
    optional, paths = bool(spec.get("ignoreMissingValuesFiles")), spec.get("valuesFiles") or ()
    if ref.kind == "HelmRepository":
        url, version = str(_spec_of(ref, beside).get("url")), str(spec.get("version") or "*")
        folder, remote = "", RemoteChart(url, name, version.strip("*") and version)
    else:
        folder, remote = _folder(context, ref, name), None
    files = [ValuesFile(join(root_of(folder), str(path)), optional, in_chart=bool(remote)) for path in paths]
    return folder, remote, files


def _spec_of(ref: Ref, beside: Objects) -> Manifest:
    if ref not in beside:
        raise SourceUnread(f"the repo does not declare {ref} there")
    return dict(dig(beside[ref], "spec", default={}))


def _folder(context: SyncContext, ref: Ref, path: str) -> str:
    artifact = artifact_of(context, ref, path)
    if reason := artifact.unread or artifact.held:
        raise SourceUnread(reason)
    if not context.tree.is_file(join(artifact.folder, "Chart.yaml")):
        raise SourceUnread(f"{artifact.folder} is not a chart in this repo")
    return artifact.folder


def _values(release: Manifest, beside: Objects) -> Iterator[InlineValues | Parameter]:
    """`valuesFrom`, then `values`. A Secret's one value is a placeholder, and its whole file is unread."""
    for each in dig(release, "spec", "valuesFrom", default=()):
        ref = Ref(str(each.get("kind")), ref_of(release).namespace, str(each.get("name")))
        key, path = each.get("valuesKey") or "values.yaml", each.get("targetPath")
        is_hidden = ref.kind == "Secret" or ref not in beside or sops_ciphertext(beside[ref])
        text = None if is_hidden else dig(beside[ref], "data", key)
        if is_hidden and path:
            yield Parameter(str(path), SECRET_VALUE, "set-literal")
        elif ref.kind == "Secret":
            raise SourceUnread(f"it takes values from {ref}, and evenkeel does not read a Secret's values")
        elif text is None and (is_hidden or not each.get("optional")):
            raise SourceUnread(f"it takes values from {ref}, whose {key} the repo does not show")
        elif text is not None:
            yield _parameter(str(path), str(text), each.get("literal")) if path else InlineValues(str(text))
    yield InlineValues.of(dig(release, "spec", "values", default={}))


def _in_effect(layers: list[InlineValues | Parameter]) -> list[InlineValues | Parameter]:
    """Without each `targetPath` that Flux overwrites. Helm would let a parameter win over every file.

    This repeats Flux's merge, with each parameter standing for its own value. A later file wins over it.
    So do the inline values, which come last, unless it was written into a mapping that only they hold:
    Flux's merge then shares that mapping with them, and so does `merged`.
    """
    if not any(isinstance(each, Parameter) for each in layers):
        return layers
    result: Any = {}
    *earlier, inline = (each if isinstance(each, Parameter) else _parsed(each) for each in layers)
    for layer in earlier:
        node = result = merged(result, inline if isinstance(layer, Parameter) else layer)
        if isinstance(layer, Parameter):
            path, is_item, _ = layer.name.partition("[")
            *parents, last = (key.replace("\\", "") for key in re.split(r"(?<!\\)\.", path))
            for key in parents:
                if not isinstance(node.get(key), dict):
                    node[key] = {}
                node = node[key]
            if is_item and isinstance(node.get(last), list):
                node[last].append(layer)
            else:
                node[last] = [layer] if is_item else layer
    left = [merged(result, inline)]
    for each in left:
        left += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
    return [each for each in layers if not isinstance(each, Parameter) or each in left]


def _parsed(values: InlineValues) -> dict[str, Any]:
    try:
        found = next(iter(parse_yaml(values.text, "")), None) or {}
    except BadInput:
        found = None
    if not isinstance(found, dict):
        raise SourceUnread("one of its `valuesFrom` is not a YAML mapping")
    return deepcopy(found)


def _parameter(path: str, text: str, is_literal: object) -> Parameter:
    if is_literal:
        return Parameter(path, text, "set-literal")
    is_quoted = text[:1] in ("'", '"') and text.endswith(text[0])
    return Parameter(path, text.strip("'\""), "set-string") if is_quoted else Parameter(path, text)


def _post_rendered(objects: Objects, settings: Manifest, config: Config) -> Objects:
    fields = {key: settings[key] for key in ("patches", "images") if settings.get(key)}
    if not (fields and objects):
        return objects
    files = as_kustomization("postRenderers", objects, fields)
    return render(Tree.holding(files), "postRenderers", config.kustomize)


def _has_unknown_size(manifest: Manifest) -> bool:
    resources = [each.get("resources") for each in containers_of(pod_spec(manifest))]
    return "${" in str([dig(manifest, "spec", "replicas"), resources])


@cached
def release_of(tree: Tree, config: Config, cluster: str, ref: Ref) -> Ref | None:
    """The HelmRelease that installs the object. None for one that the repo declares itself, or not at all."""
    objects = declared(tree, config, cluster)
    if ref in objects:
        return None
    releases = [
        each
        for each in objects
        if each.kind_key == "HelmRelease"
        if dig(objects[each], "spec", "targetNamespace", default=each.namespace) == ref.namespace
    ]
    # Each costs a render, and a chart names its objects for the release.
    releases.sort(key=lambda each: -likeness(each, ref))
    return next(
        (each for each in releases if ref in release_objects(tree, config, cluster, each).objects), None
    )


def declared_with(tree: Tree, config: Config, cluster: str, ref: Ref) -> Objects:
    """What the repo declares on the cluster, and all that the HelmRelease with this object installs."""
    release = release_of(tree, config, cluster, ref)
    return _with_release(tree, config, cluster, release) if release else declared(tree, config, cluster)


@cached
def _with_release(tree: Tree, config: Config, cluster: str, release: Ref) -> Objects:
    return Declared(
        {**release_objects(tree, config, cluster, release).objects, **declared(tree, config, cluster)}
    )


def changes_within(
    before: Tree, after: Tree, config: Config, changes: Iterable[Change]
) -> tuple[list[Change], list[Remark]]:
    """What HelmReleases install differently, and a question for each such chart that is unread."""
    found, questions = list[Change](), []
    for cluster, ref in changed_releases(before, after, config, {each.cluster for each in changes}):
        old, new = (release_objects(tree, config, cluster, ref) for tree in (before, after))
        if reason := new.unread or old.unread:
            text = (
                f"The chart of {ref} cannot be rendered for {cluster}: {reason.rstrip('.')}. "
                "What changes there is unchecked. Is that safe?"
            )
            questions.append(Remark("unknown", "source-unread", text, f"{ref} {cluster}"))
            was, now = (_declared_source(tree, config, cluster, ref) for tree in (before, after))
            questions += chart_replaced(ref, cluster, [was], [now])
        else:
            found += changes_between(cluster, old.objects, new.objects)
            questions += _not_rebuilt(before, after, config, cluster, ref)
            had, has = (_chart_name(tree, config, cluster, ref) for tree in (before, after))
            if had != has:
                text = f"On {cluster}, {ref} gets the chart {has} in place of {had}. Flux then uninstalls it,"
                text += " with the claims in its chart, and installs it anew. Is that meant?"
                questions.append(Remark("unknown", "reinstall", text, f"{ref} {cluster} {has}"))
    return found, questions


def _chart_name(tree: Tree, config: Config, cluster: str, ref: Ref) -> object:
    source = _declared_source(tree, config, cluster, ref)
    if remote := source.chart and source.chart.remote:
        return remote.name or remote.repository.rstrip("/").rpartition("/")[2]
    return mapping_in(folder_files(tree, source.path, whole=False), "Chart.yaml", source.path).get("name")


def _not_rebuilt(before: Tree, after: Tree, config: Config, cluster: str, ref: Ref) -> Iterator[Remark]:
    """By default Flux packages a chart from git, with its `valuesFiles`, only when it has a new version."""
    old, new = (
        dig(declared(tree, config, cluster)[ref], "spec", "chart", "spec") for tree in (before, after)
    )
    source = _declared_source(after, config, cluster, ref)
    is_same_chart = source.path == _declared_source(before, config, cluster, ref).path and old == new
    if not (new and source.path and is_same_chart) or new.get("reconcileStrategy") == "Revision":
        return
    if source.files(after).union(source.files(before)).isdisjoint(after.changes_since(before)):
        return
    charts = (folder_files(tree, source.path, whole=False) for tree in (before, after))
    was, now = (mapping_in(each, "Chart.yaml", source.path).get("version") for each in charts)
    if was == now and source.render(before, config) != source.render(after, config):
        text = (
            f"{ref} on {cluster} will not get the edit of {source.path} or of its values files: Flux waits "
            f"for another version than {now} in Chart.yaml, or `reconcileStrategy: Revision`. Is that meant?"
        )
        yield Remark("unknown", "sync-held", text, f"{ref} {cluster} {now}")


def changed_releases(before: Tree, after: Tree, config: Config, changed: set[str]) -> Iterator[Place]:
    """A release also changes with its chart's files, its source's version and its `valuesFrom`."""
    edited = after.changes_since(before).keys()
    is_on_hub = MANAGEMENT in changed and _may_edit_a_hubs_release(before, after, config)
    is_anywhere = is_on_hub or any(_may_edit_a_chart(tree, edited) for tree in (before, after))
    for cluster in (each for each in config.clusters if is_anywhere or each in changed):
        old, new = (declared(tree, config, cluster) for tree in (before, after))
        for ref in (each for each in new if each.kind_key == "HelmRelease" and each in old):
            (was, had), (now, has) = (_inputs(tree, config, cluster, ref) for tree in (before, after))
            if was != now or had != has or edited & (was.files(before) | now.files(after)):
                yield cluster, ref


def read_by_releases(tree: Tree, config: Config, paths: Collection[str]) -> set[str]:
    """Those of the paths that some HelmRelease reads as its chart or as a values file."""
    clusters = config.clusters if paths and _may_edit_a_chart(tree, paths) else ()
    places = ((name, ref) for name in clusters for ref in declared(tree, config, name))
    sources = (_inputs(tree, config, *each)[0] for each in places if each[1].kind_key == "HelmRelease")
    return {path for each in sources for path in each.files(tree).intersection(paths)}


@cached
def _inputs(tree: Tree, config: Config, cluster: str, ref: Ref) -> tuple[Source, list[object]]:
    """The release's source, and whatever else decides what it installs."""
    release, source = declared(tree, config, cluster)[ref], _declared_source(tree, config, cluster, ref)
    if not source.unread:
        return source, [release]
    # An unread source holds only its reason, so the chart and the objects that it names stand in for it.
    origins = values_at(release, "spec.chartRef", "spec.chart.spec.sourceRef")
    named = [source_ref(each, ref.namespace) for each in origins]
    for each in values_at(release, "spec.valuesFrom"):
        named.append(Ref(str(dig(each, "kind")), ref.namespace, str(dig(each, "name"))))
    beside = _beside(tree, config, cluster, release)
    parts = (values_at(beside.get(each) or _producers(beside).get(each), *_CONTENT) for each in named)
    return release_source(tree, config, cluster, release, only_files=True), [release, source, *parts]


@cached
def _producers(objects: Objects) -> Objects:
    """For each Secret that another object makes, such as a SealedSecret, that object."""
    return {secret: each for ref, each in objects.items() if (secret := produced_by(ref, each))}


def _may_edit_a_hubs_release(before: Tree, after: Tree, config: Config) -> bool:
    """One with a `kubeConfig` takes its chart and values from objects that its cluster is not given."""
    changes = changes_between(MANAGEMENT, *(management_objects(tree, config) for tree in (before, after)))
    refs = (each.ref for each in changes)
    is_input = any(
        ref.kind.endswith(("ConfigMap", "Secret")) or ref.group.startswith("source.") for ref in refs
    )
    return is_input and bool(after.mentioning(b"kubeConfig"))


def _may_edit_a_chart(tree: Tree, edited: Collection[str]) -> bool:
    """Such a file is in no cluster's own render, so nothing else shows which clusters it reaches."""
    folders = {str(folder) for path in edited for folder in PurePosixPath(path).parents}
    if any(tree.is_file(join(folder, "Chart.yaml")) for folder in folders):
        return bool(tree.mentioning(b"helm.toolkit.fluxcd.io/"))
    names = [os.fsencode(PurePosixPath(path).name) for path in edited]
    return any(name in tree.read(file) for file in tree.mentioning(b"valuesFiles") for name in names)


def chart_remarks(move: Handover) -> Iterator[Remark]:
    yield from _on_arrival(move.added, move.target.name)
    # Argo CD has hooks of its own too, and is asked about both kinds where its syncs are checked.
    runs = (ref for ref in move.removed if ref.kind in ("Job", "Pod"))
    hooks = sorted_list(ref for ref in runs if hook_events(move.removed[ref]) & _ON_DELETE)
    if hooks and any(ref.kind == "HelmRelease" for ref in move.removed):
        text = (
            f"Deleting the release on {move.source.name} runs its hook {hooks}, which may clean up what "
            "the new copy needs. Is that safe?"
        )
        yield Remark("unknown", "delete-hook", text, hooks)


def _on_arrival(added: Objects, target: str) -> Iterator[Remark]:
    """A random name, label or checksum matters to nothing outside the release. Any other value may."""
    restless = []
    for ref, manifest in sorted(added.items()):
        paths = [path for path, value in leaves(manifest) if isinstance(value, str) and RANDOM in value]
        shown = str(ref).replace(RANDOM, "…")
        if fields := [".".join(map(str, path)) for path in paths if "metadata" not in path]:
            text = (
                f"The chart draws {sorted_list(fields)} of {shown} at random, so {target} gets new values. "
                "Whatever was encrypted, signed or shared with the old ones will stop working. "
                "Set them in the values, or accept this if nothing depends on them."
            )
            yield Remark("unknown", "drawn-anew", text, f"{shown} {fields}")
        elif paths:
            restless.append(shown)
    if restless:
        text = f"A name or an annotation of {sorted_list(restless)} is random, and was left out of the proof."
        yield Remark("note", "random-metadata", text)
