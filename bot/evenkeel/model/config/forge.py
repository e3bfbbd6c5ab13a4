"""The `forge` section: where pull requests are opened, when the git remote does not say."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from evenkeel.model.base import Frozen


def web_address(text: str) -> str:
    """Without its final slash. The message never repeats the text, which may hold a password."""
    parts = urlsplit(text.strip())
    plain = not (parts.query or parts.fragment or set("@\\ ") & set(parts.netloc))
    if parts.scheme not in ("http", "https") or not parts.hostname or not plain or parts.port == 0:
        raise ValueError("must be an address such as https://git.example.com, with no credentials or query")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


WebAddress = Annotated[str, AfterValidator(web_address)]
ForgeKind = Annotated[
    Literal["github", "gitea"],
    BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
]


class ForgeSettings(Frozen):
    kind: ForgeKind | None = None
    """Needed where neither the remote's host nor the environment tells."""
    url: WebAddress | None = None
    """The forge's home page, where an SSH remote hides its port or path. It must be on the remote's host."""
    auto_merge: bool | None = None
    """Whether a merge may be left waiting for protection. Unset: as the repo says on GitHub, no on Gitea."""
