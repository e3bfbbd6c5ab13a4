"""The `kustomize` section."""

from datetime import timedelta

from pydantic import field_validator

from evenkeel.model.base import Duration, Frozen


class KustomizeSettings(Frozen):
    flags: tuple[str, ...] = ()
    """Passed to `kustomize build` as they are."""
    timeout: Duration = timedelta(minutes=2)
    """How long one build may take."""
    remote_bases: bool = True
    """Whether a build may fetch bases, files and charts from outside the repo."""

    @field_validator("flags")
    @classmethod
    def _keep_the_output(cls, flags: tuple[str, ...]) -> tuple[str, ...]:
        for flag in flags:
            if flag.startswith(("-o", "--output")) or flag in ("-h", "--help"):
                raise ValueError(f"{flag!r} cannot be used: evenkeel reads the build from standard output")
        return flags
