"""The base of every type that is read from or written to a file."""

import ast
import inspect
import re
from datetime import timedelta
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema

from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Ref
from evenkeel.model.selectors import parse_selector


@cache
def field_docs(model: type) -> dict[str, str]:
    """The docstring under each field. pydantic would read them at import, which takes a fifth of start-up."""
    found = {}
    for each in (each for each in reversed(model.__mro__) if each.__module__.startswith("evenkeel.")):
        body = cast(ast.ClassDef, ast.parse(inspect.getsource(each)).body[0]).body
        for pair in pairwise([*body, None]):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
                case ast.AnnAssign(ast.Name(name)), _:
                    found.pop(name, None)
    return found


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    for name, text in field_docs(model).items():
        if (field := model.model_fields.get(name)) and (key := field.alias or name) in schema["properties"]:
            schema["properties"][key]["description"] = text


class Frozen(BaseModel):
    # Building validators on first use keeps them out of every command's start-up.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_extra=_describe_fields,
        allow_inf_nan=False,
        defer_build=True,
    )


_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = r"(?:[0-9]{1,6}[dhms]){1,4}"


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = "0s" if value == 0 else str(value).replace(" ", "").lower()
    if not re.fullmatch(_DURATION, text):
        raise ValueError(f"{str(value)[:40]!r} is not a duration, such as 90s, 15m, 1h30m or 7d")
    return timedelta(seconds=sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\D)", text)))


def show_duration(duration: timedelta) -> str:
    seconds, text = int(duration.total_seconds()), ""
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(show_duration, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": f"^{_DURATION}$"}),
]


def _percent(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number of percent, such as 80")
    if isinstance(value, float) and 0 < value < 1:
        raise ValueError(
            f"is in percent: write {value * 100:g} for that share, or {value:g}% if you mean so little"
        )
    return value.strip().removesuffix("%") if isinstance(value, str) else value


Percent = Annotated[float, BeforeValidator(_percent)]

OneOrMany = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]
)
"""For a tuple of texts, of which a single one needs no list around it."""


def _selector(text: str) -> str:
    try:
        parse_selector(text)
    except BadInput as error:
        raise ValueError(str(error)) from None
    return text.strip()


IsSelector = AfterValidator(_selector)


def _ref_as_mapping(ref: Ref) -> dict[str, Any]:
    return {key: value for key, value in ref._asdict().items() if value or key != "group"}


Subject = Annotated[
    Ref,
    PlainSerializer(_ref_as_mapping),
    WithJsonSchema(
        {
            "type": "object",
            "properties": {key: {"type": "string"} for key in Ref._fields},
            "required": ["kind", "namespace", "name"],
        }
    ),
]
"""A `Ref` that is stored as `{"kind", "namespace", "name"}`."""
