"""Small tables, and the ways in which people and spreadsheets save them."""

import csv
import io
import re
import unicodedata

import numpy as np

from geomoat.model.options import Request
from geomoat.workflows import audit, split
from geomoat.workflows.commands import COMMANDS


def read(*inputs, command="split", **options):
    return {"split": split, "audit": audit}[command].read(inputs, Request.parse(COMMANDS[command], options))


def facts(catalog):
    """Everything in a catalogue that a split depends on."""
    bounds = None if catalog.footprints is None else catalog.footprints.bounds.round(9).tolist()
    links = None if catalog.links is None else catalog.links.toarray().tolist()
    values = [np.nan_to_num(numbers, nan=-1).tolist() for numbers in catalog.values.values()]
    return catalog.ids.to_pylist(), catalog.classes, catalog.counts.toarray().tolist(), bounds, links, values


def counts_of(catalog):
    rows = zip(catalog.ids.to_pylist(), catalog.counts.toarray().tolist(), strict=True)
    return {id: {name: count for name, count in zip(catalog.classes, row, strict=True) if count} for id, row in rows}


def as_csv(rows, separator=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


def saved(path, content):
    """Write rows, text or bytes."""
    content = content if isinstance(content, str | bytes) else as_csv(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def _cells(rows, change):
    return [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


def _headers(rows, change):
    return [[change(name) for name in rows[0]], *rows[1:]]


def _decimal_commas(rows):
    return _cells(rows, lambda cell: cell.replace(".", ",") if re.fullmatch(r"-?\d+\.\d+", cell) else cell)


def _some_floats(rows):
    """1.0 beside 1, in every other row."""
    floats = _cells(rows, lambda cell: f"{cell}.0" if re.fullmatch(r"[1-9]\d*", cell) else cell)
    return [(floats if number % 2 else rows)[number] for number in range(len(rows))]


def _padded(rows, *cells):
    return [*cells, *[""] * (len(rows[0]) - len(cells))]


FORMS = {
    "semicolons": lambda rows: as_csv(rows, ";"),
    "tabs": lambda rows: as_csv(rows, "\t"),
    "pipes": lambda rows: as_csv(rows, "|"),
    "decimal commas": lambda rows: as_csv(_decimal_commas(rows), ";"),
    "decimal commas in quotes": lambda rows: as_csv(_decimal_commas(rows)),
    "byte order mark": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(rows, "\t", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda rows: ("\ufeff" + as_csv(rows)).encode("utf-16-be"),
    "windows-1252": lambda rows: as_csv(rows, ";").encode("cp1252"),
    "crlf": lambda rows: as_csv(rows, ending="\r\n"),
    "cr": lambda rows: as_csv(rows, ending="\r"),
    "doubled cr": lambda rows: as_csv(rows, ending="\r\r\n"),
    "no last line break": lambda rows: as_csv(rows).rstrip("\n"),
    "all in quotes": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "title": lambda rows: "Survey of 2024\n\n" + as_csv(rows),
    "title from a spreadsheet": lambda rows: as_csv([_padded(rows, "Survey, 2024"), _padded(rows), *rows], ";"),
    "excel's sep line": lambda rows: "sep=;\n" + as_csv(rows, ";"),
    "empty rows": lambda rows: as_csv([[], *rows[:2], [], _padded(rows), ["  "], *rows[2:], _padded(rows), []]),
    "empty last column": lambda rows: as_csv([[*row, ""] for row in rows]),
    "header repeated": lambda rows: as_csv([*rows[:2], rows[0], *rows[2:]]),
    "upper-case header": lambda rows: as_csv(_headers(rows, str.upper)),
    "spaces in the header": lambda rows: as_csv(_headers(rows, lambda name: f" {name} ")),
    "spaces after commas": lambda rows: as_csv(rows).replace(",", ", "),
    "header starts with #": lambda rows: "# " + as_csv(rows),
    "columns reversed": lambda rows: as_csv([row[::-1] for row in rows]),
    "1.0 beside 1": lambda rows: as_csv(_some_floats(rows)),
    "backslashes": lambda rows: as_csv(_cells(rows, lambda cell: cell.replace("/", "\\"))),
    "accents apart": lambda rows: unicodedata.normalize("NFD", as_csv(rows)),
}
