"""The one place that runs kustomize, on a copy of just the files that a folder can reach."""

import logging
import os
import re
import shutil
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import yaml

from evenkeel.git.tree import LINK, PROGRAM, Tree, parent, relative
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.model.documents import MAX_DEPTH, Loader, check_yaml_limits
from evenkeel.model.errors import BadInput, OutsideFailure
from evenkeel.model.objects import Manifest
from evenkeel.render import process
from evenkeel.render.disk import version_of
from evenkeel.render.failure import explain
from evenkeel.render.helm import in_kustomize
from evenkeel.render.inputs import inputs_of
from evenkeel.render.manifests import MANIFEST_ENDINGS, RenderError, SourceUnread, manifests_in
from evenkeel.render.schema import KNOWN_VERSIONS, with_small_schema

log = logging.getLogger(__name__)

# What git and ssh need to fetch a remote base. Plugins and generators can read the environment.
_INHERITED = (*process.FOR_FETCHING, "SSH_AUTH_SOCK", "KUSTOMIZE_PLUGIN_HOME", "GIT_CONFIG_GLOBAL")
# A build is short and has one thread, so much of its time would go to collecting garbage.
_SET = {"GOGC": "400", "GOMAXPROCS": "1", "GOMEMLIMIT": "1GiB", "GIT_TERMINAL_PROMPT": "0"}
_ALIAS = re.compile(rb"[:,\[-]\s+\*\w|[,\[]\*\w")
_FETCH_FAILED = re.compile(r"git (fetch|submodule)|Get \"https?:|: status code \d|URL is a git repository")


def command() -> list[str]:
    if program := shutil.which("kustomize"):
        return [os.path.abspath(program), "build"]
    if program := shutil.which("kubectl"):
        return [os.path.abspath(program), "kustomize"]
    raise OutsideFailure("Neither kustomize nor kubectl is on PATH. Install one of them, and run this again.")


def version_command() -> list[str]:
    program, verb = command()
    return [program, "version", *(["--client"] if verb == "kustomize" else [])]


def build(tree: Tree, folder: str, added: Mapping[str, bytes], settings: KustomizeSettings) -> list[Manifest]:
    """The folder's objects. `added` are further files, such as fetched charts."""
    inputs = inputs_of(tree, folder)
    tree.read_ahead(inputs.files)
    log.info("Rendering %s", folder)
    with process.scratch_folder(folder) as scratch:
        root = scratch / "repo"
        for home in {parent(path) for path in inputs.files}:
            (root / home).mkdir(parents=True, exist_ok=True)
        for path in inputs.files:
            _write(tree, path, root)
        process.write_files(root, added)
        small = with_small_schema(tree, folder, added)
        if small and KNOWN_VERSIONS.search(version_of(version_command())):
            process.write_files(root, small)
        variables = process.environment(_INHERITED, scratch) | _SET
        if not settings.may_fetch_anything:
            variables["GIT_ALLOW_PROTOCOL"] = "none"

        def run(*flags: str) -> list[Manifest]:
            arguments = [*command(), str(root / folder), *settings.flags, *flags]
            return _manifests(folder, process.run(arguments, root, variables, settings.timeout))

        try:
            if not inputs.charts:
                return run()
            files = {**{path: tree.read(path) for path in inputs.files}, **added}
            return in_kustomize.inflated(run, inputs, files, scratch, settings)
        except process.OverLimit as limit:
            raise (SourceUnread if inputs.remote else OutsideFailure)(
                f"{folder}: kustomize {limit}"
            ) from None
        except process.ProgramFailed as failure:
            words = str(failure)
    reason = explain(tree, inputs.files, words, str(root))
    if "no space left on device" in reason:
        raise OutsideFailure(f"{folder}: kustomize failed: no space left on device.")
    if inputs.remote and _FETCH_FAILED.search(words):
        raise SourceUnread(f"{min(inputs.remote)}: a remote base or file cannot be fetched: {reason}")
    raise RenderError(f"{folder}: kustomize cannot build it: {reason}")


def _write(tree: Tree, path: str, root: Path) -> None:
    file = root / path
    if tree.mode(path) == LINK:
        if real := tree.resolve(path):
            file.symlink_to(relative(real, parent(path)))
        return
    content = tree.read(path)
    if path.endswith(MANIFEST_ENDINGS) and _ALIAS.search(content):
        try:
            check_yaml_limits(content.decode(errors="replace"), path)
        except BadInput as error:
            raise RenderError(str(error)) from None
        except yaml.YAMLError:
            pass  # A generator's input or a chart's template need not be YAML. Kustomize judges the rest.
    file.write_bytes(content)
    if tree.mode(path) == PROGRAM:
        file.chmod(0o755)


def _manifests(folder: str, output: bytes) -> list[Manifest]:
    try:
        return [each for text in output.removesuffix(b"\n").split(b"\n---\n") for each in _parsed(text)]
    except (yaml.YAMLError, ValueError):
        raise RenderError(f"{folder}: kustomize printed something that is not YAML.") from None


@lru_cache(maxsize=16384)
def _parsed(text: bytes) -> list[Manifest]:
    """One document at a time, since a move leaves nearly all of a render as it was."""
    if b" " * MAX_DEPTH in text or b"- " * MAX_DEPTH in text:
        check_yaml_limits(text.decode(), "The render")
    return [each for document in yaml.load_all(text + b"\n", Loader) for each in manifests_in(document)]
