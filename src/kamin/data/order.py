"""The order of sessions and blocks, from their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kamin.data.dates import date_readings
from kamin.io import cells
from kamin.io.table import Table


@dataclass(frozen=True)
class Order:
    """A sort key for each row, which differs between the labels of a group."""

    keys: np.ndarray
    unclear_row: int | None = None  # one whose place depends on how its date is read
    ways: list[str] = field(default_factory=list)  # in which that date can be read


def find_order(
    table: Table, column: str, groups: np.ndarray, way: str | None = None, as_given: bool = False
) -> Order:
    """Within each group: by date, by number, as day2 < day10, or as first seen.

    Args:
        table: the rows.
        column: that holds the labels.
        groups: a code for each row.
        way: how dates are written, such as "dmy", if the user has said.
        as_given: only dates may change the order in which the labels come.
    """
    codes, labels = table.texts(column) if as_given else table.labels(column)
    written, spellings = table.texts(column)
    spelling = np.zeros(len(labels), int)
    spelling[codes] = written
    dated = [spellings[i] for i in spelling]  # as a label, 010118 has lost its 0
    readings = date_readings(dated, way)
    if not readings and not as_given and (ranks := _numbered(labels)) is not None:
        return Order(ranks[codes])
    times = next(iter(readings.values()), np.zeros(0))
    if len(readings) == 1 and len(np.unique(times)) == len(labels):
        return Order(pd.factorize(times, sort=True)[0][codes])

    # Labels such as drug and placebo are counterbalanced, so each group has its own order.
    pair, pairs = pd.factorize(groups * len(labels) + codes)
    group, label = np.divmod(pairs, len(labels))
    keys, unclear, ways = np.zeros(len(pairs), np.int64), None, []
    known: dict[tuple[int, ...], dict[str, np.ndarray]] = {}
    for places in pd.Series(label).groupby(group).indices.values():
        own = tuple(label[places].tolist())
        if own not in known:
            own_readings = {name: times[list(own)] for name, times in readings.items()}
            own_readings = own_readings or date_readings([dated[i] for i in own], way)
            known[own] = _orders([labels[i] for i in own], own_readings, as_given)
        likeliest, *others = known[own].values()
        keys[places] = likeliest
        for other in others:
            if unclear is None and (other != likeliest).any():
                unclear = int((pair == places[(other != likeliest).argmax()]).argmax())
                ways = list(known[own])
    return Order(keys[pair], unclear, ways)


def _orders(
    labels: Sequence[str], readings: dict[str, np.ndarray], as_given: bool
) -> dict[str, np.ndarray]:
    """The rank of each of a group's labels, for each way to read their dates."""
    numbered = None if as_given else _numbered(labels)
    undated = np.arange(len(labels)) if numbered is None else numbered
    if not readings:
        return {"": undated}
    return {way: np.argsort(np.lexsort([undated, times])) for way, times in readings.items()}


def _numbered(labels: Sequence[str]) -> np.ndarray | None:
    """The rank of each label, if they differ only in their numbers."""
    stems = {re.sub(r"\d+", "", label) for label in labels}
    if len(stems) > 1 and not all(map(cells.is_numeral, labels)):
        return None
    place = {label: i for i, label in enumerate(cells.sorted_labels(labels))}
    return np.array([place[label] for label in labels])
