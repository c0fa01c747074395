"""A doubt about a table, with the options that would settle it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kamin.errors import InputError
from kamin.io.table import Table
from kamin.remedies import Option, Part


class Alternative(NamedTuple):
    condition: str  # completes "If ..."
    option: Option


class Doubt(NamedTuple):
    """What the table shows, and each way to read that."""

    evidence: str
    alternatives: Sequence[Alternative]

    def parts(self) -> list[Part]:
        parts: list[Part] = [self.evidence]
        for i, (condition, option) in enumerate(self.alternatives):
            parts += [f"; if {condition}, use " if i else f" If {condition}, use ", option]
        return [*parts, "."] if self.alternatives else parts


def doubt(evidence: str, *alternatives: tuple[str, Option]) -> Doubt:
    return Doubt(evidence, [Alternative(*pair) for pair in alternatives])


class AmbiguousTable(InputError):
    """A table that can be read in more than one way."""

    doubts: Sequence[Doubt] = ()


def ambiguous(table: Table, *doubts: Doubt) -> AmbiguousTable:
    parts: list[Part] = [f"{table.name} can be read in more than one way."]
    for one in doubts:
        parts += ["\n- ", *one.parts()]
    error = AmbiguousTable(*parts)
    error.doubts = doubts
    return error


def use_column(role: str, text: str | None) -> Option:
    """The option that gives a role its columns or expression, or with None takes it away."""
    return Option("columns", {role: text and _without_spare_backticks(text)})


def use_rows(test: str) -> Option:
    return Option("where", _without_spare_backticks(test))


def use_every_row(column: str) -> Option:
    """A test that keeps every row, and shows that the user knows of the column."""
    return use_rows(f"`{column}`.isna() or `{column}`.notna()")


def without_files(table: Table, rows: np.ndarray) -> Option:
    """The option that leaves out the files of some rows."""
    column = table.from_path["file"]
    codes, names = table.texts(column)
    return use_rows(f"`{column}` not in {[names[i] for i in np.unique(codes[rows])]}")


def _without_spare_backticks(expression: str) -> str:
    def bare(token: re.Match[str]) -> str:
        is_plain = re.fullmatch(r"`(?!(and|or|not|in|True|False)`)[^\W\d][\w.]*`", token[0])
        return token[0][1:-1] if is_plain else token[0]

    return re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`""", bare, expression)
