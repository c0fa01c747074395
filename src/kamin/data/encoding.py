"""The columns that a model reads, as arrays: labels to codes, and text to numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kamin.core.columns import Block, Choice, Column, Kind, Label, Number, Numbers, Occasional
from kamin.data.assumptions import assumed_options, check_unseen, stray_advice
from kamin.data.misses import is_two_valued, miss_codes, takes_codes
from kamin.data.options import MOST_ONE_HOT_LABELS, Reading, as_list, option
from kamin.data.outcomes import read_outcome
from kamin.data.roles import Roles
from kamin.errors import InputError, listing
from kamin.io import cells
from kamin.io.table import Table

JOIN = "|"  # between labels that share a cell


@dataclass
class Encoded:
    """In the table's order. A missing label is -1 and a missing number is NaN."""

    columns: dict[str, Column] = field(default_factory=dict)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)  # columns whose labels were not inferred
    unlisted: tuple[str, np.ndarray] | None = None  # a number that `options` lacks, and its rows

    def missing(self, name: str) -> np.ndarray:
        values = self.values[name]
        if isinstance(self.columns[name].kind, Label):
            return values < 0
        if isinstance(self.columns[name].kind, Occasional):
            return np.zeros(len(values), bool)  # its model deals with the blanks
        return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))

    def put(self, name: str, kind: Kind, labels: list[str], values: np.ndarray) -> None:
        self.columns[name], self.values[name] = Column(name, kind, tuple(labels)), values


def first_choice(kinds: Mapping[str, Kind]) -> str | None:
    return next((name for name, kind in kinds.items() if isinstance(kind, Choice)), None)


def encode(roles: Roles, kinds: Mapping[str, Kind], reading: Reading) -> Encoded:
    """Encode a model's labels and numbers. Offers, cues and timings are left as absent."""
    encoded, table, choice = Encoded(), roles.table, first_choice(kinds)
    for name, kind in kinds.items():
        missing = _codes_of(roles, name, kind, reading)
        if kind.response and not roles[name]:
            encoded.put(name, kind, [], np.full(len(table), np.nan))
        elif not (isinstance(kind, Label | Number | Numbers) and roles[name]) or isinstance(
            kind, Block
        ):
            encoded.columns[name] = Column(name, kind, ("",), absent=True)
        elif isinstance(kind, Label):
            options = _options(reading.get("options")) if name == choice else {}
            _encode_label(encoded, roles, name, kind, options, missing)
        elif isinstance(kind, Numbers):
            numbers = np.stack([table.numbers(column) for column in roles[name]], axis=1)
            encoded.put(name, kind, roles[name], numbers)
        elif len(roles[name]) > 1:
            total = option("--column", f"{name}=" + " + ".join(f"`{c}`" for c in roles[name]))
            raise InputError(
                f"The {name} is one number on each row. To add columns up, write {total}."
            )
        elif kind.response:
            encoded.put(name, kind, [], table.numbers(roles[name][0], missing))
        else:
            encoded.put(name, kind, [], read_outcome(roles, name, miss_codes(reading)))
    for name in kinds:
        followers = [other for other in kinds if getattr(kinds[other], "like", None) == name]
        if followers:
            _share_labels(encoded, [name, *followers])
    return encoded


def _codes_of(roles: Roles, name: str, kind: Kind, reading: Reading) -> set[str]:
    """The codes of a miss in a role's column. An expression has met them before it was computed."""
    codes = miss_codes(reading)
    if not codes or not takes_codes(kind) or all(c in roles.sources for c in roles[name]):
        return set()
    is_two_states = isinstance(kind, Label) and not kind.response and kind.count == 2
    return set() if is_two_states and is_two_valued(roles.table, roles[name][0]) else codes


def _options(given: object) -> dict[str, str]:
    """From each option's label in the table to its name in the results."""
    if isinstance(given, Mapping):
        pairs = [(cells.as_text(label), str(name)) for name, label in given.items()]
    else:
        parts = [item.rpartition("=") for item in as_list(given)]
        pairs = [(label.strip(), name.strip() or label.strip()) for name, _, label in parts]
    if len(dict(pairs)) < len(pairs) or len({name for _, name in pairs}) < len(pairs):
        raise InputError("--options names an option twice.")
    return dict(pairs)


