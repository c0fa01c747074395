"""Running lanes while recording every row: the driver of both replay and simulation."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from kamin.core.columns import Choice, Column, Label
from kamin.engine.kernels import Kernel
from kamin.engine.loop import where
from kamin.engine.tracing import Traced
from kamin.engine.xla import is_key
from kamin.errors import InputError
from kamin.parallel.progress import progress_bar
from kamin.parallel.threads import side_by_side

MOST_RECORDED = 1_000_000_000  # numbers, which is 8 GB
NUMBERS_PER_CALL = 2**19  # recorded; they should still be in the cache when they are copied out
HEAVY = 1024  # numbers of state and record, beyond which fewer lanes run side by side

KEPT_TRACES = 64
Traces = dict[Hashable, tuple[Traced, list[str]]]
_shared_traces: Traces = {}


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
        identity: Hashable = None,
        traces: Traces = _shared_traces,
    ) -> None:
        """An `identity` promises that the code is as it was when `traces` last met that one."""
        self._start, self._step = start, step
        self._shared, self._lanes, self._rows = shared, lanes, rows
        self.names: list[str] = []  # in the order returned, which JAX does not keep

        def first_row(shared: Any, lane: Any, row: Any) -> Any:
            state, record = step(shared, lane, start(shared, lane, row), row)
            self.names = list(record)
            return state, record

        example = shared, *jax.tree.map(lambda a: a[0], (lanes, rows))
        key = identity, str(jax.tree.map(np.shape, example))
        with jax.enable_x64(True):
            self.traced, self.names = traces.get(key) or (Traced(first_row, *example), self.names)
        if identity is not None:
            if len(traces) >= KEPT_TRACES:
                traces.clear()
            traces[key] = self.traced, self.names

    def run(self, lengths: np.ndarray, label: str | None = None) -> dict[str, np.ndarray]:
        """What each row recorded, with the sequences end to end."""
        shapes, total = self.traced.shapes[1], int(lengths.sum())
        size = sum(shape.size for shape in shapes.values())
        limit_record(total, size)
        records = {n: np.empty((total, *shapes[n].shape), shapes[n].dtype) for n in self.names}
        width = 1 if self.traced.runs_alone else _width(len(lengths), size + self.traced.state_size)
        chunk = max(8, 2 ** (NUMBERS_PER_CALL // (width * max(size, 8))).bit_length() // 2)
        chunk = (
            min(chunk, 2048) if self.traced.runs_alone else chunk
        )  # there is a call for each lane
        kernel = Kernel(self.traced, "record", self._kernel(), self.traced.runs_alone)
        structure = jax.tree.structure(self.traced.shapes)
        first, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")

        def run_tile(at: int) -> int:
            tile = order[at : at + width]
            full, longest = np.resize(tile, width), lengths[tile[0]]
            lanes, state = jax.tree.map(lambda a: a[full], self._lanes), self._no_state(width)
            for begun in range(0, longest, chunk):
                count = min(chunk, longest - begun)
                index = first[full] + np.minimum(
                    begun + np.arange(count)[:, None], lengths[full] - 1
                )
                rows = {
                    n: np.empty((chunk, width, *v.shape[1:]), v.dtype)
                    for n, v in self._rows.items()
                }
                for name, values in self._rows.items():
                    values.take(index, axis=0, out=rows[name][:count], mode="clip")
                leaves = kernel(
                    self._shared, lanes, state, np.array([begun, count], np.int32), rows
                )
                state, record = jax.tree.unflatten(structure, leaves)
                for name, values in records.items():
                    _place(
                        values,
                        np.asarray(record[name])[:count],
                        first[tile] + begun,
                        lengths[tile] - begun,
                    )
            return int(lengths[tile].sum())

        with progress_bar(label, total) as bar:
            for done in side_by_side(run_tile, range(0, len(order), width)):
                bar.update(done)
        return records

    def _no_state(self, width: int) -> Any:
        """Something of the state's shape, for the first chunk to replace."""

        def zeros(leaf: Any) -> Any:
            shape = (width, *leaf.shape) if self.traced.lane_axis == 0 else (*leaf.shape, width)
            return (jnp if is_key(leaf) else np).zeros(shape, leaf.dtype)

        return jax.tree.map(zeros, self.traced.shapes[0])

    def _kernel(self) -> Callable[..., Any]:
        axis = self.traced.lane_axis
        start = jax.vmap(self._start, in_axes=(None, 0, 0), out_axes=axis)
        step = jax.vmap(self._step, in_axes=(None, 0, axis, 0), out_axes=(axis, 0))

        def chunk(shared: Any, lanes: Any, state: Any, span: Any, rows: Any) -> Any:
            def row_at(t: Any) -> Any:
                return jax.tree.map(lambda a: lax.dynamic_index_in_dim(a, t, keepdims=False), rows)

            def advance(t: Any, carry: Any) -> Any:
                state, record = step(shared, lanes, carry[0], row_at(t))
                return state, {
                    n: lax.dynamic_update_index_in_dim(carry[1][n], record[n], t, 0) for n in record
                }

            size = jax.tree.leaves(rows)[0].shape[:2]
            empty = {
                n: jnp.zeros(size + s.shape, s.dtype) for n, s in self.traced.shapes[1].items()
            }
            state = where(span[0] == 0, start(shared, lanes, row_at(0)), state)
            return lax.fori_loop(np.int32(0), span[1], advance, (state, empty))

        return chunk


def limit_record(rows: int, size: int) -> None:
    if size * rows > MOST_RECORDED:
        raise InputError(
            f"{rows:,} rows of {size:,} numbers each are past the limit of {MOST_RECORDED:,} "
            "numbers. Take fewer subjects or trials at a time."
        )


def _width(lanes: int, size: int) -> int:
    """How many lanes run side by side, if each has `size` numbers of state and record."""
    if lanes == 1 or size > 8 * HEAVY:
        return 1
    return 8 if lanes <= 8 or size > HEAVY else 64


def _place(records: np.ndarray, chunk: np.ndarray, first: np.ndarray, left: np.ndarray) -> None:
    """Copy a chunk (time, lane, ...) to each lane's place, as far as the lane has rows `left`."""
    steps, lanes, gaps = len(chunk), len(first), np.diff(first)
    if (left >= steps).all() and (gaps == gaps[:1]).all() and (gaps > 0).all():
        # Evenly spaced lanes, as in most simulations, take one strided copy.
        windows = sliding_window_view(records, steps, axis=0, writeable=True)
        places = windows[first[0] :: gaps[0] if lanes > 1 else 1][:lanes]
        np.moveaxis(places, -1, 1)[...] = chunk[:, :lanes].swapaxes(0, 1)
    else:
        lane, time = np.nonzero(np.arange(steps) < left[:, None])
        records[first[lane] + time] = chunk[time, lane]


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
