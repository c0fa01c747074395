"""A table as a CSV, TSV or Parquet file, and back."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kamin.errors import InputError, listing
from kamin.io.cells import as_text

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
# A spreadsheet runs a cell that begins like a formula. An apostrophe before it keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"
_CELLS_PER_BLOCK = 200_000
_NUMBER = r"^[-+]([\d.,]+([eE][-+]?\d+)?)?$"


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table, or its parts one after another, in the format that the path's ending names.

    In text, no cell can run as a formula.
    """
    parts = _alike([table] if isinstance(table, pd.DataFrame) else table)
    (_write_parquet if path.name.lower().endswith(".parquet") else _write_text)(parts, path)


def _alike(frames: Iterable[pd.DataFrame]) -> Iterator[Any]:
    names = None
    for number, frame in enumerate(frames, 1):
        names = list(frame) if names is None else names
        if other := set(frame) ^ set(names):
            raise InputError(
                f"Parts 1 and {number} of the table differ in the columns {listing(sorted(other))}."
            )
        yield pa.table([_as_arrow(frame[name]) for name in names], names)


def _write_parquet(parts: Iterator[Any], path: Path) -> None:
    from pyarrow import parquet

    first = next(parts)
    schema = first.schema
    for i, field in enumerate(schema):
        if pa.types.is_dictionary(kind := field.type):  # a later part may have more labels
            wide = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            schema = schema.set(i, field.with_type(wide))
    with parquet.ParquetWriter(path, schema) as file:
        for part in itertools.chain([first], parts):
            try:
                file.write_table(part.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(f"A column needs the same type in every part: {error}.") from None


def _write_text(parts: Iterator[Any], path: Path) -> None:
    name, threads = path.name.lower(), min(pa.cpu_count(), 8)
    delimiter = "\t" if ".tsv" in name[-7:] else ","

    def as_csv(block: Any, header: bool = False) -> Any:
        options = pyarrow.csv.WriteOptions(include_header=header, delimiter=delimiter)
        pyarrow.csv.write_csv(block, text := pa.BufferOutputStream(), options)
        return text.getvalue()

    compression = "gzip" if name.endswith(".gz") else None
    with pa.output_stream(path, compression) as file, ThreadPoolExecutor(threads) as pool:
        for number, part in enumerate(parts):
            names = _defused(pa.array(part.column_names)).to_pylist()
            table = pa.table(list(map(_defused, part.columns)), names)
            if not number:
                file.write(as_csv(table.slice(0, 0), header=True))
            # Spelling out numbers is the slowest part of a large replay, so the cores share it.
            blocks = table.to_batches(max(1, _CELLS_PER_BLOCK // max(len(names), 1)))
            for at in range(0, len(blocks), threads):
                for text in pool.map(as_csv, blocks[at : at + threads]):
                    file.write(text)


def write_bids_table(frame: pd.DataFrame, path: Path) -> None:
    """A small TSV file as BIDS has it: `n/a` for a blank, and quotes only where needed."""
    table = pa.table([_defused(_as_arrow(frame[column])) for column in frame], list(frame))
    table.to_pandas().to_csv(path, sep="\t", na_rep="n/a", index=False, lineterminator="\n")


def read_written_header(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(restored(pa.array(next(csv.reader(file)))).to_pylist())


def read_written_table(path: Path, text: Iterable[str]) -> pd.DataFrame:
    """Read back a CSV file of `write_table`, with the columns in `text` as text."""
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(_defused(pa.array(text, pa.string())).to_pylist(), "string"),
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            null_values=[""],
        ),
    )
    names, columns = restored(pa.array(table.column_names)).to_pylist(), table.columns
    del table
    frame = {}
    for name in names:  # one at a time, so that the table is never in memory twice
        column = columns.pop(0)
        column = column.cast(pa.float64()) if column.type == pa.null() else restored(column)
        frame[name] = column.to_pandas()
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(frame, copy=False)


def _as_arrow(column: pd.Series) -> Any:
    if column.dtype == object:
        column = column.map(
            lambda cell: cell if isinstance(cell, str) else as_text(cell), na_action="ignore"
        )
    return pa.array(column, from_pandas=True)


def _holds(column: Any, pattern: str) -> bool:
    """Whether a column is text, with a cell that matches."""
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return bool(is_text and pc.any(pc.match_substring_regex(column.unique(), pattern)).as_py())


def _defused(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        codes = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        return pa.DictionaryArray.from_arrays(codes.indices, _defused(codes.dictionary))
    if not _holds(column, f"^{_FORMULA}"):
        return column
    marked = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _NUMBER), column, marked)


def restored(column: Any) -> Any:
    """Cells without the apostrophe that `write_table` put before a formula."""
    pattern = f"^'({_FORMULA})"
    return pc.replace_substring_regex(column, pattern, r"\1") if _holds(column, pattern) else column
