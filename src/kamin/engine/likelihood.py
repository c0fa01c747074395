"""The log-likelihood and its gradient, for many units and parameter values at once."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from kamin.core.columns import Choice
from kamin.data.dataset import Dataset
from kamin.engine.decisions import takes_decisions
from kamin.engine.forward import kernel, suits_numbers
from kamin.engine.kernels import Kernel, device_for, has_gpu
from kamin.engine.program import Program, flags, lacking
from kamin.engine.slopes import WithFiniteSlopes
from kamin.engine.stimuli import stimuli_apart
from kamin.engine.tracing import Traced
from kamin.parallel.threads import side_by_side, thread_count
from kamin.parameters.map import ParameterMap

TILE = 64  # lanes that run in step: eight vectors, whose state stays in the nearest cache
TILES_PER_CALL = 64
GPU_TILE = 2**13  # enough to fill one, as each operation is a launch
MOST_IN_A_TILE = 2**28  # numbers of state, with their derivatives
WORTH_A_THREAD = 30_000  # trials


@dataclass(frozen=True, eq=False)
class _Trials:
    travels_once = True  # to the workers of a cluster

    rows: dict[str, Any]
    places: np.ndarray  # of each row in the dataset


class Likelihood:
    """A lane is one sequence under one set of parameter values.

    The trials lie end to end, unpadded, and each lane reads its own stretch. Lanes are sorted by
    length and a tile runs only as far as its longest, so unequal lengths waste next to nothing
    and one kernel serves them all.
    """

    travels_once = True

    def __init__(self, parameters: ParameterMap, dataset: Dataset) -> None:
        self.parameters, free = parameters, len(parameters.free)
        program, dataset, order = stimuli_apart(Program(parameters, dataset.columns), dataset)
        keep = np.flatnonzero(~dataset.missed)
        cell = dataset.cell[keep]
        whole = dataset.values | lacking(program.model, dataset)
        rows = {name: values[keep] for name, values in whole.items()} | flags(
            scored=(dataset.scored[keep], True),
            learns=(dataset.learns[keep], True),
        )
        self.slots = int(dataset.slot.max()) + 1
        if self.slots > 1:
            rows["@slot"] = dataset.slot[cell].astype(np.int32)
        self._free = free
        self.discrete = all(isinstance(c.kind, Choice) for c in dataset.columns if c.kind.response)

        first = np.flatnonzero(np.diff(dataset.sequence[keep], prepend=-1))
        unit = dataset.unit[cell[first]]
        by_unit = np.argsort(unit, kind="stable")
        self._spans = np.stack([first, np.diff(first, append=len(keep))])[:, by_unit]
        self._count = np.bincount(unit, minlength=dataset.unit.max() + 1)
        self._offset = np.cumsum(self._count) - self._count
        self._rank = _ranks(self._spans[1])

        with jax.enable_x64(True):
            theta = np.zeros((self.slots, len(program.names)))
            example = {name: np.zeros_like(v, shape=v.shape[1:]) for name, v in rows.items()}
            traced = Traced(
                lambda t, r: program.step(t, program.start(t, r), r)[::2], theta, example
            )
            self.may_jump = takes_decisions(program, theta, example)
            padded = {
                name: jax.device_put(_padded(values), device_for(traced.runs_alone))
                for name, values in rows.items()
            }
            is_alone = traced.runs_alone and not suits_numbers(program, free, theta, example)
        self._trials = _Trials(padded, order[keep].astype(np.int32))
        self._width = 1 if is_alone else _width(self._spans[1])
        self._tiles = TILES_PER_CALL
        if has_gpu() and not traced.runs_alone:
            self._width, self._tiles = GPU_TILE, 1
        in_a_lane = max(1, traced.state_size * (1 + self.slots * free))
        self._width = min(self._width, max(1, MOST_IN_A_TILE // in_a_lane))
        self.digest = traced.digest
        self._program, self._traced, self._flags = program, traced, sorted(rows)
        self._kernels: dict[tuple[int, bool], Kernel] = {}  # shared with every copy

    def _kernel(self, careful: bool = False) -> Kernel:
        """With this many derivatives. A `careful` one counts a slope that is not finite as 0."""
        if (key := (self._free, careful)) not in self._kernels:
            program, traced = self._program, self._traced
            if careful:
                program = WithFiniteSlopes(program.parameters, program.columns)
            function = kernel(program, self._free, traced.lane_axis)
            job = f"gradient {key} {self._flags}"
            self._kernels.setdefault(key, Kernel(traced, job, function, traced.runs_alone))
        return self._kernels[key]

    def __call__(self, values: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of each point's unit, and its gradient.

        `values` and the gradient have the shape (slot, free parameter, point).
        """
        theta = self.parameters.theta(values)
        count = self._count[unit]
        point = np.repeat(np.arange(len(unit)), count)
        sequence = np.arange(len(point)) + (self._offset[unit] - np.cumsum(count) + count)[point]
        if self._rank is not None:
            order = np.argsort(self._rank[sequence], kind="stable")
            point, sequence = point[order], sequence[order]
        theta, spans = theta.take(point, axis=-1), self._spans.take(sequence, axis=1)
        results = self._lanes(self._kernel(), theta, spans)
        is_finite = np.isfinite(results)
        lacks_slope = is_finite[0] & ~is_finite.all(axis=0)
        if lacks_slope.any():
            theta, spans = theta[..., lacks_slope], spans[:, lacks_slope]
            results[1:, lacks_slope] = self._lanes(self._kernel(careful=True), theta, spans)[1:]
        sums = np.array([np.bincount(point, result, len(unit)) for result in results], float)
        return sums[0], sums[1:].reshape(self.slots, self._free, len(unit))

    def without_gradient(self) -> "Likelihood":
        """The same trials, with a kernel that is several times quicker."""
        plain = copy.copy(self)
        plain._free = 0
        return plain

    def holding(self, values: Mapping[str, float]) -> "Likelihood":
        """With other values of fixed parameters, or with the last free ones fixed too."""
        held = copy.copy(self)
        held.parameters = self.parameters.holding(values)
        held._free = min(self._free, len(held.parameters.free))
        assert held.parameters.names == self.parameters.names
        return held

    def slopes_in_held(self, values: np.ndarray, unit: np.ndarray, count: int) -> np.ndarray:
        """The gradient (parameter, point) in the `count` parameters that `holding` has fixed."""
        wider = copy.copy(self)
        wider._free += count
        return np.asarray(wider(values, unit)[1][:, self._free :].sum(axis=0))

    def up_to(self, wanted: np.ndarray) -> "Likelihood":
        """Of only some trials of the dataset, which must come first in their sequences."""
        before, (first, length) = np.append(0, np.cumsum(wanted[self._trials.places])), self._spans
        shorter = copy.copy(self)
        shorter._spans = np.stack([first, before[first + length] - before[first]])
        shorter._rank = _ranks(shorter._spans[1])
        return shorter

    def with_scaled(self, column: str, factor: float) -> "Likelihood":
        """The likelihood of the same trials with one column in another unit."""
        scaled = copy.copy(self)
        rows, places = self._trials.rows, self._trials.places
        scaled._trials = _Trials(rows | {column: np.asarray(rows[column]) * factor}, places)
        return scaled

    def _lanes(self, compiled: Kernel, theta: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The log-likelihood and each derivative (rows) of each lane (columns)."""
        lanes, tiles = spans.shape[1], -(-spans.shape[1] // self._width)
        threads = min(thread_count(), 1 + int(spans[1].sum()) // WORTH_A_THREAD, tiles or 1)
        calls = threads * -(-tiles // (threads * self._tiles)) or 1
        # Tiles are dealt to the calls in turn, so that each gets long and short ones.
        theta, spans = (
            _dealt(a, (self._tiles, calls, self._width)) for a in (theta, spans.astype(np.int32))
        )

        def run(call: int) -> np.ndarray:
            count = np.int32(len(range(call, tiles, calls)))
            return np.asarray(compiled(count, theta[call], spans[call], self._trials.rows)[0])

        results = np.stack(list(side_by_side(run, range(calls))), axis=2)
        return results[:, : -(-tiles // calls)].reshape(len(results), -1)[:, :lanes]


def _width(lengths: np.ndarray) -> int:
    """A narrower tile where few sequences are long, as most of a wide one would stand idle."""
    long = lengths.sum() / lengths.max(initial=1)
    return TILE if long >= TILE else TILE // 2 if long >= 4 else TILE // 4


def _ranks(lengths: np.ndarray) -> np.ndarray | None:
    """The longest first, or None if all are equal."""
    distinct, rank = np.unique(-lengths, return_inverse=True)
    return rank.astype(np.uint16) if len(distinct) > 1 else None  # small ranks sort fast


def _padded(values: np.ndarray) -> np.ndarray:
    """Lengthened to one of a few sizes, so that other tables can reuse the kernel."""
    size = 2**18
    while size < len(values):
        size *= 2
    padded = np.zeros_like(values, shape=(size, *values.shape[1:]))
    padded[: len(values)] = values
    return padded


def _dealt(lanes: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """From (..., lane) to (call, ..., tile, lane of the tile), filled up with zeros.

    `shape` is the number of tiles in a call, of calls, and of lanes in a tile.
    """
    padded = np.zeros_like(lanes, shape=(*lanes.shape[:-1], math.prod(shape)))
    padded[..., : lanes.shape[-1]] = lanes
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*lanes.shape[:-1], *shape), -2, 0))
