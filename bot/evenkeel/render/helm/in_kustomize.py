"""Kustomize's `helmCharts`. Kustomize runs helm itself, on charts that evenkeel has fetched for it."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from evenkeel.git.listing import is_plain
from evenkeel.git.tree import Tree, join
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.model.objects import Manifest
from evenkeel.render.failure import explain_helm
from evenkeel.render.helm.chart import RemoteChart, is_test
from evenkeel.render.helm.fetch import Helm, fetch, helm_path
from evenkeel.render.helm.files import every_file, has_local_schemas, unpacked
from evenkeel.render.helm.template import steadied
from evenkeel.render.inputs import Inputs
from evenkeel.render.manifests import RenderError
from evenkeel.render.process import ProgramFailed

# Kustomize hands a kustomization's words to helm as they are, so a release could be named `--post-renderer`.
# Before 5.8 it insists on Helm 3, and asks with a flag that Helm 4 lacks. Its templating works with both.
_GUARD = """#!/bin/sh
refuse() {{ echo "Error: $1" >{failure}; exit 1; }}
case $1 in version) echo v3.0.0; exit ;; template) ;; pull) {pull} ;; *) exit 1 ;; esac
for word; do
  case $word in
    -f | --generate-name | --name-template | --namespace | --kube-version | --api-versions) ;;
    --include-crds | --skip-tests | --no-hooks | --debug | --devel) ;;
    -* | *://* | *,* | */../*) refuse "a name in helmCharts is an option, a list or an address" ;;
    {scratch}/*) ;;
    /*) refuse "a path in helmCharts leads out of the repo" ;;
  esac
done
{helm} "$@" {options} 2>{failure} && : >{failure}
"""


def fetched_charts(tree: Tree, inputs: Inputs, settings: KustomizeSettings) -> dict[str, bytes]:
    """The files of the charts that the repo does not vendor, where kustomize will look for them."""
    files: dict[str, bytes] = {}
    for entry in inputs.charts:
        if not entry.repository or tree.is_dir(tree.resolve(entry.folder) or ""):
            continue
        if not is_plain(entry.folder) or tree.resolve(entry.folder) != entry.folder:
            raise RenderError(
                f"{entry.file}: the chart {entry.name} would be unpacked outside the repo's folders."
            )
        chart = RemoteChart(entry.repository, entry.name, entry.version)
        archive = fetch(chart, settings, Helm(entry.file, settings.timeout))
        files |= {join(entry.folder, name): text for name, text in unpacked(archive, str(chart)).items()}
    return files


def inflated(
    run: Callable[..., list[Manifest]],
    inputs: Inputs,
    files: Mapping[str, bytes],
    scratch: Path,
    settings: KustomizeSettings,
) -> list[Manifest]:
    """`run` builds the copy of `files` under `scratch`, with any further flags."""
    subject = ", ".join(dict.fromkeys(f"{each.file}: the chart {each.name}" for each in inputs.charts))
    texts = list(every_file(files, subject))
    flags = _helm_flags(subject, scratch, settings, validate=has_local_schemas(texts))
    try:
        manifests = steadied(lambda: run(*flags), (content for _, content in texts), subject)
    except ProgramFailed:
        failure = scratch / "helm-failure"
        if not failure.is_file() or not (words := failure.read_text(errors="replace")):
            raise
        templates = [each for each in texts if "templates/" in each[0]]
        values = (content.decode(errors="replace") for name, content in texts if "templates/" not in name)
        reason = explain_helm(words.replace(f"{scratch}/", "").replace("repo/", ""), templates, values)
        raise RenderError(f"{subject}: helm cannot render it: {reason}") from None
    return [each for each in manifests if not is_test(each)]


def _helm_flags(subject: str, scratch: Path, settings: KustomizeSettings, *, validate: bool) -> list[str]:
    """Let kustomize run `helm template` on files under `scratch`, unless the config names its own command."""
    if any(flag.startswith("--helm-command") for flag in settings.flags):
        return ["--enable-helm"]
    helm = shlex.quote(helm_path(subject))
    may_pull = "--enable-helm" in settings.flags and settings.may_fetch_anything
    guard = scratch / "helm"
    guard.write_text(
        _GUARD.format(
            helm=helm,
            scratch=shlex.quote(str(scratch)),
            failure=shlex.quote(str(scratch / "helm-failure")),
            pull=f'exec {helm} "$@"' if may_pull else 'refuse "only charts under helmCharts are fetched"',
            options="" if validate else "--skip-schema-validation",
        )
    )
    guard.chmod(0o700)
    return ["--enable-helm", f"--helm-command={guard}"]
