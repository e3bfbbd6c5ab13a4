"""The `kustomize` section."""

from evenkeel.model.base import Frozen


class KustomizeSettings(Frozen):
    flags: tuple[str, ...] = ()
    """Passed to `kustomize build` as they are."""
