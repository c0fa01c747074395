"""One file to its cells: finding the separator and the header, and nothing about their meaning."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kamin.data.cells import as_text
from kamin.data.files import PARQUET, WORKBOOKS, suffix
from kamin.data.reading import MOST_BYTES, MOST_ROWS, Reading
from kamin.data.writing import restored
from kamin.errors import InputError, listing, unknown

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


def name_key(name: object) -> str:
    """A column's name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def read_sheets(path: Path, expected: Collection[str], reading: Reading) -> list[Sheet]:
    """Read a file. The header is the row that has most of the `expected` name keys."""
    try:
        _limit(path, path.stat().st_size, MOST_BYTES, "bytes")
        if suffix(path) in PARQUET:
            return [_read_parquet(path)]
        if suffix(path) in WORKBOOKS:
            return _read_workbook(path, expected, reading.get("sheet"))
        return [_read_text(path, expected, reading.get("encoding", "utf-8-sig"))]
    except (OSError, EOFError, zlib.error, pa.ArrowException, csv.Error) as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} cannot be read: {str(error)[:200]}. Check that it is whole, and that its ending "
        "matches its format."
    )


def _limit(path: Path, size: int, most: int, what: str) -> None:
    if size > most:
        raise InputError(f"{path} is past the limit of {most:,} {what}. Split it by subject.")


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        _limit(path, file.metadata.num_rows, MOST_ROWS, "rows")
        table = file.read()
    return Sheet(str(path), table.column_names, table.columns, np.arange(len(table)) + 1)


def _read_workbook(path: Path, expected: Collection[str], wanted: str | None) -> list[Sheet]:
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if wanted not in (None, "all", *book.sheet_names):
                raise unknown(f"sheet in {path} named", str(wanted), book.sheet_names)
            names = [wanted] if wanted in book.sheet_names else book.sheet_names
            grids = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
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
            "one with --sheet NAME, or read each as a file of its own with --sheet all."
        )
    sheets = []
    for name in chosen:
        at = headers[name][1]
        header, *rows = [[as_text(cell) for cell in row] for row in grids[name][at:]]
        label = f"{path}:{name}" if len(chosen) > 1 else str(path)
        lines = np.arange(len(rows)) + at + 2
        sheets.append(Sheet(label, header, _transposed(rows, len(header)), lines))
    return sheets


def _transposed(rows: Sequence[Sequence[str]], width: int) -> list[Any]:
    return [pa.array([row[i] for row in rows], pa.large_string()) for i in range(width)]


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


def _read_text(path: Path, expected: Collection[str], encoding: str) -> Sheet:
    data = _as_utf_8(path, encoding)
    _limit(path, data.count(b"\n"), MOST_ROWS, "rows")
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export it again, or leave it out.")
    top = [line.decode(errors="ignore") for line in data[: 2**20].splitlines(True)[:_HEADER_WITHIN]]
    separator, at = _find_layout(top, expected)
    header, mark = _split(top[at], separator), re.escape(separator).encode()
    if _has_row_names(top[at:], separator):
        header = ["", *header]
    data = data[len("".join(top[: at + 1]).encode()) :] or b"\n"
    if separator == " ":
        data = re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", data)
    elif f'{separator} "' in "".join(top):
        data = re.sub(rb'(?<=%b) +"(?!%b|\r|\n)' % (mark, mark), b'"', data)
    columns, lines = _read_rows(path, data, separator, len(header), at + 2)
    if b"'" in data or "'" in top[at]:
        header, columns = restored(pa.array(header)).to_pylist(), list(map(restored, columns))
    return Sheet(str(path), header, columns, lines, separator)


def _as_utf_8(path: Path, encoding: str) -> bytes:
    raw = bytearray()
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while block := file.read(2**22):
            raw += block
            _limit(path, len(raw), MOST_BYTES, "bytes")
    try:
        text = raw.decode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        row = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, row {row}: this is not {encoding.removesuffix('-sig')} text. Save it as 'CSV "
            "UTF-8', or name its encoding: --encoding cp1252 for Excel's plain CSV on Western "
            "Windows, --encoding utf-16 for 'Unicode text'."
        ) from None
    del raw
    return text.encode()


def _split(line: str, separator: str) -> list[str]:
    line = line.strip(" \r\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Whether R's write.table wrote this: quoted names, and none over the column of row names."""
    if not lines[0].startswith('"'):
        return False
    header, *rows = [_split(line, separator) for line in lines if line.strip()]
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _find_layout(top: list[str], expected: Collection[str]) -> tuple[str, int]:
    """The separator and the header's row."""
    found = {}
    for separator in ",\t;| ":
        rows = [_split(line, separator) if separator in line else [] for line in top]
        (known, words), at = _find_header(rows, expected)
        below = [len(row) for row in rows[at + 1 :] if row]
        # Spaces also part the words of a title, so they count only if the rows below agree.
        width = len(rows[at]) + _has_row_names(top[at:], separator)
        if words and (separator != " " or below.count(width) > len(top) / 2 - at):
            found[separator, at] = (known, separator != " ", words)
    if not found:
        return ",", next((at for at, line in enumerate(top) if line.strip()), 0)
    return max(found, key=found.__getitem__)


def _read_rows(
    path: Path, data: bytes, separator: str, width: int, first: int
) -> tuple[list[Any], np.ndarray]:
    """Columns of text. A row may stop short of the header, or go on with empty cells."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    places = np.arange(len(table) + len(uneven))
    if uneven:
        rows = [_evened(path, first + i, text, separator, width) for i, text in uneven.items()]
        table = pa.concat_tables([table, pa.table(_transposed(rows, width), names)])
        table = table.take(np.argsort([*np.delete(places, list(uneven)), *uneven]))
    return table.columns, places + first


def _evened(path: Path, line: int, text: str, separator: str, width: int) -> list[str]:
    if text.count('"') % 2:
        raise InputError(f"{path}, row {line}: a quotation mark is never closed. Close it.")
    cells = _split(text, separator)
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{path}, row {line}: there are {len(cells)} cells under a header of {width}. Put "
            f"quotes around any cell that contains {separator!r}, or name every column."
        )
    return (cells + [""] * width)[:width]
