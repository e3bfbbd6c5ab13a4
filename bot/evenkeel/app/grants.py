"""Limits a repo's config to what the server's operator granted it.

Whoever can commit writes `evenkeel.yaml`, while the kubeconfig, the network and the disk are the operator's.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from evenkeel.app.settings import Grant, KustomizeGrant
from evenkeel.model.config import FILE_NAME, MAX_BYTES, Config, parse_config
from evenkeel.model.config.clusters import KustomizeSettings, OtherRepo, StateSource
from evenkeel.model.config.forge import web_address
from evenkeel.model.documents import decode, read_bytes
from evenkeel.model.errors import BadInput


def granted_config(root: Path, grant: Grant) -> Config:
    if not _is_inside(root, FILE_NAME) or not (root / FILE_NAME).is_file():
        raise BadInput(f"{FILE_NAME}: is not a file on the default branch. Run `evenkeel init` to write one.")
    return restrict(parse_config(decode(read_bytes(root / FILE_NAME, MAX_BYTES), FILE_NAME)), root, grant)


def restrict(config: Config, root: Path, grant: Grant) -> Config:
    """Snapshots are read from the checkout at `root`, whichever commit the config is from."""
    if problems := list(_violations(config, root, grant)):
        raise BadInput("\n".join(f"{FILE_NAME}: {problem}" for problem in problems[:10]))
    kustomize = _fetching(config.kustomize, grant.kustomize)
    forge = config.forge.model_copy(update={"kind": None, "url": None})
    repos = {name: _granted_repo(each, grant) for name, each in config.repos.items()}
    return config.model_copy(update={"kustomize": kustomize, "forge": forge, "repos": repos})


def _granted_repo(repo: OtherRepo, grant: Grant) -> OtherRepo:
    """A `path` would be one on the server, so the repo is always fetched."""
    fetched = OtherRepo(url=repo.url)
    is_granted = repo.url.removesuffix(".git") in (each.removesuffix(".git") for each in grant.repos)
    return fetched if is_granted else fetched.withheld("the server does not grant this repo its address")


def _violations(config: Config, root: Path, grant: Grant) -> Iterator[str]:
    sources: dict[str, StateSource | None] = {
        **{f"clusters.{name}": source for name, source in config.clusters.items()},
        **{f"hubs.{name}": source for name, source in config.hubs.items()},
        "management_cluster": config.management_cluster,
    }
    for place, source in sources.items():
        if source and source.context and not _is_granted(source.context, grant):
            yield f"{place}: the server does not grant this repo the context {source.context!r}."
        if source and source.snapshot and not _is_inside(root, source.snapshot):
            yield f"{place}: the snapshot {source.snapshot!r} leads out of the repo."
    for flag in config.kustomize.flags:
        if flag not in grant.kustomize.flags:
            yield f"kustomize.flags: the server does not grant this repo {flag!r}."
    guard = config.review.traffic_guard
    addresses = {
        "planning.usage.prometheus": config.planning.usage.prometheus,
        "review.traffic_guard.prometheus": guard.prometheus if guard else None,
    }
    for key, address in addresses.items():
        if address and _normal(address) not in grant.prometheus:
            yield f"{key}: the server does not grant this repo {address!r}."


def _fetching(own: KustomizeSettings, granted: KustomizeGrant) -> KustomizeSettings:
    """What both the repo and the operator allow."""
    if granted.remote_bases or not own.remote_bases:
        return own
    ours = KustomizeSettings(only_charts_from=granted.only_charts_from)
    addresses = (
        *filter(own.may_fetch_chart, granted.only_charts_from),
        *filter(ours.may_fetch_chart, own.only_charts_from or ()),
    )
    return own.model_copy(update={"remote_bases": bool(addresses), "only_charts_from": addresses})


def _is_granted(context: str, grant: Grant) -> bool:
    # The server's own cluster is not in the kubeconfig, so no glob is meant to cover it.
    globbed = context != "in-cluster" and any(fnmatchcase(context, pattern) for pattern in grant.contexts)
    return globbed or context in grant.contexts


def _is_inside(root: Path, path: str) -> bool:
    """Whether `path` is in the work tree, after following symlinks."""
    try:
        real = Path(os.path.realpath(root / path, strict=os.path.lexists(root / path)))
    except (OSError, ValueError):
        return False
    return real.is_relative_to(root.resolve()) and not real.is_relative_to(root.resolve() / ".git")


def _normal(address: str) -> str | None:
    try:
        return web_address(address)
    except ValueError:
        return None
