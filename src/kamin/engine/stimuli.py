"""Giving each stimulus a lane of its own, for a model that learns about each one separately."""

from dataclasses import replace

import numpy as np

from kamin.data.dataset import Dataset
from kamin.data.roles import combined
from kamin.engine.program import Program


def stimuli_apart(program: Program, dataset: Dataset) -> tuple[Program, Dataset, np.ndarray]:
    """A sequence for each stimulus of a session, and the old place of each trial.

    A lane then holds one stimulus's state instead of a table of them, and there are more lanes to
    fill a tile with.
    """
    if "stimulus" not in dataset.values or dataset.slot.any() or not program.model.is_separable():
        return program, dataset, np.arange(len(dataset.sequence))
    sequence = combined([dataset.sequence, dataset.values["stimulus"]], len(dataset.sequence))
    order = np.argsort(sequence, kind="stable")
    columns = [
        replace(column, sizes={"memories": 1}) if column.name == "stimulus" else column
        for column in program.columns
    ]
    regrouped = replace(
        dataset,
        rows=dataset.rows[order],
        values={name: values[order] for name, values in dataset.values.items()},
        missing={name: gaps[order] for name, gaps in dataset.missing.items()},
        scored=dataset.scored[order],
        learns=dataset.learns[order],
        missed=dataset.missed[order],
        sequence=sequence[order],
        cell=dataset.cell[order],
    )
    return replace(program, columns=columns), regrouped, order
