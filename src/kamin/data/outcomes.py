"""Given numbers such as outcomes, which may be written as words or hide a code for "none"."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from kamin.data.options import option
from kamin.data.roles import Roles
from kamin.io import cells

_CODES = (99, 999, 9999)
_GOOD = re.compile(r"(?i)win|won|gain|reward|correct|hit|success|shock")


class Code(NamedTuple):
    """A number such as -999 that lies far outside the rest of its column."""

    column: str
    label: str
    rows: np.ndarray
    low: float  # of the rest
    high: float


def read_outcome(roles: Roles, name: str, missing: Collection[str]) -> np.ndarray:
    """The numbers of a role. A code in `missing` counts only if it cannot be a real value."""
    column = roles[name][0]
    values, bad = roles.table.try_numbers(column)
    if bad.any():
        if column not in roles.sources and np.isnan(values).all():
            _refuse_words(roles, name, bad)
        roles.table.numbers(column)
    for code in far_codes(roles, column) if missing else ():
        if code.label in missing:
            values = np.where(code.rows, np.nan, values)
    return values


def _refuse_words(roles: Roles, name: str, bad: np.ndarray) -> None:
    column = roles[name][0]
    words = [word for word in roles.table.labels(column)[1] if not cells.is_miss(word)]
    test = f"{name}=`{column}` == {next(filter(_GOOD.match, words), words[0])!r}"
    roles.table.refuse(
        bad,
        column,
        f"{{cell}} is not a number. Say which word counts as 1, as in {option('--column', test)}.",
    )


def far_codes(roles: Roles, column: str) -> Iterator[Code]:
    """The codes in a column, or in those behind an expression, which would rescale them."""
    for source in roles.behind(column):
        values = roles.table.try_numbers(source)[0]
        typical = np.isin(np.abs(values), _CODES)
        if not typical.any():
            continue
        rest = values[~typical & np.isfinite(values)]
        if not len(rest) or (low := rest.min()) == (high := rest.max()):
            continue
        for code in np.unique(values[typical]):
            if max(low - code, code - high) > 3 * (high - low) or code < 0 <= low:
                yield Code(source, cells.as_text(code), values == code, low, high)
