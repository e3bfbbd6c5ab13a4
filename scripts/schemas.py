"""Writes overlays-schema/ from the types. Run it after changing one of them."""

import json
from datetime import timedelta
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from evenkeel.app.settings import ServerSettings
from evenkeel.fleet.snapshot import Snapshot
from evenkeel.model.annotations import Annotations
from evenkeel.model.base import show_duration
from evenkeel.model.config import Config
from evenkeel.model.decision import Decision, Rehearsal
from evenkeel.onboarding.doctor import Diagnosis
from evenkeel.onboarding.init import Setup
from evenkeel.onboarding.inventory import Inventory
from evenkeel.proposals.record import Entry
from evenkeel.reports.capacity import CapacityFile

FOLDER = Path(__file__).resolve().parent.parent / "overlays-schema"
TYPES = {
    "annotations": Annotations,
    "capacity-report": CapacityFile,
    "config": Config,
    "decision": Decision,
    "doctor": Diagnosis,
    "init": Setup,
    "inventory": Inventory,
    "proposal": Entry,
    "rehearsal": Rehearsal,
    "server-config": ServerSettings,
    "snapshot": Snapshot,
}
OUTPUTS = (Decision, Diagnosis, Inventory, Rehearsal, Setup)


def _open_to_new_fields(schema: object) -> object:
    """Later releases add fields to an output, and a script that validates it must keep working."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if (key, value) != ("additionalProperties", False)}
    return {key: _open_to_new_fields(value) for key, value in kept.items()}


class _AsWritten(GenerateJsonSchema):
    def encode_default(self, dft: object) -> object:
        """An editor offers the default, so a duration must be in the form that the config takes."""
        return show_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)


def schemas() -> dict[str, str]:
    texts = {}
    for name, model in TYPES.items():
        schema = {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **model.model_json_schema(
                mode="serialization" if model in OUTPUTS else "validation", schema_generator=_AsWritten
            ),
        }
        published = _open_to_new_fields(schema) if model in OUTPUTS else schema
        texts[f"{name}.schema.json"] = json.dumps(published, indent=2, ensure_ascii=False) + "\n"
    return texts


if __name__ == "__main__":
    for file_name, text in schemas().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
