"""Datasets made from a dataset: some of its subjects, other responses, or a plain table."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.columns import Choice, Cues, Label, Number, Numbers, Offered, Timing
from kamin.data.dataset import Dataset
from kamin.data.encoding import JOIN
from kamin.data.expressions import evaluate
from kamin.data.ignored import SIMULATED
from kamin.data.roles import combined, first_rows, varies_within


def subject_numbers(dataset: Dataset) -> np.ndarray:
    """For each cell, the number of its subject."""
    return np.asarray(pd.factorize(dataset.cells["subject"])[0])


def places_in_session(dataset: Dataset) -> np.ndarray:
    """Each trial's number since the last fresh start, from 0."""
    return np.asarray(np.arange(len(dataset.cell)) - first_rows(dataset.sequence)[dataset.sequence])


def of_subjects(dataset: Dataset, chosen: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """These subjects' trials, and each new cell's old number. A repeat is a subject of its own."""
    subject = subject_numbers(dataset)[dataset.cell]
    counts = np.bincount(subject)[chosen]
    copy = np.arange(len(chosen)).repeat(counts)
    kept = np.arange(len(copy)) + (first_rows(subject)[chosen] - np.cumsum(counts) + counts)[copy]
    cell = combined([copy, dataset.cell[kept]], len(kept))
    first = first_rows(cell)
    old = dataset.cell[kept[first]]
    cells = dataset.cells.iloc[old].reset_index(drop=True)
    if len(set(chosen)) < len(chosen):
        cells["subject"] = (copy[first] + 1).astype(str)
    arrays: dict[str, Any] = {
        name: getattr(dataset, name)[kept] for name in ("rows", "scored", "learns", "missed")
    }
    taken = replace(
        dataset,
        values={name: values[kept] for name, values in dataset.values.items()},
        missing={name: gaps[kept] for name, gaps in dataset.missing.items()},
        sequence=combined([copy, dataset.sequence[kept]], len(kept)),
        cell=cell,
        cells=cells,
        unit=combined([copy[first], dataset.unit[old]], len(old)),
        slot=dataset.slot[old],
        **arrays,
    )
    return taken, old


def with_values(dataset: Dataset, new: Mapping[str, np.ndarray]) -> Dataset:
    """The dataset with other values in some columns, and perhaps other flags and sessions."""
    return replace(
        dataset,
        values={name: new.get(name, values) for name, values in dataset.values.items()},
        sequence=np.cumsum(new["restart"]) - 1 if "restart" in new else dataset.sequence,
        scored=~dataset.missed & ~new["forced"].astype(bool) if "forced" in new else dataset.scored,
        learns=~dataset.missed & ~new["probe"].astype(bool) if "probe" in new else dataset.learns,
    )


def session_columns(dataset: Dataset, others: Iterable[str] = ()) -> pd.DataFrame:
    """For each trial: the input's columns that last a session, and `others`."""
    table = dataset.table
    frame = table.typed().iloc[dataset.rows].reset_index(drop=True)
    for name, column in frame.select_dtypes("category").items():  # as a large fit's report has them
        if pd.api.types.is_numeric_dtype(column.cat.categories):
            frame[name] = np.asarray(column)
    read = {column for columns in dataset.roles.values() for column in columns}
    steady = [
        name
        for name in frame
        if name not in read
        and not varies_within(pd.factorize(frame[name])[0], dataset.sequence)
        and name not in {column.name for column in dataset.columns}
    ]
    return frame[[*dict.fromkeys([*steady, *map(table.require, others)])]]


def places(dataset: Dataset) -> dict[str, Any]:
    """The subject, session, trial and levels of each trial."""
    subject = subject_numbers(dataset)[dataset.cell]
    cells = dataset.cells.astype("category").iloc[dataset.cell].reset_index(drop=True)
    session = dataset.sequence - dataset.sequence[first_rows(subject)][subject] + 1
    return {"session": session, "trial": places_in_session(dataset) + 1, **cells}


def model_columns(dataset: Dataset) -> dict[str, Any]:
    """The columns that the model reads, named by role, as a simulation has them."""
    columns: dict[str, Any] = {}
    for column in dataset.columns:
        name, kind, values = column.name, column.kind, dataset.values.get(column.name)
        if values is None:
            continue
        if isinstance(kind, Label):
            columns[name] = pd.Categorical.from_codes(values, column.labels)
        elif isinstance(kind, Number):
            columns[name] = np.where(dataset.missing.get(name, False), np.nan, values)
        elif isinstance(kind, Numbers):
            columns |= dict(zip(column.labels, values.T, strict=True))
        elif isinstance(kind, Offered | Cues):
            columns[name] = pd.Categorical.from_codes(*label_patterns(values, column.labels))
    present = ~dataset.missed
    return columns | {"forced": present & ~dataset.scored, "probe": present & ~dataset.learns}


def as_input(
    dataset: Dataset, others: Sequence[Dataset], was: Mapping[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table that reads as the dataset without its misses, and the options to read it with.

    `others` are the same trials as other models read them, and `was` is how the input was read.
    """
    frame, roles, reading = places(dataset), dict[str, Any](), {"carry": was.get("carry", False)}
    for own in (dataset, *others):
        later = () if own is dataset else consequences(own)
        frame = {n: c for n, c in model_columns(own).items() if n not in later} | frame
        for column in own.columns:
            name, kind, table = column.name, column.kind, own.table
            if isinstance(kind, Choice):
                reading.setdefault("options", {label: label for label in column.labels})
            if isinstance(kind, Cues | Timing) and name in own.roles:
                roles[name] = was.get("columns", {}).get(name, own.roles[name])
                for read in own.roles[name]:
                    sources = [read] if table.find(read) else evaluate(table, read)[1]
                    frame |= {s: table.frame[s].array[own.rows] for s in sources}
            elif isinstance(kind, Numbers):
                roles[name] = list(column.labels)
            elif name == "stimulus" and name in frame:
                roles[name] = name
    columns = {c.name: None for own in (dataset, *others) for c in own.columns if c.absent}
    unread = {name: None for name in columns if name not in frame}
    for own in others:  # a role may be named only if every model reads it
        roles = {name: roles[name] for name in roles if name in {c.name for c in own.columns}}
    if "outcome" in frame:  # the rows that lack it are marked as probes
        frame["outcome"] = np.nan_to_num(frame["outcome"])
    frame[SIMULATED] = ""  # so that what the fit has settled is not asked again
    answered = pd.DataFrame(frame)[~dataset.missed].reset_index(drop=True)
    return answered, reading | {"columns": unread | roles}


def consequences(dataset: Dataset) -> list[str]:
    """The given columns that follow a choice, and so might have been otherwise."""
    columns = [column for column in dataset.columns if not column.absent]
    choices = [i for i, column in enumerate(columns) if isinstance(column.kind, Choice)]
    return [c.name for c in columns[choices[0] :] if not c.kind.response] if choices else []


def label_patterns(present: np.ndarray, labels: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    """A code for each row's set of cues or offers, and the name of each code."""
    codes = combined(list((present != 0).T), len(present))
    return codes, [JOIN.join(itertools.compress(labels, row)) for row in present[first_rows(codes)]]
