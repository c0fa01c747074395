"""The log-likelihood and its gradient, for many units and parameter values at once."""

import copy
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from kamin.core.columns import Choice
from kamin.data.dataset import Dataset
from kamin.engine.kernels import Kernel
from kamin.engine.program import Program, Row, flags
from kamin.engine.threads import side_by_side, thread_count
from kamin.engine.tracing import Traced

TILE = 32  # lanes that run in step: four vectors, whose state stays in the nearest cache
TILES_PER_CALL = 64
WORTH_A_THREAD = 30_000  # trials


class Likelihood:
    """A lane is one sequence under one set of parameter values.

    The trials lie end to end, unpadded, and each lane reads its own stretch. Lanes are sorted by
    length and a tile runs only as far as its longest, so unequal lengths waste next to nothing
    and one kernel serves them all.
    """

    def __init__(self, program: Program, dataset: Dataset, free: int) -> None:
        """The gradient is taken in the first `free` parameters of the program."""
        keep = np.flatnonzero(~dataset.missed)
        cell = dataset.cell[keep]
        rows = {name: values[keep] for name, values in dataset.values.items()} | flags(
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
        self._rank, self._read = _ranks(self._spans[1]), ~dataset.missed

        with jax.enable_x64(True):
            self._rows = {name: jax.device_put(_padded(values)) for name, values in rows.items()}
            theta = np.zeros((self.slots, len(program.names)))
            example = {name: np.zeros_like(v, shape=v.shape[1:]) for name, v in rows.items()}
            traced = Traced(
                lambda t, r: program.step(t, program.start(t, r), r)[::2], theta, example
            )
        self._width = 1 if traced.runs_alone else TILE
        self._kernels = {
            count: Kernel(
                traced,
                f"gradient {count} {sorted(rows)}",
                _kernel(program, count, traced.lane_axis),
                traced.runs_alone,
            )
            for count in (free, 0)
        }

    def __call__(self, theta: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `theta` of shape (slot, parameter, point) and each point's unit: both results.

        The gradient has shape (slot, free parameter, point).
        """
        count = self._count[unit]
        point = np.repeat(np.arange(len(unit)), count)
        sequence = np.arange(len(point)) + (self._offset[unit] - np.cumsum(count) + count)[point]
        if self._rank is not None:
            order = np.argsort(self._rank[sequence], kind="stable")
            point, sequence = point[order], sequence[order]
        results = self._lanes(theta.take(point, axis=-1), self._spans.take(sequence, axis=1))
        sums = np.array([np.bincount(point, result, len(unit)) for result in results], float)
        return sums[0], sums[1:].reshape(self.slots, self._free, len(unit))

    def without_gradient(self) -> "Likelihood":
        """The same trials, with a kernel that is several times quicker."""
        plain = copy.copy(self)
        plain._free = 0
        return plain

    def up_to(self, wanted: np.ndarray) -> "Likelihood":
        """Of only some trials of the dataset, which must come first in their sequences."""
        before, (first, length) = np.append(0, np.cumsum(wanted[self._read])), self._spans
        shorter = copy.copy(self)
        shorter._spans = np.stack([first, before[first + length] - before[first]])
        shorter._rank = _ranks(shorter._spans[1])
        return shorter

    def with_scaled(self, column: str, factor: float) -> "Likelihood":
        """The likelihood of the same trials with one column in another unit."""
        scaled = copy.copy(self)
        scaled._rows = self._rows | {column: np.asarray(self._rows[column]) * factor}
        return scaled

    def _lanes(self, theta: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The log-likelihood and each derivative (rows) of each lane (columns)."""
        lanes, tiles = spans.shape[1], -(-spans.shape[1] // self._width)
        threads = min(thread_count(), 1 + int(spans[1].sum()) // WORTH_A_THREAD, tiles or 1)
        calls = threads * -(-tiles // (threads * TILES_PER_CALL)) or 1
        # Tiles are dealt to the calls in turn, so that each gets long and short ones.
        theta, spans = (_dealt(a, calls, self._width) for a in (theta, spans.astype(np.int32)))

        kernel = self._kernels[self._free]

        def run(call: int) -> np.ndarray:
            count = np.int32(len(range(call, tiles, calls)))
            return np.asarray(kernel(count, theta[call], spans[call], self._rows)[0])

        results = np.stack(list(side_by_side(run, range(calls))), axis=2)
        return results[:, : -(-tiles // calls)].reshape(len(results), -1)[:, :lanes]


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


def _dealt(lanes: np.ndarray, calls: int, width: int) -> np.ndarray:
    """From (..., lane) to (call, ..., tile, lane of the tile), filled up with zeros."""
    padded = np.zeros_like(lanes, shape=(*lanes.shape[:-1], TILES_PER_CALL * calls * width))
    padded[..., : lanes.shape[-1]] = lanes
    tiles = padded.reshape(*lanes.shape[:-1], TILES_PER_CALL, calls, width)
    return np.ascontiguousarray(np.moveaxis(tiles, -2, 0))


def _kernel(program: Program, free: int, axis: int) -> Callable[..., Array]:
    start = jax.vmap(program.start, in_axes=(-1, 0), out_axes=axis)
    step: Callable[..., Any] = jax.vmap(
        lambda *lane: program.step(*lane)[::2], in_axes=(-1, axis, 0), out_axes=(axis, 0)
    )

    def tile(theta: Array, first: Array, length: Array, rows: Row) -> Any:
        def row_at(t: Any) -> Row:
            index = first + jnp.maximum(jnp.minimum(t, length - 1), 0)
            return {
                name: column.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
                for name, column in rows.items()
            }

        def log_lik(values: Array) -> Any:
            full = jnp.concatenate([values, theta[:, free:]], axis=1)

            def advance(t: Any, carry: Any) -> Any:
                row = row_at(t)
                state, term = step(full, carry[0], row)
                return state, carry[1] + jnp.where((t < length) & row.get("@scored", True), term, 0)

            carry = start(full, row_at(0)), jnp.zeros(len(first))
            return lax.fori_loop(np.int32(0), length.max(), advance, carry)[1]

        values, count = theta[:, :free], len(theta) * free
        if not count:
            return log_lik(values)[None]
        # Forward mode: every derivative rides along in one pass, and no history is stored.
        directions = np.eye(count).reshape(count, len(theta), free, 1).repeat(len(first), axis=-1)
        along: Callable[..., Any] = jax.vmap(
            lambda d: jax.jvp(log_lik, (values,), (d,)), out_axes=(None, 0)
        )
        value, gradient = along(directions)
        return jnp.concatenate([value[None], gradient])

    def tiles(count: Array, theta: Array, spans: Array, rows: Row) -> Any:
        def fill(i: Any, results: Array) -> Any:
            values = lax.dynamic_index_in_dim(theta, i, 2, keepdims=False)
            first, length = lax.dynamic_index_in_dim(spans, i, 1, keepdims=False)
            return lax.dynamic_update_index_in_dim(results, tile(values, first, length, rows), i, 1)

        empty = jnp.zeros((1 + len(theta) * free, *spans.shape[1:]))
        return lax.fori_loop(np.int32(0), count, fill, empty)

    return tiles
