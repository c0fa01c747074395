"""The cues of each row, from a column of labels or from indicator columns, and their timing."""

import re
from collections.abc import Sequence

import numpy as np

from kamin.core.columns import Column, Cues, InUse, Timing, cue_sizes
from kamin.core.timing import Schedule, timing_sizes
from kamin.data.encoding import JOIN, Encoded, listed_labels
from kamin.data.options import MOST_ONE_HOT_LABELS, as_list, option
from kamin.data.roles import Roles, combined, first_rows
from kamin.errors import InputError, listing
from kamin.io import cells
from kamin.io.table import Table

_SEPARATOR = re.compile(
    r"\s*[|,;]\s*|(?<=\w)(?<![cC][sS])\s*\+\s*(?=\w)"
)  # the + of CS+ joins nothing
_CAPITALS = re.compile(r"[A-Z]*")


def joined_cues(cues: Sequence[str], labels: Sequence[str]) -> str:
    """A compound as a simulated table writes it: AB, or tone|light."""
    return ("" if _are_letters(labels) else JOIN).join(cues)


def _are_letters(labels: Sequence[str]) -> bool:
    return all(re.fullmatch("[A-Z]", label) for label in labels)


def encode_cues(encoded: Encoded, roles: Roles, name: str, longest: int) -> None:
    """Add the cues, and the columns that go with them. `longest` is the longest session."""
    table, columns = roles.table, roles[name]
    listed = [] if name in roles.stated else list(listed_labels(table, name))
    parts = (part.partition(":") for part in as_list(roles.stated.get(name)))
    ways = {table.find(column): way for way, _, column in parts if way in ("letters", "whole")}
    shown: dict[str, np.ndarray] = {}
    for column in columns:
        way = ways.get(column, "")
        if len(columns) > 1 and not way and not table.try_numbers(column)[1].any():
            shown[column] = _intensities(table, column)
            continue
        codes, compounds = _compounds(table, column, way, listed)
        found = [*listed, *cells.sorted_labels(list(set().union(*compounds) - set(listed)))]
        if not 0 < len(found) <= MOST_ONE_HOT_LABELS:
            raise InputError(
                f"{table.name}, column {column!r}: there are {len(found):,} cues, but must be from "
                f"1 to {MOST_ONE_HOT_LABELS:,}. Name another column with --column cues=NAME."
            )
        for label in found:
            # Context A is not cue A.
            unique = f"{column}_{label}" if label in shown else label
            shown[unique] = np.array([label in cues for cues in compounds], float)[codes]
    labels, values = list(shown), np.stack(list(shown.values()), axis=1)
    pattern = combined(list(shown.values()), len(table))
    encoded.columns[name] = Column(
        name, Cues(), tuple(labels), sizes=cue_sizes(pattern.max() + 1, longest)
    )
    encoded.values[name] = values
    for other, kind in [(column.name, column.kind) for column in encoded.columns.values()]:
        if isinstance(kind, InUse):
            encoded.columns[other] = Column(other, kind, tuple(labels), absent=True)
        elif isinstance(kind, Timing):
            _encode_timing(encoded, roles, other, name, pattern)


def _intensities(table: Table, column: str) -> np.ndarray:
    values: np.ndarray = np.nan_to_num(table.numbers(column))
    if values.min() >= 1 and values.max() > 1 and not (values % 1).any():
        as_labels = option("--column", f"cues=whole:{column},...")
        raise InputError(
            f"{table.name}, column {column!r}, is never 0, so it holds numbered cues rather than "
            f"the presence of one. To read it as labels, use {as_labels}. For an intensity, scale "
            "it to at most 1."
        )
    return values


def _compounds(
    table: Table, column: str, way: str, listed: list[str]
) -> tuple[np.ndarray, list[list[str]]]:
    """A code for each row, and the cues of each code."""
    codes, texts = table.texts(column)
    if listed and not _are_letters(listed):
        return codes, [text.split(JOIN) * bool(text) for text in texts]
    if listed or way == "letters":
        return codes, [list(_CAPITALS.match(text)[0]) for text in texts]  # type: ignore[index]
    codes, texts = table.labels(column)
    texts = ["" if cells.is_miss(text) else text for text in texts]
    if way == "whole":
        return codes, [[text] * bool(text) for text in texts]
    if any(map(_SEPARATOR.search, texts)):
        spelling: dict[str, str] = {}
        parts = [filter(None, _SEPARATOR.split(text)) for text in texts]
        return codes, [[spelling.setdefault(cells.label_key(p), p) for p in part] for part in parts]
    letters = _reads_as_letters([text for text in texts if text])
    if letters is None:
        split, whole = (option("--column", f"cues={w}:{column}") for w in ("letters", "whole"))
        raise InputError(
            f"{table.name}, column {column!r}, can be read in more than one way. If each leading "
            f"capital of {listing(filter(None, texts), 6)} is a cue, use {split}; if each label is "
            f"one cue, {whole}."
        )
    if letters:
        return codes, [list(text) for text in texts]
    return codes, [[text] * bool(text) for text in texts]


def _reads_as_letters(labels: Sequence[str]) -> bool | None:
    """Whether each capital of these labels is a cue, or None if that is in doubt."""
    if any(label.startswith("CS") for label in labels):
        return False
    capitals = [label for label in labels if _CAPITALS.fullmatch(label)]
    compounds = [label for label in capitals if len(label) > 1]
    letters = "".join(capitals)
    shares_letters = len(set(letters)) < len(letters) and min(map(len, capitals)) < 3
    signed = [label[:-1] for label in labels if re.fullmatch(r"[A-Z]+[-+]", label)]
    if len(set("".join(signed))) < len("".join(signed)):  # A+ and AX- have a cue in common
        return None
    if compounds and len(capitals) == len(labels):
        no_repeats = all(len(set(label)) == len(label) for label in labels)
        return (no_repeats and (shares_letters or max(map(len, labels)) < 3)) or None
    return None if compounds and shares_letters else False


def _encode_timing(
    encoded: Encoded, roles: Roles, name: str, cues: str, pattern: np.ndarray
) -> None:
    table, labels = roles.table, encoded.columns[cues].labels
    codes, texts = table.texts(roles[name][0]) if roles[name] else (pattern * 0, [""])
    reinforced = np.nan_to_num(encoded.values.get("outcome", pattern * 0)) != 0
    kinds = combined([codes, pattern, reinforced.astype(int)], len(table))
    schedules = []
    for row in first_rows(kinds):
        present = [label for label, on in zip(labels, encoded.values[cues][row], strict=True) if on]
        try:
            schedules.append(Schedule.read(texts[codes[row]], present, bool(reinforced[row])))
            schedules[-1].check_single_presentations()
        except InputError as error:
            raise InputError(f"{table.place(row)}, column {roles[name][0]!r}: {error}") from None
    sizes = timing_sizes(schedules)
    encoded.columns[name] = Column(name, Timing(), labels, sizes=sizes)
    encoded.values[name] = np.array([s.stored(labels, sizes["rewards"]) for s in schedules])[kinds]
