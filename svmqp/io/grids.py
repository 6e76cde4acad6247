"""A text table, a workbook or a DataFrame as named columns, parsed by pandas."""

import csv
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from svmqp.arrays import Array, check_number
from svmqp.errors import InputError
from svmqp.io.headers import Head, find_head
from svmqp.io.numbers import MISSING, decimal_mark, is_number, tidy, two_readings
from svmqp.io.separators import Rows, find_separator, first_rows
from svmqp.io.source import ZIP
from svmqp.io.text import listed, plain, quoted

MAX_SHEET_CELLS = 100_000_000

_MARKED = re.compile(r'(?<![^\s;|"])[+-]?\d*[.,][\d.,]*\d(?![^\s;|"])')
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """What the user has settled about a file, and what a model's training file suggests."""

    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    expected: frozenset[str] | None = None
    usual_decimal: str | None = None

    def __post_init__(self) -> None:
        if self.header_row is not None:
            check_number("--header-row", self.header_row, least=0, whole=True)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , but not {quoted(self.decimal)}.")


@dataclass(frozen=True)
class Grid:
    """Each column is an array of numbers, or of cells still to be read. `rows` are counted from 1."""

    columns: list[Array]
    given_names: list[str] | None
    rows: Array
    decimal: str | None = None
    names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        names: dict[str, None] = {}
        copies: Counter[str] = Counter()
        for j, given in enumerate(self.given_names or [""] * len(self.columns)):
            name = stem = " ".join(given.split()) or f"x{j + 1}"
            while name in names:
                copies[stem] += 1
                name = f"{stem} ({copies[stem] + 1})"
            names[name] = None
        object.__setattr__(self, "names", list(names))


def text_grid(text: str, layout: Layout, notes: list[str]) -> Grid:
    separator = find_separator(text, layout.separator)
    try:
        rows, starts = first_rows(text, separator, layout.header_row or 0)
    except csv.Error as error:
        raise InputError(f"The rows cannot be split ({error}). Check the quotes and --separator.") from None
    head = _head(rows, layout, separator == " ", notes)
    sample, body = rows[head.start :], text[starts[head.start] :]
    mark = layout.decimal or _mark([cell for row in sample for cell in row], body, separator, layout)
    width = max([head.width, *map(len, sample)]) + 1  # one more, for a separator that ends a later row
    words = {j for row in sample[:3] for j, c in enumerate(row) if c not in MISSING and not is_number(c)}
    try:
        frame = pd.read_csv(
            io.BytesIO((separator.join(map(str, range(width))) + "\n" + "\n" + body).encode()),
            sep=r"\s+" if separator == " " else separator,
            decimal="," if mark == "," != separator else ".",
            dtype=dict.fromkeys(words, object),
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _too_long(int(found[1]) - 2 + head.start, int(found[2]), head.width) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(f"A quote in row {int(found[1]) - 1 + head.start} is never closed.") from None
        raise InputError(f"The rows cannot be split: {plain(error)}") from None
    columns = [column.to_numpy()[1:] for _, column in frame.items()]
    if mark == "," == separator:  # pandas took 1.234 for a fraction
        columns = [_regrouped(column) for column in columns]
    empty = _all_missing(columns)
    if empty.any():  # a row of NAs is a row with missing values, not an empty one
        lines = body.removesuffix("\n").split("\n")
        if len(lines) == len(empty):
            empty[empty] = [not lines[k].strip(separator + ' \t"') for k in np.flatnonzero(empty)]
    return _trimmed(columns, empty, head, mark, notes)


def workbook_grid(data: bytes, layout: Layout, notes: list[str]) -> Grid:
    try:
        _check_extent(data)
        with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            chosen = (
                names if layout.sheet is None else [names[locate(layout.sheet, names, "--sheet", "sheet")]]
            )
            sheets = {name: book.parse(name, header=None, dtype=object, na_filter=False) for name in chosen}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"The workbook cannot be read ({plain(error)}). Save it again as .xlsx.") from None
    tables = [name for name, sheet in sheets.items() if ((sheet != "").sum(axis=1) > 1).sum() > 1]
    if len(tables) > 1:
        found = listed([quoted(name) for name in tables])
        raise InputError(f"The workbook has tables on {len(tables)} sheets: {found}. Choose with --sheet.")
    name = tables[0] if tables else max(sheets, key=lambda name: sheets[name].size)
    if len(names) > 1:
        notes.append(f"Read the sheet {quoted(name)}.")
    cells = sheets[name].to_numpy()
    cells = cells[:, (cells != "").any(axis=0).cumsum() > 0]  # a table may start in any column
    rows = [[tidy(cell) for cell in row] for row in cells[: (layout.header_row or 0) + 300]]
    head = _head(rows, layout, False, notes)
    body = cells[head.start :]
    written = (tidy(cell) for cell in body.flat if isinstance(cell, str))
    mark = layout.decimal or _mark(list(written), "", "", layout)
    columns = [
        pd.Series(np.where(column == "", np.nan, column)).infer_objects().to_numpy() for column in body.T
    ]
    return _trimmed(columns, (body == "").all(axis=1), head, mark, notes)


def frame_grid(frame: pd.DataFrame, layout: Layout) -> Grid:
    columns = [
        column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else column.to_numpy(object)
        for _, column in frame.items()
    ]
    names = [tidy(name) for name in frame.columns]
    return Grid(columns, names, np.arange(1, len(frame) + 1), layout.decimal or layout.usual_decimal)


