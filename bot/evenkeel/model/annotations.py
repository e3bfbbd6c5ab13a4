"""The `evenkeel.dev/…` annotations with which owners steer their workloads."""

import re
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationError

from evenkeel.model.base import Frozen, IsSelector
from evenkeel.model.errors import nearest
from evenkeel.model.objects import Manifest, annotations_of, labels_of, pod_template

PREFIX = "evenkeel.dev/"
_MEANT_FOR_US = re.compile(r"^(?:even?|evn)[-_.]?ke+l|^e[a-z]{5,8}l\.dev/", re.IGNORECASE)


_Folded = BeforeValidator(lambda value: str(value).strip().lower())
_Switch = Annotated[Literal["true", "false"], _Folded]


class Annotations(Frozen):
    """In a workload's `metadata.annotations`."""

    pin: _Switch = Field("false", alias=f"{PREFIX}pin")
    """Whether the workload must stay where it is. Any move is then red."""
    cluster_selector: Annotated[str, Field(min_length=1), IsSelector] | None = Field(
        None, alias=f"{PREFIX}cluster-selector"
    )
    """The clusters that it may move to, by their `labels` in the config: `region=eu,tier!=dev`."""
    group: Annotated[str, Field(pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$")] | None = Field(
        None, alias=f"{PREFIX}group"
    )
    """Workloads of one cluster that name the same group move together or not at all."""
    data: Annotated[Literal["disposable", "replicated", "copied"], _Folded] | None = Field(
        None, alias=f"{PREFIX}data"
    )
    """Why it may start without its data, or that a person copies it. On a claim, it covers that alone."""
    copy_job: Annotated[str, Field(pattern=r"^([a-z0-9-]{1,63}/)?[a-z0-9.-]{1,253}$")] | None = Field(
        None, alias=f"{PREFIX}copy-job"
    )
    """The Job, as NAME or NS/NAME, whose completion confirms that the data is copied."""
    singleton: _Switch = Field("false", alias=f"{PREFIX}singleton")
    """Whether two copies must never run at once. A staged move stops it first."""


_EXPECTED = {
    f"{PREFIX}pin": '"true" or "false"',
    f"{PREFIX}cluster-selector": "a label selector, such as region=eu,tier!=dev",
    f"{PREFIX}group": "a name of up to 63 letters, digits, dots, hyphens and underscores",
    f"{PREFIX}data": "copied, disposable or replicated",
    f"{PREFIX}copy-job": "the name of a Job, as NAME or NS/NAME",
    f"{PREFIX}singleton": '"true" or "false"',
}


def owner_annotations(manifest: Manifest) -> Annotations:
    """The annotations that are valid. `mistakes_in` gives the others."""
    return _parse(_ours(annotations_of(manifest)))[0]


def mistakes_in(manifest: Manifest) -> dict[str, str]:
    """What is wrong with each annotation that was meant for evenkeel and has no effect, by its key."""
    mistakes = dict(_parse(_ours(annotations_of(manifest)))[1])
    misplaced = [*_ours(labels_of(manifest))]
    if (template := pod_template(manifest)) and template is not manifest:
        misplaced += [*_ours(annotations_of(template)), *_ours(labels_of(template))]
    for key, _ in misplaced:
        # kustomize's commonAnnotations writes both places.
        if key not in annotations_of(manifest):
            mistakes[key] = "it belongs in the object's own metadata.annotations."
    return mistakes


def _ours(marks: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((key, str(value)) for key, value in marks.items() if _MEANT_FOR_US.match(key))


@lru_cache(maxsize=4096)
def _parse(marks: tuple[tuple[str, str], ...]) -> tuple[Annotations, tuple[tuple[str, str], ...]]:
    valid, mistakes = {}, []
    for key, value in marks:
        if key not in _EXPECTED:
            name = key.rpartition("/")[2]
            hint = nearest(name, (known.removeprefix(PREFIX) for known in _EXPECTED))
            mistakes.append((key, "there is no such annotation." + hint.replace(" '", f" '{PREFIX}")))
            continue
        try:
            Annotations.model_validate({key: value})
            valid[key] = value
        except ValidationError:
            mistakes.append((key, f"its value {value[:60]!r} is not {_EXPECTED[key]}."))
    return Annotations.model_validate(valid), tuple(mistakes)
