"""A chart's objects, from `helm template`. The render itself never uses the network."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from evenkeel.git.tree import Tree
from evenkeel.graph.masking import LOOKED_UP, RANDOM
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.documents import decode, parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, dig
from evenkeel.render.disk import content_digest, digest, kept, once
from evenkeel.render.failure import explain_helm
from evenkeel.render.helm.chart import Chart, Parameter, ValuesFile, hook_events, is_test
from evenkeel.render.helm.fetch import Helm, fetch, version_command, with_dependencies
from evenkeel.render.helm.files import (
    ChartFiles,
    ChartLoader,
    ValueTexts,
    every_file,
    folder_files,
    has_local_schemas,
    mapping_in,
    unpacked,
    uses_files,
    value_texts,
)
from evenkeel.render.manifests import SourceUnread, manifests_in, name_of
from evenkeel.render.process import ProgramFailed, scratch_folder, write_files

log = logging.getLogger(__name__)

_DOCUMENT = re.compile(r"^---\n# Source: (.*)\n", re.MULTILINE)
_VERSION = re.compile(r"v?(\d+)\.(\d+)\.(\d+)")
_READS_CLUSTER = re.compile(rb"Capabilities|kubeVersion")
# The template functions are a closed set. The results of these do not follow from their arguments.
_DRAWS = re.compile(
    rb"\b(rand(Alpha|AlphaNum|Ascii|Bytes|Int|Numeric)|uuidv4|shuffle|bcrypt|htpasswd|encryptAES"
    rb"|gen(CA|PrivateKey|SelfSignedCert|SignedCert)\w*)\b|(\{\{-?|[(|=])\s*(keys|values)\s"
)
_CLOCK = re.compile(rb'\{\{(?!-?\s*/\*)(?:[^{}"]|"[^"\n]*")*?(?<![\w.$])(now|ago)\b')
_TOKEN = re.compile(r"([A-Za-z0-9+/=]+)")


def render_chart(tree: Tree, folder: str, chart: Chart, config: Config) -> Objects:
    """Raises `SourceUnread`, with a reason that names the chart."""
    helm = Helm(_subject(folder, chart), config.helm.timeout)
    files = chart_files(tree, folder, chart, config)
    values = value_texts(tree, chart, files)
    if not chart.remote and any(uses_files(text.encode()) for _, text in values):
        files = {**folder_files(tree, folder), **files}
    texts = [*every_file(files, helm.subject), *(("", text.encode()) for _, text in values)]
    # Only such a chart makes evenkeel read the cluster, or is rendered again for each one.
    reads_cluster = chart.cluster and any(_READS_CLUSTER.search(content) for _, content in texts)
    if reads_cluster and (state := config.state_of(chart.cluster)):
        version, apis = _capabilities(state)
        chart = replace(
            chart, kube_version=chart.kube_version or version, api_versions=chart.api_versions or apis
        )
    chart = replace(chart, cluster="")

    def build() -> Objects:
        manifests = kept(key, [program], lambda: _templated(files, values, chart, texts, helm))
        # Argo CD applies the last of two objects with one name. A hook is gone once it has run.
        manifests.sort(key=lambda each: not hook_events(each))
        return {name_of(each): each for each in manifests if not is_test(each)}

    program = version_command(helm.subject)
    key = digest("template", helm.subject, content_digest(files), [text for _, text in values], chart)
    return once(digest(key, program, helm.timeout), build)


def _subject(folder: str, chart: Chart) -> str:
    return str(chart.remote) if chart.remote else folder


def chart_files(tree: Tree, folder: str, chart: Chart, config: Config) -> ChartFiles:
    helm = Helm(_subject(folder, chart), config.helm.timeout)
    if chart.remote:
        archive = fetch(chart.remote, config.kustomize, replace(helm, subject=f"Release {chart.release}"))
        return unpacked(archive, helm.subject)
    return with_dependencies(tree, folder, folder_files(tree, folder, whole=False), config.kustomize, helm)


def _templated(
    files: ChartFiles, values: ValueTexts, chart: Chart, texts: list[tuple[str, bytes]], helm: Helm
) -> list[Manifest]:
    log.info("Rendering the chart %s", helm.subject)
    chart = replace(chart, validate=chart.validate and has_local_schemas(texts))
    name = str(mapping_in(files, "Chart.yaml", helm.subject).get("name"))

    def in_repo(words: str) -> str:
        """Helm's paths start with the chart's name, or with that of our copy."""
        for index, (layer, _) in enumerate(values):
            shown = layer.path if isinstance(layer, ValuesFile) else "the inline values"
            words = words.replace(f"values/{index}.yaml", shown)
        words = words.replace("validation: chart.metadata.", "chart/Chart.yaml: ")
        own = re.compile(rf"(?<![\w/.-])({re.escape(name)}|chart)/(?=templates/|charts/|crds/|\w+\.yaml)")
        return words if chart.remote else own.sub(lambda _: f"{helm.subject}/", words)

    def run() -> list[Manifest]:
        output = helm.run(["template", *_options(chart, values), "--", chart.release, "./chart"], scratch)
        # Every document follows a line that names its template.
        parts = _DOCUMENT.split(decode(output, helm.subject))
        return [each for found in map(_parsed, parts[1::2], parts[2::2]) for each in found]

    with scratch_folder(helm.subject) as scratch:
        write_files(scratch / "chart", files)
        write_files(scratch, {f"values/{at}.yaml": text.encode() for at, (_, text) in enumerate(values)})
        try:
            return steadied(run, (content for _, content in texts), helm.subject)
        except SourceUnread:
            raise
        except (ProgramFailed, BadInput) as failure:
            words = str(failure).replace(f"{scratch}/", "")
    reason = explain_helm(words, (each for each in texts if each[0]), (text for _, text in values))
    raise SourceUnread(f"{helm.subject}: helm cannot render the chart: {in_repo(reason)}")


@lru_cache(maxsize=16384)
def _parsed(template: str, text: str) -> list[Manifest]:
    """One document at a time, since other values leave most of a render as it was."""
    documents = parse_yaml(text, f"the output of {template}", ChartLoader)
    return [each for document in documents for each in manifests_in(document)]


def _options(chart: Chart, values: ValueTexts) -> Iterator[str]:
    """Each is one word, so that no value can pass for an option."""
    yield f"--namespace={chart.namespace or 'default'}"
    for index, (layer, _) in enumerate(values):
        file = f"values/{index}.yaml"
        if not isinstance(layer, Parameter):
            yield f"--values={file}"
        elif layer.kind != "set-file":
            yield f"--{layer.kind}={layer.name}={layer.value}"
        elif "=" in layer.name:
            raise ProgramFailed("the name of a file parameter holds `=`")
        else:
            yield f"--set-file={layer.name}={file}"
    yield from [f"--kube-version={chart.kube_version}"] if chart.kube_version else []
    yield from (f"--api-versions={each}" for each in chart.api_versions)
    switches = {
        "--include-crds": chart.crds,
        "--no-hooks": not chart.hooks,
        "--skip-schema-validation": not chart.validate,
    }
    yield from (name for name, is_on in switches.items() if is_on)


@cached
def _capabilities(state: ClusterState) -> tuple[str, tuple[str, ...]]:
    """The cluster's version, if known, and its APIs, both as `apps/v1` and as `apps/v1/Deployment`.

    A kubectl List has no discovery, so there they come from the newest kubelet and the objects' own kinds.
    """
    kubelets = (dig(node, "status", "nodeInfo", "kubeletVersion") for node in state.of("Node"))
    versions = [state.version] if state.version else [*kubelets]
    numbers = [tuple(map(int, found.groups())) for each in versions if (found := _VERSION.match(str(each)))]
    kinds = state.apis or set(_kinds_in_use(state))
    apis = {*kinds, *(each.rpartition("/")[0] for each in kinds)}
    return ".".join(map(str, max(numbers, default=()))), tuple(sorted(apis))


def _kinds_in_use(state: ClusterState) -> Iterator[str]:
    yield from (f"{found[0]['apiVersion']}/{found[0]['kind']}" for found in state.objects.values() if found)
    for spec in (dig(each, "spec") for each in state.of("CustomResourceDefinition")):
        for version in dig(spec, "versions", default=()):
            if dig(version, "served", default=True):
                yield f"{dig(spec, 'group')}/{dig(version, 'name')}/{dig(spec, 'names', 'kind')}"


def steadied(
    render: Callable[[], list[Manifest]], templates: Iterable[bytes], subject: str
) -> list[Manifest]:
    """`render()`, with `RANDOM` for each value that the chart draws anew. Only such a chart renders twice."""
    text = b"\n".join(each for each in templates if b"{{" in each)
    first, reads_clock = render(), _CLOCK.search(text)
    if not reads_clock and not _DRAWS.search(text):
        return first
    if reads_clock:
        time.sleep(1 - time.time() % 1)
    second = render()
    if [each["kind"] for each in first] != [each["kind"] for each in second]:
        raise SourceUnread(f"{subject}: the chart gives other objects each time that it is rendered.")
    secret = LOOKED_UP if b"lookup" in text else RANDOM
    return [
        _masked(one, other, secret=secret if one["kind"] == "Secret" else "")
        for one, other in zip(first, second, strict=True)
    ]


def _masked(one: Any, other: Any, *, secret: str) -> Any:
    """`secret` stands for the whole of a Secret's value. It is empty in any other object."""
    if one == other:
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        same = {
            key: _masked(value, other[key], secret="" if key == "metadata" else secret)
            for key, value in one.items()
            if key in other
        }
        return same if one.keys() == other.keys() else same | {RANDOM: RANDOM}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [_masked(*pair, secret=secret) for pair in zip(one, other, strict=True)]
    # The rest of a name, or of a config file, must still be compared.
    if isinstance(one, str) and isinstance(other, str) and not secret:
        ours, theirs = _TOKEN.split(one), _TOKEN.split(other)
        if ours[::2] == theirs[::2]:
            return "".join(a if a == b else RANDOM for a, b in zip(ours, theirs, strict=True))
    return secret or RANDOM
