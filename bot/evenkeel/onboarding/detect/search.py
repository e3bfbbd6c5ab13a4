"""Searches a repo that has no config yet: for manifests and their folders, other tools and other repos."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from evenkeel.delivery.this_repo import is_this_repo, repo_name
from evenkeel.git.tree import Tree, inside, parent
from evenkeel.model.cache import cached
from evenkeel.model.config import Config
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig, ref_of, values_at
from evenkeel.onboarding.detect.found import BASES
from evenkeel.render.folders import reach
from evenkeel.render.inputs import inputs_of
from evenkeel.render.manifests import (
    KUSTOMIZATION_NAMES,
    MANIFEST_ENDINGS,
    documents,
    is_sample,
    kustomization_file,
    manifests_in,
)

NO_FETCH = Config.model_construct(version=1, kustomize=KustomizeSettings(remote_bases=False))
_MOST_FOLDERS = 3
# Each tool: a pattern for the path of one of its files, a line break and its text; and what is not read.
_TOOLS = {
    "Helmfile": (
        r"(.*/)?helmfile[^/\n]*(/.*)?\.(ya?ml|gotmpl)\n|.*\.(ya?ml|gotmpl)\n(?s:.*)^releases:(?s:.*) chart:",
        "its releases, or which cluster each is on",
    ),
    "Rancher Fleet": (
        r"(.*/)?fleet\.ya?ml\n(?!(?s:.*)^kind:)|.*\.ya?ml\n(?s:.*)^apiVersion: .?fleet\.cattle\.io/",
        "its bundles, or which clusters their targets select",
    ),
    "Tanka": (r".*\.(json|jsonnet|libsonnet)\n(?s:.*)tanka\.dev/v|(.*/)?tkrc\.yaml\n", "its Jsonnet"),
    "Karmada": (
        r".*\.ya?ml\n(?s:.*)^apiVersion: .?policy\.karmada\.io/",
        "where its policies send a workload, or what they override",
    ),
}
_CREDENTIALS = re.compile(r"(?:(?<=^http://)|(?<=^https://))[^/]*@|:[^/@]*(?=@)")
_SOURCES = ("spec.source", "spec.sources", "spec.template.spec.source", "spec.template.spec.sources")


def documents_mentioning(tree: Tree, *words: bytes) -> Iterator[tuple[str, object]]:
    """Each document with its file. A file that does not parse may be a template, and is passed over."""
    for path in sorted(tree.mentioning(*words)):
        if path.endswith(MANIFEST_ENDINGS) and not is_sample(path):
            with suppress(BadInput):
                yield from ((path, document) for document in documents(tree, path))


def manifests_mentioning(tree: Tree, *words: bytes) -> Iterator[tuple[str, Manifest]]:
    for path, document in documents_mentioning(tree, *words):
        yield from ((path, each) for each in manifests_in(document))


def entry_points(tree: Tree, files: Collection[str]) -> list[str]:
    """The folders that render any of these files, and that no kustomization includes."""
    templates = [f"{parent(chart)}/templates/" for chart in tree.named(("Chart.yaml",))]
    files = {file for file in files if not file.startswith(tuple(templates))}
    kustomizations = tree.named(KUSTOMIZATION_NAMES) if files else ()
    reaching = {each: reach(tree, parent(each)) for each in kustomizations if not is_sample(each)}
    reaching = {each: reached for each, reached in reaching.items() if not reached.isdisjoint(files)}
    # Where the controller's own install is a remote base, the folders beside it can be built without a fetch.
    remote = {each for each in reaching if inputs_of(tree, parent(each)).remote}
    local = {file for each in reaching.keys() - remote for file in reaching[each]}
    for each in remote:
        if (reaching[each] & files).issubset(local):
            del reaching[each]
    included = {file for each, reached in reaching.items() for file in reached - {each}}
    tops = {parent(each) for each in reaching.keys() - included if not _is_component(tree, each)}
    plain = {parent(file) for file in files - included if not kustomization_file(tree, parent(file))}
    return sorted(folder for folder in tops | plain if set(BASES).isdisjoint(folder.split("/")))


def fewest_folders(tree: Tree, folders: Collection[str]) -> list[str]:
    """The fewest folders that deliver all of `folders`."""
    if len(folders) > _MOST_FOLDERS and (top := posixpath.commonpath(list(folders))):
        delivered = {parent(path) for path in reach(tree, top)}
        if delivered.issuperset(folders) and all(
            any(inside(each, folder) or inside(folder, each) for folder in folders) for each in delivered
        ):
            return [top]
    covered = {each for top in folders for each in {parent(path) for path in reach(tree, top)} - {top}}
    return sorted(set(folders) - covered)


def _is_component(tree: Tree, file: str) -> bool:
    with suppress(BadInput):
        return any(dig(each, "kind") == "Component" for each in documents(tree, file))
    return False


def other_tools(tree: Tree) -> list[str]:
    """A sentence on each tool that the repo uses."""
    return [
        f"The repo uses {tool}, as in {files[0]}. evenkeel cannot read {_TOOLS[tool][1]}."
        for tool, files in _files_by_tool(tree).items()
        if files
    ]


def is_for_a_tool(tree: Tree, folder: str) -> bool:
    """Whether Fleet or Karmada decides where the folder's objects go, so that it is no cluster's own."""
    files = _files_by_tool(tree)
    bundles = (parent(file) for file in files["Rancher Fleet"] if file.endswith(("fleet.yaml", "fleet.yml")))
    is_bundled = any(inside(folder, each) or inside(each, folder) for each in bundles)
    return is_bundled or any(file in reach(tree, folder) for file in files["Karmada"])


def other_repos(tree: Tree) -> list[str]:
    """The address of each other git repo that a sync reads, without the credentials that it may hold."""
    urls = {repo_name(url): _CREDENTIALS.sub("", url) for url in _synced_urls(tree)}
    return sorted(url for url in urls.values() if not is_this_repo(tree, url) and not {"$", "{"} & set(url))


@cached
def _files_by_tool(tree: Tree) -> dict[str, list[str]]:
    files = tree.mentioning(b"releases:", b"helmfiles:", b".cattle.io/", b"tanka.dev/", b"karmada.io/")
    files |= tree.named(("fleet.yaml", "fleet.yml", "helmfile.yaml", "helmfile.yaml.gotmpl", "tkrc.yaml"))
    deployed = sorted(file for file in files if not is_sample(file))
    texts = {file: b"%s\n%s" % (os.fsencode(file), tree.read(file)) for file in deployed}
    return {
        tool: [file for file, text in texts.items() if re.match(pattern.encode(), text, re.MULTILINE)]
        for tool, (pattern, _) in _TOOLS.items()
    }


def _synced_urls(tree: Tree) -> Iterator[str]:
    for _, each in manifests_mentioning(tree, b"repoURL"):
        sources = (source for source in values_at(each, *_SOURCES) if not dig(source, "chart"))
        yield from (str(url) for source in sources if (url := dig(source, "repoURL")))
    flux = [each for _, each in manifests_mentioning(tree, b"GitRepository")]
    # A GitRepository is this repo, whatever its address, if a folder that is synced from it exists here.
    ours = {"flux-system"} | {
        str(dig(each, "spec", "sourceRef", "name"))
        for each in flux
        if (path := str(dig(each, "spec", "path", default="")).strip("./")) and tree.is_dir(path)
    }
    for each in flux:
        url = dig(each, "spec", "url")
        if url and each["kind"] == "GitRepository" and ref_of(each).name not in ours:
            yield str(url)
