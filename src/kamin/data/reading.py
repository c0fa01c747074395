"""The options that say how a trial table is read, and the limits on its size."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

MOST_ROWS = 50_000_000
MOST_BYTES = 4 * 2**30  # of one file, once unpacked
MOST_ONE_HOT_LABELS = 1_000


class Reading(TypedDict, total=False):
    """Keywords of every function that reads trials. Each is the command's option of that name.

    Attributes:
        columns: for each role a column, several, an expression, or "none" (`--column`).
        where: an expression that is true for the rows to use.
        missing: the codes of a missed response, such as -1.
        options: the labels that can be chosen, or a mapping from their meaning to their label.
        carry: keep what was learned from one session to the next.
        decimal: "." or ",", where a number such as 1,234 could be read either way.
        encoding: of a text file that is not UTF-8.
        sheet: the sheet of a workbook, or "all".
    """

    columns: Mapping[str, str | Sequence[str] | None]
    where: str
    missing: Any
    options: str | Sequence[Any] | Mapping[str, Any]
    carry: bool
    decimal: str
    encoding: str
    sheet: str


def as_list(given: Any) -> list[str]:
    """One value, several, or text with commas, as a list of text."""
    if given is None:
        return []
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    if isinstance(given, Iterable):
        return [part for item in given for part in as_list(item)]
    return [str(given)]