def listed_labels(table: Table, name: str) -> dict[str, str]:
    """The labels that a simulated table lists, so that an option never chosen is not lost."""
    column = table.find(f"{name}_labels")
    lists = table.texts(column)[1] if column else []
    return {label: label for text in lists if text for label in text.split(JOIN)}


def _joined_labels(
    table: Table, columns: list[str], options: Mapping[str, str], missing: set[str]
) -> tuple[np.ndarray, list[str]]:
    """Codes and labels of one column or of several together. A miss has the empty label."""
    kept = {cells.label_key(label) for label in options}
    codes, labels = np.zeros(len(table), np.int64), [""]
    for i, column in enumerate(columns):
        part, words = table.labels(column, apart=options)
        keys = map(cells.label_key, words)
        lost = [k in missing or (cells.is_miss(k) and k not in kept) for k in keys]
        words = ["" if gone else word for word, gone in zip(words, lost, strict=True)]
        if i:
            pairs, part = np.unique(codes * len(words) + part, return_inverse=True)
            both = [(labels[pair // len(words)], words[pair % len(words)]) for pair in pairs]
            words = [f"{a}_{b}" if a and b else "" for a, b in both]
        codes, labels = cells.merged(part, words)
    return codes, labels


def _encode_label(
    encoded: Encoded,
    roles: Roles,
    name: str,
    kind: Label,
    options: dict[str, str],
    missing: set[str],
) -> None:
    table, column = roles.table, roles[name][0]
    listed = {} if name in roles.stated else listed_labels(table, name)
    is_assumed, options = not options, assumed_options(roles, name, kind, options, listed)
    codes, found = _joined_labels(table, roles[name], options or listed, missing)
    if not set(filter(None, found)) <= set(listed):
        listed = {}  # the column was recoded after the list was written
    labels = [
        *listed,
        *cells.sorted_labels([word for word in found if word and word not in listed]),
    ]
    if options or listed:
        encoded.declared.add(name)
    if options:
        by_key = {cells.label_key(label): meaning for label, meaning in options.items()}
        named = [options.get(word) or by_key.get(cells.label_key(word), "") for word in found]
        # A stray number is a code for a miss; a stray word is more likely a slip.
        strays = [i for i, word in enumerate(found) if word and not named[i]]
        if is_assumed:
            table.refuse(np.isin(codes, strays), column, stray_advice(name, kind, options))
        numeric = all(map(cells.is_numeral, [*filter(None, found), *by_key]))
        if len(strays) > 1 or not numeric or not any(named):
            table.refuse(
                np.isin(codes, strays),
                column,
                f"{{cell}} is not among the options {listing(options)}. Add it to --options, or "
                "declare it a miss with --missing.",
            )
        for i in strays:
            if (codes == i).mean() > 1 / 3 or not set(options.values()) <= set(named):
                held = ",".join(cells.sorted_labels(list(filter(None, found))))
                table.refuse(
                    codes == i,
                    column,
                    f"{{cell}} is not among the options {listing(options)}. If it marks a miss, "
                    f"add {option('--missing', found[i])}; if it is an option, use "
                    f"{option('--options', held)}.",
                )
            encoded.unlisted = found[i], codes == i
            table.notes.append(f"{found[i]} is not among the options, so it is a miss.")
        found, labels = named, list(dict.fromkeys(options.values()))
        if is_assumed and not listed:
            check_unseen(roles, name, labels, recoded(codes, found, labels))
    if len(labels) > MOST_ONE_HOT_LABELS and not kind.index:
        raise InputError(
            f"{table.name}, column {column!r}: {len(labels):,} different labels are too many for "
            f"the {name} (the limit is {MOST_ONE_HOT_LABELS:,}). Name another column with "
            f"--column {name}=NAME"
            + (", or use --column stimulus=none." * (name == "stimulus") or ".")
        )
    encoded.put(name, kind, labels, recoded(codes, found, labels))


def recoded(codes: np.ndarray, old: list[str] | tuple[str, ...], new: list[str]) -> np.ndarray:
    place = {label: i for i, label in enumerate(new)}
    return np.asarray(np.array([*(place.get(label, -1) for label in old), -1], np.int32)[codes])


def _share_labels(encoded: Encoded, names: list[str]) -> None:
    labels = list(dict.fromkeys(label for name in names for label in encoded.columns[name].labels))
    for name in names:
        column = encoded.columns[name]
        encoded.put(name, column.kind, labels, recoded(encoded.values[name], column.labels, labels))
