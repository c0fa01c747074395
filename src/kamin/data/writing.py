"""A table as a CSV, TSV or Parquet file, and back."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kamin.data.cells import as_text

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
# A spreadsheet runs a cell that begins like a formula. An apostrophe before it keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"
_CELLS_PER_PART = 200_000
_NUMBER = r"^[-+]([\d.,]+([eE][-+]?\d+)?)?$"


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the format that the path's ending names. In text, no cell can run as a formula."""
    name = path.name.lower()
    columns = [_as_arrow(frame[column]) for column in frame]
    if name.endswith(".parquet"):
        from pyarrow import parquet

        parquet.write_table(pa.table(columns, list(frame)), path)
        return
    table = pa.table(list(map(_defused, columns)), _defused(pa.array(list(frame))).to_pylist())

    def as_csv(first: int) -> Any:
        delimiter = "\t" if ".tsv" in name[-7:] else ","
        options = pyarrow.csv.WriteOptions(include_header=first == 0, delimiter=delimiter)
        pyarrow.csv.write_csv(table.slice(first, rows), text := pa.BufferOutputStream(), options)
        return text.getvalue()

    # Spelling out numbers is the slowest part of a large replay, so the cores share it.
    rows, threads = max(1, _CELLS_PER_PART // max(len(columns), 1)), min(pa.cpu_count(), 8)
    firsts = range(0, max(len(table), 1), rows)
    compression = "gzip" if name.endswith(".gz") else None
    with pa.output_stream(path, compression) as file, ThreadPoolExecutor(threads) as pool:
        for at in range(0, len(firsts), threads):
            for part in pool.map(as_csv, firsts[at : at + threads]):
                file.write(part)


def write_bids_table(frame: pd.DataFrame, path: Path) -> None:
    """A small TSV file as BIDS has it: `n/a` for a blank, and quotes only where needed."""
    table = pa.table([_defused(_as_arrow(frame[column])) for column in frame], list(frame))
    table.to_pandas().to_csv(path, sep="\t", na_rep="n/a", index=False, lineterminator="\n")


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
    columns = [c.cast(pa.float64()) if c.type == pa.null() else c for c in table.columns]
    names = restored(pa.array(table.column_names)).to_pylist()
    return pa.table(list(map(restored, columns)), names).to_pandas()


def _as_arrow(column: pd.Series) -> Any:
    if column.dtype == object:
        column = column.map(lambda cell: cell if isinstance(cell, str) else as_text(cell))
    return pa.array(column, from_pandas=True)


def _is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _defused(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _defused(column.dictionary))
    if not _is_text(column) or not pc.any(pc.match_substring_regex(column, f"^{_FORMULA}")).as_py():
        return column
    marked = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _NUMBER), column, marked)


def restored(column: Any) -> Any:
    """Cells without the apostrophe that `write_table` put before a formula."""
    return (
        pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1") if _is_text(column) else column
    )
