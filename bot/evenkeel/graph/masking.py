"""Recognises secret values: encrypted objects, and values that a Secret holds and so must not be shown."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from evenkeel.model.objects import Manifest, dig

MASK = "(hidden)"
RANDOM = "evenkeel0random0"
"""Stands for a value that a chart draws anew at each render. It is valid as a name, a label and base64."""
LOOKED_UP = RANDOM * 2
"""The same, in a Secret of a chart that calls `lookup`, and so keeps the value that it finds."""
SECRET_KINDS = ("Secret", "SealedSecret", "SopsSecret")

# Outside a chart's input, a shorter value such as `prod` is part of too many harmless texts.
_SHORTEST = 6
_INPUTS = frozenset({"values", "valuesInline", "valuesObject", "parameters", "substitute", "literals"})
# Under these, a chart's input holds the entries of a Secret, whatever their keys.
_ENTRIES = frozenset({"secrets", "secretEnv", "envSecrets", "secretData", "stringData"})
_INLINE_SECRET = re.compile(r"^ *(?:kind: Secret$|stringData:)", re.MULTILINE)
# These name things. A connection string in a Secret often holds them, and they are no secret for that.
_NAMING = frozenset(
    {"apiVersion", "kind", "name", "namespace", "labels", "matchLabels", "selector", "image", "releaseName"}
)
# A chart may hash a password, or not be rendered at all. Then only the key tells.
_CREDENTIAL = re.compile(
    r"(?!.*existing).*(passw(or)?d|passphrase|token|secret|credentials?|(?<!proxy)(?<!gi)(?<!grpc)_pass|_pwd"
    r"|(api|access|secret|private|license|encryption|master|signing)[-_]?key)\]?",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:[^\s/@$]+@")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)["']?(?:: +| ?= ?|":)["']?([^\s"',{}]+)""")
_FLAG = re.compile(r"""(?<![\w-])--([\w-]+) +["']?([^\s"'-][^\s"']*)""")
_SOPS = "ENC[AES256_GCM,"


@dataclass(frozen=True)
class SecretValues:
    """The values of the Secrets in reach, as written and decoded."""

    values: frozenset[str] = frozenset()

    @classmethod
    def of(cls, objects: Iterable[Manifest | None]) -> Self:
        held = (one for each in objects if each and each.get("kind") == "Secret" for one in _texts(each))
        return cls(frozenset(one.strip() for one in held if "\ufffd" not in one) - {""})

    def are_quoted_in(self, text: str) -> bool:
        return any(len(one) >= _SHORTEST and one in text for one in self.values)

    def redacted(self, text: str) -> str:
        """Masks only the words that a Secret holds. `postgres` is both an image and a user name."""
        for one in sorted((each for each in self.values if len(each) >= _SHORTEST), key=len, reverse=True):
            text = text.replace(one, MASK)
        return text

    def hide(self, path: Sequence[str], value: Any) -> bool:
        """Whether this value, or any part of it, must be masked. `path` holds the keys above it."""
        if isinstance(value, dict):
            named = (str(value["name"]),) if "name" in value and "value" in value else ()
            return any(
                self.hide((*path, *(named if key == "value" else ()), key), inner)
                for key, inner in value.items()
            )
        if isinstance(value, list):
            pairs = pairwise([None, *value])
            return any(self.hide((*path, *flag_in(before)), each) for before, each in pairs)
        if value is None or isinstance(value, bool):
            return False
        text = str(value).strip()
        settings = (*_ASSIGNMENT.findall(text), *_FLAG.findall(text))
        return (
            self.are_quoted_in(text)
            or bool(_PASSWORD_IN_URL.search(text) or _INLINE_SECRET.search(text))
            or self._reaches(path, text)
            or any(self._reaches((*path, key), inner) for key, inner in settings)
        )

    def _reaches(self, path: Sequence[str], text: str) -> bool:
        # In `env[DB_PASSWORD].value`, the name is one level up.
        key = next((part for part in reversed(path) if part != "value"), "")
        if text in ("", "true", "false") or re.fullmatch(r"\$[({].*", text):
            return False
        if _CREDENTIAL.fullmatch(key) and not {"secretKeyRef", "remoteRef"} & set(path):
            return True
        if _INPUTS & set(path):
            is_entry = not _ENTRIES.isdisjoint(path) and key not in _NAMING
            return is_entry or text in self.values or (len(text) > 2 and self._contain(text))
        return len(text) >= _SHORTEST and not _NAMING & set(path) and self._contain(text)

    def _contain(self, text: str) -> bool:
        return any(text in one for one in self.values)


def flag_in(argument: object) -> tuple[str, ...]:
    """The name of a flag such as `--password`, which is the key of the argument after it. Else nothing."""
    return tuple(re.findall(r"^--([\w-]+)$", argument)) if isinstance(argument, str) else ()


def _texts(manifest: Manifest) -> Iterator[str]:
    """The values of a Secret or ConfigMap, as written and decoded."""
    for field in ("data", "stringData"):
        entries = manifest.get(field)
        for text in map(str, entries.values() if isinstance(entries, dict) else ()):
            yield text
            if (manifest["kind"], field) == ("Secret", "data"):
                with suppress(ValueError):
                    yield base64.b64decode(text).decode(errors="replace")


def ciphertext(manifest: Manifest) -> object:
    """What is sealed or encrypted in the object; None if nothing is. It changes with the key."""
    if manifest.get("kind") == "SealedSecret":
        return dig(manifest, "spec", "encryptedData") or manifest.get("spec")
    return sops_ciphertext(manifest)


def sops_ciphertext(manifest: Manifest) -> object:
    """SOPS encrypts an object as a whole, or a file that a generator then puts into a Secret or ConfigMap."""
    if manifest.get("kind") not in ("Secret", "ConfigMap") or "sops" in manifest:
        return manifest.get("sops")
    return [text for text in _texts(manifest) if _SOPS in text] or None