def locate(wanted: Any, names: list[str], flag: str, kind: str = "column") -> int:
    """The index for a name, in any letter case, or for a position counted from 1. Text is first a name."""
    text = " ".join(tidy(wanted).split())
    if isinstance(wanted, str):
        if text in names:
            return names.index(text)
        alike = [j for j, name in enumerate(names) if tidy(name).casefold() == text.casefold()]
        if len(alike) == 1:
            return alike[0]
    if re.fullmatch(r"\d{1,18}", text) and 1 <= int(text) <= len(names):
        return int(text) - 1
    raise InputError(
        f"{flag} {quoted(wanted)} does not name one {kind}. Give a position from 1 to {len(names)}, "
        f"or one of: {listed([quoted(name) for name in names], 30)}."
    )


def _head(rows: Rows, layout: Layout, spaced: bool, notes: list[str]) -> Head:
    if not any(map(any, rows)):
        raise InputError("The file is empty.")
    head = find_head(rows, layout.header_row and int(layout.header_row), layout.expected, spaced)
    skipped = [k for k in range(head.start) if any(rows[k]) and k != head.row]
    if skipped:
        shown = [f"row {k + 1} ({quoted(' '.join(filter(None, rows[k])))})" for k in skipped]
        notes.append(f"Left out above the data: {listed(shown, 3)}.")
    if head.names is None and layout.header_row is None and layout.expected is None:
        notes.append("Found no header, so the columns are named x1, x2 and so on.")
    return head


def _mark(cells: list[str], body: str, separator: str, layout: Layout) -> str | None:
    """The decimal mark, or `None` if no cell has one. If the first cells leave it open, the rest decide."""
    mark, doubtful = decimal_mark(cells)
    if mark is None and separator != "," and ("." in body or "," in body):
        tokens = (found[0] for found in _MARKED.finditer(body))
        while mark is None and (batch := list(islice(tokens, 1000))):
            mark, more = decimal_mark(batch)
            doubtful = doubtful or more
    if mark is None and doubtful:
        # Points between thousands go with semicolons. Elsewhere 1.234 is what it seems.
        open_cells = [cell for cell in doubtful if "," in cell or separator == ";"]
        if open_cells and not layout.usual_decimal:
            raise two_readings(open_cells[0])
        return layout.usual_decimal if open_cells else "."
    return mark


def _regrouped(column: Array) -> Array:
    if column.dtype.kind == "f" and (column[np.isfinite(column)] % 1).any():
        raise InputError("The file has both decimal points and decimal commas. Use one mark throughout.")
    return column


def _all_missing(columns: list[Array]) -> Array:
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        empty[empty] = pd.isna(column[empty])
    return empty


def _trimmed(columns: list[Array], empty: Array, head: Head, mark: str | None, notes: list[str]) -> Grid:
    """The grid without empty rows, totals and footnotes below the data, and empty columns at the right."""
    kept = np.flatnonzero(~empty)
    for k in kept[:0:-1][:10]:
        cells = [(column, tidy(column[k])) for column in columns if not pd.isna(column[k])]
        cells = [(column, cell) for column, cell in cells if cell]
        if not cells or not _is_footer(cells, head.width, kept):
            break
        notes.append(f"Left out below the data: row {k + head.start + 1} ({quoted(cells[0][1])}).")
        kept = kept[:-1]
    if not len(kept):
        raise InputError("The file has no rows of data" + (" below its header." if head.names else "."))
    rows = kept + head.start + 1
    if len(kept) < len(empty):
        columns = [column[kept] for column in columns]
    names = (head.names or []) + [""] * len(columns)
    while len(columns) > head.width or (len(columns) > 1 and not names[len(columns) - 1]):
        last = columns[-1]
        filled = next((k for k in np.flatnonzero(pd.notna(last)) if tidy(last[k])), None)
        if filled is not None:
            if len(columns) > head.width:
                raise _too_long(rows[filled], len(columns), head.width)
            break
        columns = columns[:-1]
    return Grid(columns, names[: len(columns)] if head.names else None, rows, mark)


def _is_footer(cells: list[tuple[Array, str]], width: int, kept: Array) -> bool:
    """A row that starts with a word like Total, or a remark under a column of numbers."""
    column, cell = cells[0]
    if _SUMMARY.fullmatch(cell) and (column == column[kept[-1]]).sum() == 1:
        return True
    is_word = cell not in MISSING and not is_number(cell)
    only_words = not any(is_number(other) for _, other in cells)
    return is_word and only_words and len(cells) == 1 < width and is_number(tidy(column[kept[0]]))


def _too_long(row: int, cells: int, width: int) -> InputError:
    return InputError(
        f"Row {row} has {cells} cells, but the table has {width} columns. "
        "Put quotes around a cell that contains the separator, or give the --separator."
    )


def _check_extent(data: bytes) -> None:
    """A sheet is held in memory as one rectangle, however few of its cells are filled."""
    if data.startswith(ZIP):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                with archive.open(name) as part:
                    found = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
                if found:
                    width = sum((letter - 64) * 26**k for k, letter in enumerate(found[1][::-1]))
                    if width * int(found[2]) > MAX_SHEET_CELLS:
                        raise InputError(
                            f"A sheet reaches cell {(found[1] + found[2]).decode()}, past the limit of "
                            f"{MAX_SHEET_CELLS:,} cells. Copy the table to a new workbook."
                        )
