"""Detects a report's format, and hands it to the parser for that format."""

import re
from pathlib import Path
from typing import TypeAlias

from evenkeel.model.documents import parse_json, parse_yaml, read_text
from evenkeel.model.errors import BadInput
from evenkeel.model.reports import CapacityReport, LeewayReport, SizingReport
from evenkeel.reports.capacity import parse_capacity
from evenkeel.reports.capacity_csv import parse_table
from evenkeel.reports.krr import is_krr_table, parse_krr, parse_krr_table
from evenkeel.reports.kube_capacity import (
    is_kube_capacity_table,
    parse_kube_capacity,
    parse_kube_capacity_table,
)

Report: TypeAlias = CapacityReport | LeewayReport | SizingReport

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_YAML_START = re.compile(
    r"""^(?:---|- |\{|["']?(?:schema|clusters?|schema_version|clusterTotals|scans)["']? *:(?: |$))""",
    re.M | re.I,
)


def read_report(path: Path) -> Report:
    return parse_report(read_text(path), str(path))


def parse_report(text: str, where: str) -> Report:
    text = _COLOUR.sub("", text).removeprefix("\ufeff").replace("\r\n", "\n")
    if not text.strip():
        raise BadInput(f"{where}: is empty.")
    if text.lstrip().startswith("```"):
        raise BadInput(f"{where}, line 1: begins with a Markdown code fence. Remove the ``` lines.")
    table = re.sub("[\u00a0\u202f]", " ", text)  # Chat, wikis and spreadsheets write non-breaking spaces.
    if is_kube_capacity_table(table):
        return parse_kube_capacity_table(table, where)
    if is_krr_table(table):
        return parse_krr_table(table, where)
    named_yaml = where.lower().endswith((".yaml", ".yml"))
    if where.lower().endswith((".csv", ".tsv")):
        return parse_table(text, where)
    if where.lower().endswith(".json") or (text.lstrip().startswith(("{", "[")) and not named_yaml):
        data = parse_json(text, where)
    elif named_yaml or _YAML_START.search(text):
        documents = parse_yaml(text, where)
        data = documents[0] if len(documents) == 1 else documents
    else:
        return parse_table(text, where)
    if isinstance(data, dict) and "schema_version" in data:
        from evenkeel.reports.leeway import parse_leeway

        return parse_leeway(data, where)
    if isinstance(data, dict) and "scans" in data:
        return parse_krr(data, where)
    if isinstance(data, dict) and "clusterTotals" in data:
        return parse_kube_capacity(data, where)
    return parse_capacity(data, where)
