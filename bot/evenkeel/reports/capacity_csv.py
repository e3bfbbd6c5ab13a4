"""The capacity report as a table, the way that spreadsheets and dashboards export one."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import count, islice

from evenkeel.model.documents import check_value_count
from evenkeel.model.errors import BadInput
from evenkeel.model.reports import CapacityReport
from evenkeel.reports.capacity import MAX_ROWS, column_of, read_rows

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 20
_MAX_COLUMNS = 200


Rows = Iterator[tuple[str, list[tuple[str, str]]]]
"""Each row's place, and its cells with their titles."""


def parse_table(text: str, where: str) -> CapacityReport:
    if rows := table_rows(
        text, where, lambda titles: any((column_of(each) or [""])[0] == "cluster" for each in titles)
    ):
        return read_rows(rows, where)
    raise BadInput(
        f"{where}: is not a report. As CSV, it needs a header with a `cluster` column, "
        "such as cluster,cpu_reserved,memory_reserved,time."
    )


def table_rows(text: str, where: str, is_header: Callable[[list[str]], bool]) -> Rows | None:
    """The header is the first line with several titles that `is_header`. That also tells the separator."""
    check_value_count(text, f"{_SEPARATORS}\r\n", where)
    for number, line in enumerate(islice(io.StringIO(text, newline=None), _MAX_TITLE_LINES + 1), 1):
        for separator in _SEPARATORS:
            titles = [title.strip(' "\n') for title in line.split(separator, _MAX_COLUMNS)]
            if is_header(titles) and sum(map(bool, titles)) > 1 and not line.startswith("#"):
                return _rows(text, separator, number, where)
    return None


def _rows(text: str, separator: str, header_line: int, where: str) -> Rows:
    lines = islice(io.StringIO(text, newline=None), header_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        titles = [title.strip() for title in next(reader)]
        while titles and not titles[-1]:
            titles.pop()
        if len(titles) > _MAX_COLUMNS:
            raise BadInput(f"{where}, line {header_line}: has more than the limit of {_MAX_COLUMNS} columns.")
        counted = count(1)
        for row in reader:
            place, cells = f"{where}, line {header_line - 1 + reader.line_num}", [c.strip() for c in row]
            if not any(cells) or cells[0].startswith("#") or cells[: len(titles)] == titles:
                continue
            if next(counted) > MAX_ROWS:
                raise BadInput(f"{where}: has more than the limit of {MAX_ROWS:,} rows.")
            if any(cells[len(titles) :]):
                raise BadInput(
                    f"{place}: has more cells than the header's {len(titles)}. "
                    "Put numbers with a decimal comma in quotes."
                )
            yield place, [(title, cell) for title, cell in zip(titles, cells, strict=False) if title]
    except csv.Error as error:
        raise BadInput(
            f"{where}, line {header_line - 1 + reader.line_num}: not valid CSV: {error}."
        ) from None
