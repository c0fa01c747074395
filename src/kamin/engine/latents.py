"""A model's latents and log-likelihood on each recorded row."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from kamin.core.columns import Trial
from kamin.data.dataset import Dataset
from kamin.engine.frozen import Frozen
from kamin.engine.program import Program, Row, flags
from kamin.engine.record import Recorder, spread
from kamin.engine.tracing import sources
from kamin.parameters.assignment import Assignment

Values = Mapping[str, Any]  # for each parameter a number, or an array with one for each cell


def replay_trials(
    assignment: Assignment, dataset: Dataset, values: Values, label: str | None = None
) -> dict[str, np.ndarray]:
    """The new columns of a replay, with an entry for every row of the input."""
    program, theta, rows = _prepared(assignment, dataset, values)
    return _replayed(program, theta, rows, dataset, label)


def replay_later(
    assignment: Assignment, dataset: Dataset, values: Values
) -> Callable[[], dict[str, np.ndarray]]:
    """`replay_trials` once it is needed, by the model's code as it is now."""
    program, theta, rows = _prepared(assignment, dataset, values)
    if type(assignment.model).__module__.startswith("kamin."):  # which does not change
        return cache(partial(_replayed, program, theta, rows, dataset, None))
    frozen = Frozen(program, theta[0], {name: column[0] for name, column in rows.items()})
    return cache(partial(_replayed, frozen, theta, rows, dataset, None))


def _replayed(
    program: Program | Frozen,
    theta: np.ndarray,
    rows: dict[str, np.ndarray],
    dataset: Dataset,
    label: str | None,
) -> dict[str, np.ndarray]:
    first = np.flatnonzero(np.diff(dataset.sequence, prepend=-1))

    def step(_: None, theta: Any, state: Any, row: Row) -> tuple[Any, dict[str, Any]]:
        state, latents, log_lik = program.step(theta, state, row)
        return state, latents | {"log_lik": log_lik}

    lanes = theta[dataset.unit[dataset.cell[first]]]
    recorder = Recorder(lambda _, *lane: program.start(*lane), step, None, lanes, rows)
    records = recorder.run(np.diff(first, append=len(dataset.sequence)), label)
    reads = _columns_read(program, theta[0], rows, recorder) if dataset.missing else {}
    # A cell that could not be fitted has no values, and so no latents.
    unfitted = np.isnan(theta).any(axis=2)[dataset.unit, dataset.slot][dataset.cell]

    columns: dict[str, np.ndarray] = {}
    for name in recorder.names:
        record = records.pop(name).astype(float, copy=False)
        if name == "log_lik":
            record[~dataset.scored] = 0
        else:
            record[unfitted] = np.nan
            for column in reads.get(name, set()) & dataset.missing.keys():
                record[dataset.missing[column]] = np.nan
        columns.update(spread(name, _in_input_order(record, dataset), dataset.columns))
    return columns


def _in_input_order(record: np.ndarray, dataset: Dataset) -> np.ndarray:
    if len(record) == len(dataset.table) and (dataset.rows[1:] > dataset.rows[:-1]).all():
        return np.asfortranarray(record)
    placed = np.full((len(dataset.table), *record.shape[1:]), np.nan, order="F")
    placed[dataset.rows] = record
    return placed


def beside_input(dataset: Dataset, columns: Mapping[str, Any], lean: bool = False) -> pd.DataFrame:
    """The input with new columns. One whose name is taken gets the ending `_replay`.

    With `lean`, the input's columns may be categories, which take less memory.
    """
    frame = dataset.table.typed(dataset.roles.get("subject", []), lean)
    new = {}
    for name, values in columns.items():
        while dataset.table.find(name) or name in new:
            name += "_replay"
        new[name] = values
    return pd.concat([frame, pd.DataFrame(new, frame.index, copy=False)], axis=1)


def for_each_model(
    dataset: Dataset, replays: Mapping[str, Callable[[], dict[str, Any]]], lean: bool = False
) -> list[pd.DataFrame]:
    """For each model, the input beside its name and its replay, with the columns of all models."""
    new = {name: replay() for name, replay in replays.items()}
    rows, blank = len(dataset.table), np.broadcast_to(np.nan, len(dataset.table))
    blanks = {column: blank for columns in new.values() for column in columns}
    parts = []
    for i, (name, columns) in enumerate(new.items()):
        model = pd.Categorical.from_codes([i], list(new)).repeat(rows) if lean else name
        own = blanks | columns if lean else columns
        parts.append(beside_input(dataset, {"model": model} | own, lean))
    return parts


@dataclass(frozen=True)
class Step:
    """One row of `step_through`: where it is, what the model saw, and what it did."""

    place: str
    trial: Trial
    state: Any
    latents: dict[str, Any]
    log_lik: float
    next_state: Any

    def __str__(self) -> str:
        state, latents = jax.tree.map(lambda a: np.round(a, 6).tolist(), (self.state, self.latents))
        lines = [
            str(self.trial),
            f"state: {state}",
            f"latents: {latents}",
            f"log_lik: {self.log_lik:.6f}",
        ]
        return "\n  ".join([self.place, *lines])


def step_trials(assignment: Assignment, dataset: Dataset, values: Values) -> Iterator[Step]:
    """Replay in plain Python, with nothing compiled."""
    program, thetas, rows = _prepared(assignment, dataset, values)
    state = None
    for i, cell in enumerate(dataset.cell):
        theta, row = thetas[dataset.unit[cell]], {name: rows[name][i] for name in rows}
        with jax.enable_x64(True), jax.disable_jit():
            if i == 0 or dataset.sequence[i] != dataset.sequence[i - 1]:
                state = program.start(theta, row)
            learned, latents, log_lik = program.step(theta, state, row)
            trial = program.trial(row)
        before, latents, after = jax.device_get((state, latents, learned))
        score = float(log_lik) if dataset.scored[i] else 0.0
        yield Step(dataset.table.place(dataset.rows[i]), trial, before, latents, score, after)
        state = learned


def _prepared(
    assignment: Assignment, dataset: Dataset, values: Values
) -> tuple[Program, np.ndarray, dict[str, np.ndarray]]:
    """The program, `theta` for each unit, and the rows."""
    theta = np.zeros((dataset.unit.max() + 1, dataset.slot.max() + 1, len(values)))
    for i, value in enumerate(values.values()):
        theta[dataset.unit, dataset.slot, i] = value
    rows = dataset.values | flags(
        learns=(dataset.learns | dataset.missed, True),
        missed=(dataset.missed, False),
        slot=(dataset.slot[dataset.cell], 0),
    )
    return assignment.program(dataset.columns, list(values)), theta, rows


def _columns_read(
    program: Program | Frozen, theta: np.ndarray, rows: Row, recorder: Recorder
) -> dict[str, set[str]]:
    """The columns that each latent is computed from: where one is missing, so is the latent."""
    row, state = {name: rows[name][0] for name in sorted(rows)}, recorder.traced.shapes[0]
    with jax.enable_x64(True):
        trace = jax.make_jaxpr(lambda r, s: program.step(theta, s, r)[1], return_shape=True)
        closed, latents = trace(row, state)
    return dict(zip(sorted(latents), sources(closed, list(row)), strict=True))
