"""Kustomize and Helm quote the input that they fail on. This keeps the reason, without what is secret."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from evenkeel.git.tree import Tree
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import dig, leaves

_WORD = re.compile(r"[^\W_]+")
_MANIFEST_KEYS = frozenset({"kind", "resources", "bases", "secretGenerator"})
_SECRET_KEYS = ("data", "stringdata", "literals")
# Masking these, or the names of files, would hide nothing and garble every message.
_COMMON = "a an and be directory file for from in is must no not of on or path such the to with"
_QUOTED = re.compile(r"`.*`|\{.*\}|(?<=from )\[.*\]|map\[.*\]|\[[\d ]+\]", re.DOTALL)
_MAX_LENGTH = 600
_ADVICE = re.compile(r"\s*Use --debug flag.*", re.DOTALL)
_HELMS_OWN = (
    "at error executing expected got invalid key line missing nil null object property string type value want"
)


def explain(tree: Tree, files: Collection[str], words: str, root: str) -> str:
    """`words` are kustomize's, about a copy of `files` under `root`."""
    words = words[max(words.lower().find("error: "), 0) :][:100_000]
    lines = _QUOTED.sub("…", words.replace(f"{root}/", "").replace(root, ".")).splitlines()
    reason = " ".join(line.strip() for line in lines if not line.startswith("# Warning"))
    values = (value for path in files for value in _secrets_in(_text(tree.read(path))))
    return _censored(reason, _words_in(values) - _words_in(files))


def _words_in(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text)}


def _censored(reason: str, secret: set[str]) -> str:
    """A program's reason for failing, shortened and without the `secret` words."""
    secret = secret - _words_in([_COMMON])
    reason = _WORD.sub(lambda word: "…" if word[0] in secret else word[0], reason)
    reason = without_userinfo(reason.removeprefix("Error: ").removeprefix("error: "))
    # The cause comes last, after a trail of the folders that led to it.
    return reason if len(reason) <= _MAX_LENGTH else f"… {reason[-_MAX_LENGTH:]}"


def without_userinfo(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "…@", text)


def _secrets_in(text: str) -> Iterator[str]:
    """Of a manifest, what a Secret would hold. Of any other file, such as a generator's input, all."""
    try:
        parsed = parse_yaml(text, "")
    except BadInput:
        parsed = [text]
    for document in parsed:
        is_json_patch = isinstance(document, list) and all(dig(step, "op") for step in document)
        is_known = isinstance(document, dict) and not _MANIFEST_KEYS.isdisjoint(document)
        yield from _values(document, hidden=False) if is_json_patch or is_known else [text]


def _values(node: Any, *, hidden: bool) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            name = str(key).casefold()
            if name in ("patch", "patchesstrategicmerge"):
                for inline in value if isinstance(value, list) else [value]:
                    yield from _secrets_in(str(inline)) if ":" in str(inline) else ()
            elif hidden or (node.get("kind") != "ConfigMap" and name != "configmapgenerator"):
                # A JSON patch spells its key in `path`.
                if name == "value":
                    name = str(node.get("path")).casefold().partition("/")[2].partition("/")[0]
                yield from _values(value, hidden=hidden or name in _SECRET_KEYS)
    elif isinstance(node, list):
        for item in node:
            yield from _values(item, hidden=hidden)
    elif hidden:
        yield str(node)


def explain_helm(words: str, files: Iterable[tuple[str, bytes]], values: Iterable[str]) -> str:
    """Helm's reason. A word of the values is left out, unless it is a key or is in the templates too."""
    public, texts = [_HELMS_OWN], list(values)
    for name, content in files:
        is_values = name.rpartition("/")[2] == "values.yaml"
        (texts if is_values else public).append(_text(content))
        public.append(name)
    secret: list[str] = []
    for text in texts:
        documents = [text]
        with suppress(BadInput):
            documents = parse_yaml(text, "")
        for path, value in leaves(documents):
            public += (key for key in path if isinstance(key, str))
            secret.append(str(value))
    hidden = {
        word for word in _words_in(secret) - _words_in(public) if not (word.isdigit() and len(word) < 4)
    }
    reason = _ADVICE.sub("", words[max(words.find("Error: "), 0) :][:100_000])
    return _censored(" ".join(reason.split()), hidden)


def _text(content: bytes) -> str:
    """Never fails, since a broken file's words must be masked too."""
    return content.decode(json.detect_encoding(content), errors="replace")
