"""A tile: some lanes that go through time in step. Both kernels of a likelihood work on these."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from kamin.engine.program import Row


class Tile(NamedTuple):
    theta: Any  # (slot, parameter, lane)
    first: Any  # each lane's first row
    length: Any
    rows: Row

    def row_at(self, t: Any) -> Row:
        """A lane that has ended gets its last row again."""
        index = self.first + jnp.maximum(jnp.minimum(t, self.length - 1), 0)
        return {
            name: column.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for name, column in self.rows.items()
        }

    def is_scored(self, t: Any, row: Row) -> Any:
        return (t < self.length) & row.get("@scored", True)

    def through_time(self, step: Callable[..., Any], state: Any, totals: Any) -> Any:
        """The totals of the terms that `step(state, row)` returns on the scored rows."""

        def advance(t: Any, carry: Any) -> Any:
            row = self.row_at(t)
            state, terms = step(carry[0], row)
            counts = self.is_scored(t, row)
            return state, jax.tree.map(lambda a, b: a + jnp.where(counts, b, 0), carry[1], terms)

        return lax.fori_loop(np.int32(0), self.length.max(), advance, (state, totals))[1]


def over_tiles(of_tile: Callable[[Tile], Any], free: int) -> Callable[..., Array]:
    """A function from some tiles to the log-likelihood and its derivatives: (result, tile, lane).

    `of_tile` gives them for one tile, with a derivative for `free` parameters of each slot.
    """

    def tiles(count: Array, theta: Array, spans: Array, rows: Row) -> Any:
        def fill(i: Any, results: Array) -> Any:
            values = lax.dynamic_index_in_dim(theta, i, 2, keepdims=False)
            first, length = lax.dynamic_index_in_dim(spans, i, 1, keepdims=False)
            result = of_tile(Tile(values, first, length, rows))
            return lax.dynamic_update_index_in_dim(results, result, i, 1)

        empty = jnp.zeros((1 + len(theta) * free, *spans.shape[1:]))
        return lax.fori_loop(np.int32(0), count, fill, empty)

    return tiles
