"""The options that say how a trial table is read, and the limits on its size."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from kamin.errors import InputError, unknown

MOST_ROWS = 50_000_000
MOST_BYTES = 4 * 2**30  # of one file, once unpacked
MOST_COLUMNS = 50_000
MOST_CELLS = 1_000_000_000  # of one file
MOST_ONE_HOT_LABELS = 1_000


class Reading(TypedDict, total=False):
    """Keywords of every function that reads trials. Each is the command's option of that name.

    Attributes:
        columns: for each role a column, several, an expression, or "none" (`--column`).
        where: an expression that is true for the rows to use.
        missing: the codes of a missed response, such as -1.
        options: the labels that can be chosen, or a mapping from their meaning to their label.
        carry: whether what was learned is kept from one session to the next.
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


def settle(reading: Reading) -> None:
    """Check the keywords. Those that are None are removed, so that no record of a run has them."""
    for name, value in list(reading.items()):
        if name not in Reading.__annotations__:
            raise unknown("option", name, Reading.__annotations__)
        if value is None:
            del reading[name]  # type: ignore[misc]
        elif name == "columns":
            if not isinstance(value, Mapping) or not all(isinstance(role, str) for role in value):
                raise InputError("columns maps roles to columns, as in {'choice': 'resp'}.")
        elif name == "carry" and value not in (True, False):
            raise InputError(f"carry is True or False, not {value!r}.")
        elif Reading.__annotations__[name] is str and not isinstance(value, str):
            example = ', as in "rt > 0.2 and trial > 5"' * (name == "where")
            raise InputError(f"{name} must be text{example}, not a {type(value).__name__}.")


def limit(source: object, size: int, most: int, what: str) -> None:
    if size > most:
        advice = (
            "Leave out those that are not needed" if what == "columns" else "Split it by subject"
        )
        raise InputError(f"{source} is past the limit of {most:,} {what}. {advice}.")


def option(flag: str, text: str) -> str:
    """An option to paste into a shell. Column names may come in backticks, needed or not."""
    if flag in ("--column", "--where"):
        text = re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`""", lambda token: _bare(token[0]), text)
    joint = "=" if flag == "--missing" or text.startswith("-") else " "
    return f"{flag}{joint}{quoted(text)}"


def quoted(text: str) -> str:
    """Text that a shell passes on unchanged."""
    return shlex.quote(text) if re.search(r'[$`\\"!]', text) else f'"{text}"'


def _bare(token: str) -> str:
    is_plain = re.fullmatch(r"`(?!(and|or|not|in|True|False)`)[^\W\d][\w.]*`", token)
    return token[1:-1] if is_plain else token


def as_list(given: Any) -> list[str]:
    """One value, several, or text with commas, as a list of text."""
    if given is None:
        return []
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    if isinstance(given, Iterable):
        return [part for item in given for part in as_list(item)]
    return [str(given)]


def as_stored(reading: Reading) -> dict[str, Any]:
    """The options as text, lists and mappings of text."""
    stored: dict[str, Any] = dict(reading)
    for name, value in reading.items():
        if isinstance(value, Mapping):
            stored[name] = {
                k: v if isinstance(v, str) else ",".join(as_list(v)) for k, v in value.items()
            }
        elif not isinstance(value, str | bool):
            stored[name] = as_list(value)
    return stored
