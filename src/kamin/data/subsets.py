"""Datasets made from a dataset: some of its subjects, other responses, or its columns by role."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.columns import Choice, Cues, Label, Number, Numbers, Offered
from kamin.data.dataset import Dataset
from kamin.data.encoding import JOIN, recoded
from kamin.data.roles import combined, first_rows, varies_within
from kamin.errors import InputError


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


def with_trials_of(made: Dataset, changed: Collection[str], own: Dataset) -> Dataset:
    """One model's dataset with what another has done, in the `changed` columns, on its trials."""
    theirs, values = {column.name: column for column in made.columns}, dict(own.values)
    needed = [*consequences(own), *(c.name for c in own.columns if c.kind.response)]
    if lacking := [name for name in needed if name not in changed or name not in made.values]:
        raise InputError(
            f"One model reads the {lacking[0]}, which another does not simulate. Recover them one "
            "at a time."
        )
    for column in (c for c in own.columns if c.name in changed and c.name in values):
        if column.name not in made.values:
            continue
        values[column.name], labels = made.values[column.name], theirs[column.name].labels
        if isinstance(column.kind, Label) and {*labels} == {*column.labels}:
            values[column.name] = recoded(values[column.name], labels, list(column.labels))
    return replace(
        own, values=values, sequence=made.sequence, scored=made.scored, learns=made.learns
    )


def consequences(dataset: Dataset) -> list[str]:
    """The given columns that follow a choice, and so might have been otherwise."""
    columns = [column for column in dataset.columns if not column.absent]
    choices = [i for i, column in enumerate(columns) if isinstance(column.kind, Choice)]
    return [c.name for c in columns[choices[0] :] if not c.kind.response] if choices else []


def label_patterns(present: np.ndarray, labels: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    """A code for each row's set of cues or offers, and the name of each code."""
    codes = combined(list((present != 0).T), len(present))
    return codes, [JOIN.join(itertools.compress(labels, row)) for row in present[first_rows(codes)]]
