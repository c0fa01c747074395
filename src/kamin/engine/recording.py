"""Running lanes while recording every row: the driver of both replay and simulation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from kamin.core.columns import Choice, Column, Label
from kamin.engine.kernels import Kernel
from kamin.engine.loop import where
from kamin.engine.progress import progress_bar
from kamin.engine.threads import side_by_side
from kamin.engine.tracing import Traced, is_key
from kamin.errors import InputError

MOST_RECORDED = 1_000_000_000  # numbers, which is 8 GB


class Recorder:
    """Runs `start(shared, lane, row)` and then `step(shared, lane, state, row)` along sequences.

    `shared` is the same for all lanes, `lanes` holds arrays with an entry for each lane, and
    `rows` holds arrays in which the sequences lie end to end. A step returns the state and a
    dict to record. Time goes in chunks of one size, so one kernel serves every length.
    """

    def __init__(
        self,
        start: Callable[..., Any],
        step: Callable[..., tuple[Any, dict[str, Any]]],
        shared: Any,
        lanes: Any,
        rows: Mapping[str, np.ndarray],
    ) -> None:
        self._start, self._step = start, step
        self._shared, self._lanes, self._rows = shared, lanes, rows
        self.names: list[str] = []  # in the order returned, which JAX does not keep

        def first_row(shared: Any, lane: Any, row: Any) -> Any:
            state, record = step(shared, lane, start(shared, lane, row), row)
            self.names = list(record)
            return state, record

        with jax.enable_x64(True):
            self.traced = Traced(first_row, shared, *jax.tree.map(lambda a: a[0], (lanes, rows)))

    def run(self, lengths: np.ndarray, label: str | None = None) -> dict[str, np.ndarray]:
        """What each row recorded, with the sequences end to end."""
        shapes, total = self.traced.shapes[1], int(lengths.sum())
        size = sum(shape.size for shape in shapes.values())
        if size * total > MOST_RECORDED:
            raise InputError(
                f"{total:,} rows of {size:,} numbers each are past the limit of "
                f"{MOST_RECORDED:,} numbers. Take fewer subjects or trials at a time."
            )
        records = {n: np.empty((total, *shapes[n].shape), shapes[n].dtype) for n in self.names}
        few = len(lengths) <= 8 or size + self.traced.state_size > 1024
        width, chunk = (8, max(2**13 // size, 8)) if few else (128, 64)
        kernel = Kernel(self.traced, "record", self._kernel())
        structure = jax.tree.structure(self.traced.shapes)
        first, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")

        def run_tile(at: int) -> int:
            tile = order[at : at + width]
            full = np.resize(tile, width)
            lanes, state = jax.tree.map(lambda a: a[full], self._lanes), self._no_state(width)
            for begun in range(0, lengths[tile[0]], chunk):
                time = begun + np.arange(chunk)[:, None]
                index = first[full] + np.minimum(time, lengths[full] - 1)
                rows = {name: values[index] for name, values in self._rows.items()}
                leaves = kernel(self._shared, lanes, state, np.bool_(begun == 0), rows)
                state, record = jax.tree.unflatten(structure, leaves)
                live = np.flatnonzero((time < lengths[full]) & (np.arange(width) < len(tile)))
                places = index.ravel()[live]
                for name, values in records.items():
                    values[places] = np.asarray(record[name]).reshape(-1, *values.shape[1:])[live]
            return int(lengths[tile].sum())

        with progress_bar(label, total) as bar:
            for done in side_by_side(run_tile, range(0, len(order), width)):
                bar.update(done)
        return records

    def _no_state(self, width: int) -> Any:
        """Something of the state's shape, for the first chunk to replace."""

        def zeros(leaf: Any) -> Any:
            shape = (width, *leaf.shape) if self.traced.lane_axis == 0 else (*leaf.shape, width)
            return (jax.numpy if is_key(leaf) else np).zeros(shape, leaf.dtype)

        return jax.tree.map(zeros, self.traced.shapes[0])

    def _kernel(self) -> Callable[..., Any]:
        axis = self.traced.lane_axis
        start = jax.vmap(self._start, in_axes=(None, 0, 0), out_axes=axis)
        step = jax.vmap(self._step, in_axes=(None, 0, axis, 0), out_axes=(axis, 0))

        def chunk(shared: Any, lanes: Any, state: Any, fresh: Any, rows: Any) -> Any:
            state = where(fresh, start(shared, lanes, jax.tree.map(lambda a: a[0], rows)), state)
            return lax.scan(lambda state, row: step(shared, lanes, state, row), state, rows)

        return chunk


def spread(name: str, values: np.ndarray, columns: Sequence[Column]) -> Iterator[tuple[str, Any]]:
    """A recorded array as columns of a table.

    An axis as long as a column's labels is named by them (`value_left`), and any other is
    numbered. The last axis looks to the choice first, and earlier ones to the other columns.
    A name that ends in `_t` runs over the steps of a trial: `value_t1`.
    """
    if name.endswith("_t") and values.ndim == 2:
        yield from ((f"{name}{t + 1}", values[:, t]) for t in range(values.shape[1]))
        return
    labelled = [c for c in columns if c.labels and not c.absent]
    axes = []
    for i, length in enumerate(values.shape[1:], start=2):
        fitting = [c for c in labelled if len(c.labels) == length]
        fitting.sort(
            key=lambda c: (
                isinstance(c.kind, Choice) != (i == values.ndim),
                not isinstance(c.kind, Label),
            )
        )
        axes.append(fitting[0].labels if fitting else [str(k + 1) for k in range(length)])
    for index in np.ndindex(values.shape[1:]):
        labels = [axis[k] for axis, k in zip(axes, index, strict=True)]
        yield "_".join([name, *labels]), values[:, *index]
