"""One file to its cells: finding the separator and the header, and nothing about their meaning."""

import contextlib
import csv
import itertools
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kamin.errors import InputError, listing, unknown
from kamin.io.cells import as_text
from kamin.io.delimited import open_text, read_columns, split, transposed
from kamin.io.files import PARQUET, WORKBOOKS, suffix
from kamin.io.limits import MOST_BYTES, MOST_CELLS, MOST_COLUMNS, MOST_ROWS, limit
from kamin.io.options import FileOptions
from kamin.io.write_table import restored
from kamin.remedies import Option

_HEADER_WITHIN = 100  # rows
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?|```", re.I)


@dataclass(frozen=True)
class Sheet:
    """The cells under a header, and the number that a spreadsheet gives each row."""

    name: str
    header: list[str]
    columns: list[Any]  # Arrow arrays
    lines: np.ndarray
    separator: str = ""


@dataclass(frozen=True)
class Names:
    """What is known of a table of trials before it is read. Columns go by their `name_key`."""

    subject: Collection[str]  # the columns that could label a subject
    session: Collection[str]
    stated: Collection[str]  # the roles whose columns the user has named
    mentioned: str  # the user's expressions, in which any other column may be named


def name_key(name: object) -> str:
    """A column's name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def read_sheets(
    path: Path,
    expected: Collection[str],
    options: FileOptions,
    packed: bool = False,
    mentioned: str = "",
) -> list[Sheet]:
    """Read a file. The header is the row that has most of the `expected` name keys.

    With `packed`, a large text file's columns may come as codes or floats. One whose name key is
    expected, or is within `mentioned`, keeps its spelling.
    """
    try:
        limit(path, path.stat().st_size, MOST_BYTES, "bytes")
        if suffix(path) in PARQUET:
            return [_read_parquet(path)]
        if suffix(path) in WORKBOOKS:
            return _read_workbook(path, expected, options.get("sheet"))
        return [_read_text(path, expected, options, packed, mentioned)]
    except (OSError, EOFError, zlib.error, pa.ArrowException, csv.Error) as error:
        if isinstance(error, MemoryError):
            raise
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} cannot be read: {str(error)[:200]}. Check that it is whole, and that its ending "
        "matches its format."
    )


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        limit(path, about.num_rows, MOST_ROWS, "rows")
        limit(path, about.num_columns, MOST_COLUMNS, "columns")
        limit(path, about.num_rows * about.num_columns, MOST_CELLS, "cells")
        limit(path, sum(group.total_byte_size for group in groups), MOST_BYTES, "bytes")
        table = file.read()
    return Sheet(str(path), table.column_names, table.columns, np.arange(len(table)) + 1)


def open_sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=False)
    except TypeError:  # python-calamine before 0.12 lacks the keyword, and 0.12 warns without it
        return book.get_sheet_by_name(name)


def _read_workbook(path: Path, expected: Collection[str], wanted: str | None) -> list[Sheet]:
    import python_calamine

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as parts:  # but .xls
        limit(path, sum(part.file_size for part in parts.infolist()), MOST_BYTES, "bytes")
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if wanted not in (None, "all", *book.sheet_names):
                raise unknown(f"sheet in {path} named", str(wanted), book.sheet_names)
            names = [wanted] if wanted in book.sheet_names else book.sheet_names
            grids = {n: open_sheet(book, n).to_python(skip_empty_area=False) for n in names}
    except python_calamine.CalamineError as error:
        raise _unreadable(path, error) from error
    headers = {name: _find_header(grid, expected) for name, grid in grids.items() if grid}
    if not headers:
        raise InputError(f"{path} is empty. Export it again.")
    best = max(score[0] for score, _ in headers.values())
    chosen = [name for name, (score, _) in headers.items() if score[0] == best]
    if len(chosen) > 1 and wanted is None:
        raise InputError(
            f"{path} has several sheets that could hold the trials: {listing(chosen)}. Choose "
            "one with ",
            Option("sheet", "NAME"),
            ", or read each as a file of its own with ",
            Option("sheet", "all"),
            ".",
        )
    sheets = []
    for name in chosen:
        at = headers[name][1]
        header, *rows = [[as_text(cell) for cell in row] for row in grids[name][at:]]
        label = f"{path}:{name}" if len(chosen) > 1 else str(path)
        lines = np.arange(len(rows)) + at + 2
        sheets.append(Sheet(label, header, transposed(rows, len(header)), lines))
    return sheets


def _find_header(
    rows: Sequence[Sequence[Any]], expected: Collection[str]
) -> tuple[tuple[int, int], int]:
    """The first row with the most expected names, and then the most words."""
    scores = []
    for row in rows[:_HEADER_WITHIN]:
        words = {name_key(cell) for cell in row if isinstance(cell, str) and _is_word(cell)}
        scores.append((sum(word in expected for word in words), len(words)))
        if len(scores) > 1 and max(scores)[0] > 1 and not words:
            break  # the data have begun
    return max(scores), scores.index(max(scores))


def _is_word(cell: str) -> bool:
    return len(cell) < 200 and any(map(str.isalpha, cell))


def _read_text(
    path: Path, expected: Collection[str], options: FileOptions, packed: bool, mentioned: str
) -> Sheet:
    text = open_text(path, options.get("encoding", "utf-8-sig"))
    if not text.data or text.data.isspace():
        raise InputError(f"{path} is empty. Export it again, or leave it out.")
    top = [line.decode(errors="ignore") for line in _top_lines(text.data)]
    # A large maze's list of states is past the limit of the csv module.
    glimpse = [re.sub(r"([\w|]{1000})[\w|]+", r"\1", s) if len(s) > 2**16 else s for s in top]
    separator, at = _find_layout(glimpse, expected)
    header, mark = split(top[at], separator), re.escape(separator).encode()
    limit(path, len(header), MOST_COLUMNS, "columns")
    limit(path, len(header) * text.lines, MOST_CELLS, "cells")
    if _has_row_names(glimpse[at:], separator):
        header = ["", *header]
    text = text.after(len("".join(top[: at + 1]).encode()))
    if separator == " ":
        text = text.without(rb"(?m)^ +| +(?= |\r|$)")
    elif f'{separator} "' in "".join(top):
        text = text.without(rb'(?<=%b) +(?="(?!%b|\r|\n))' % (mark, mark))

    def is_spare(column: int) -> bool:
        name, is_plain = name_key(header[column]), separator != ";" and "decimal" not in options
        return is_plain and name not in expected and name not in mentioned

    columns, lines = read_columns(
        text, separator, len(header), at + 2, is_spare if packed else None
    )
    if text.has_apostrophe:
        header, columns = restored(pa.array(header)).to_pylist(), list(map(_restored, columns))
    return Sheet(str(path), header, columns, lines, separator)


def _top_lines(data: bytes) -> list[bytes]:
    lines = re.finditer(rb"[^\r\n]*(\r\n?|\n)|[^\r\n]+", data[: 2**20])
    return [line[0] for line in itertools.islice(lines, _HEADER_WITHIN)]


def _restored(column: Any) -> Any:
    if not pa.types.is_dictionary(column.type):
        return restored(column)
    codes = column.combine_chunks()
    labels = restored(codes.dictionary).dictionary_encode()  # two may have become one
    return pa.chunked_array([labels.take(codes.indices)])


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Whether R's write.table wrote this: quoted names, and none over the column of row names."""
    if not lines[0].startswith('"'):
        return False
    width, below = len(split(lines[0], separator)) + 1, list(filter(str.strip, lines[1:]))
    if any(len(split(line, separator)) != width for line in below):
        return False
    rows = [split(line, separator) for line in below]
    return any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)


def _find_layout(top: list[str], expected: Collection[str]) -> tuple[str, int]:
    """The separator and the header's row."""
    found = {}
    for separator in ",\t;| ":
        rows = [split(line, separator) if separator in line else [] for line in top]
        (known, words), at = _find_header(rows, expected)
        below = [len(row) for row in rows[at + 1 :] if row]
        # Spaces also part the words of a title, so they count only if the rows below agree.
        width = len(rows[at]) + _has_row_names(top[at:], separator)
        if words and (separator != " " or below.count(width) > len(top) / 2 - at):
            found[separator, at] = (known, separator != " ", words)
    if not found:
        return ",", next((at for at, line in enumerate(top) if line.strip()), 0)
    return max(found, key=found.__getitem__)
