"""The cues of each row, from a column of labels or from indicator columns, and their timing."""

import re
from collections.abc import Sequence

import numpy as np

from kamin.core.columns import Column, Cues, InUse, Timing, cue_sizes
from kamin.core.timing import Schedule, timing_sizes
from kamin.data import cells
from kamin.data.encoding import JOIN, Encoded, listed_labels
from kamin.data.reading import MOST_ONE_HOT_LABELS, option
from kamin.data.roles import Roles, combined, first_rows
from kamin.data.table import Table
from kamin.errors import InputError, listing

_SEPARATOR = re.compile(r"\s*[|,;]\s*|(?<=\w)\s*\+\s*(?=\w)")
_CAPITALS = re.compile(r"[A-Z]*")


def joined_cues(cues: Sequence[str], labels: Sequence[str]) -> str:
    """A compound as a simulated table writes it: AB, or tone|light."""
    return ("" if _are_letters(labels) else JOIN).join(cues)


def _are_letters(labels: Sequence[str]) -> bool:
    return all(re.fullmatch("[A-Z]", label) for label in labels)


def encode_cues(encoded: Encoded, roles: Roles, name: str, longest: int) -> None:
    """Add the cues, and the columns that go with them. `longest` is the longest session."""
    table, columns = roles.table, roles[name]
    if len(columns) > 1:
        labels, values = columns, np.nan_to_num(np.stack(list(map(table.numbers, columns)), axis=1))
        pattern = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    else:
        listed = [] if name in roles.stated else list(listed_labels(table, name))
        pattern, compounds = _compounds(table, columns[0], roles.stated.get(name, ""), listed)
        labels = [*listed, *cells.sorted_labels(list(set().union(*compounds) - set(listed)))]
        if not 0 < len(labels) <= MOST_ONE_HOT_LABELS:
            raise InputError(
                f"{table.name}, column {columns[0]!r}: there are {len(labels):,} cues, but must be "
                f"from 1 to {MOST_ONE_HOT_LABELS:,}. Name another column with --column cues=NAME."
            )
        values = np.array([[label in cues for label in labels] for cues in compounds], float)[
            pattern
        ]
    encoded.columns[name] = Column(
        name, Cues(), tuple(labels), sizes=cue_sizes(pattern.max() + 1, longest)
    )
    encoded.values[name] = values
    for other, column in encoded.columns.items():
        if isinstance(column.kind, InUse):
            encoded.columns[other] = Column(other, column.kind, tuple(labels), absent=True)
        elif isinstance(column.kind, Timing):
            _encode_timing(encoded, roles, other, name, pattern)


def _compounds(
    table: Table, column: str, stated: str, listed: list[str]
) -> tuple[np.ndarray, list[list[str]]]:
    """A code for each row, and the cues of each code."""
    codes, texts = table.texts(column)
    way = stated.partition(":")[0] if ":" in stated and not table.find(stated) else ""
    if listed and not _are_letters(listed):
        return codes, [text.split(JOIN) * bool(text) for text in texts]
    if listed or way == "letters":
        return codes, [list(_CAPITALS.match(text)[0]) for text in texts]  # type: ignore[index]
    codes, texts = table.labels(column)
    texts = ["" if cells.is_miss(text) else text for text in texts]
    capitals = [text for text in texts if text and _CAPITALS.fullmatch(text)]
    if way != "whole" and any(map(_SEPARATOR.search, texts)):
        spelling: dict[str, str] = {}
        parts = [filter(None, _SEPARATOR.split(text)) for text in texts]
        return codes, [[spelling.setdefault(cells.label_key(p), p) for p in part] for part in parts]
    if way != "whole" and any(len(text) > 1 for text in capitals):
        letters = [letter for text in capitals for letter in text]
        like_compounds = len(set(letters)) < len(letters) and min(map(len, capitals)) < 4
        only = len(capitals) == sum(map(bool, texts)) and all(
            len(set(t)) == len(t) for t in capitals
        )
        if only and (like_compounds or max(map(len, capitals)) < 3):
            return codes, [list(text) for text in texts]
        if only or like_compounds:
            split, whole = (option("--column", f"cues={w}:{column}") for w in ("letters", "whole"))
            raise InputError(
                f"{table.name}, column {column!r}, can be read in more than one way. If each "
                f"leading capital of {listing(filter(None, texts), 6)} is a cue, use {split}; "
                f"if each label is one cue, {whole}."
            )
    return codes, [[text] * bool(text) for text in texts]


def _encode_timing(
    encoded: Encoded, roles: Roles, name: str, cues: str, pattern: np.ndarray
) -> None:
    table, labels = roles.table, encoded.columns[cues].labels
    codes, texts = table.texts(roles[name][0]) if roles[name] else (pattern * 0, [""])
    reinforced = np.nan_to_num(encoded.values.get("outcome", pattern * 0)) != 0
    kinds = combined([codes, pattern, reinforced.astype(int)], len(table))
    schedules, stored = [], []
    for row in first_rows(kinds):
        present = [label for label, on in zip(labels, encoded.values[cues][row], strict=True) if on]
        try:
            schedules.append(Schedule.read(texts[codes[row]], present, bool(reinforced[row])))
            stored.append(schedules[-1].stored(labels))
        except InputError as error:
            raise InputError(f"{table.place(row)}, column {roles[name][0]!r}: {error}") from None
    encoded.columns[name] = Column(name, Timing(), labels, sizes=timing_sizes(schedules))
    encoded.values[name] = np.array(stored)[kinds]
