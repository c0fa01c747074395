"""Which cells a `--missing` code turns into misses."""

from collections.abc import Collection, Sequence

import numpy as np

from kamin.core.columns import Kind, Label
from kamin.data.options import Reading, as_list, option
from kamin.errors import InputError, listing
from kamin.io import cells
from kamin.io.table import Table


def miss_codes(reading: Reading) -> set[str]:
    return {cells.label_key(code) for code in as_list(reading.get("missing"))}


def takes_codes(kind: Kind | None) -> bool:
    """Responses do, and given labels that the model counts. Any label may name a stimulus."""
    is_counted = isinstance(kind, Label) and bool(kind.count or kind.options or kind.like)
    return is_counted or (kind is not None and kind.response)


def is_two_valued(table: Table, column: str) -> bool:
    """Whether a column is a flag or a side. Its 0 or -1 is then one of its two values."""
    return sum(not cells.is_miss(label) for label in table.labels(column)[1]) == 2


def coded_cells(
    table: Table, columns: Sequence[str], codes: Collection[str], kind: Kind
) -> dict[str, np.ndarray]:
    """For the columns behind an expression, the rows on which they hold a code."""
    found = {}
    for column in columns:
        if kind.response or not is_two_valued(table, column):
            rows, labels = table.labels(column)
            coded = np.array([cells.label_key(label) in codes for label in labels])[rows]
            if coded.any():
                found[column] = coded
    if not found:
        return {}
    # A state and the choice made in it may be lost together. Unrelated rows mean a real value.
    anywhere = np.any(list(found.values()), axis=0)
    if not any(np.array_equal(rows, anywhere) for rows in found.values()):
        example = option("--where", f"`{next(iter(found))}` != CODE")
        raise InputError(
            f"{table.name}: the columns {listing(found)} of one expression hold the --missing code "
            f"on different rows. If it is a real value in one of them, leave the misses out with "
            f"{example} instead."
        )
    return found
