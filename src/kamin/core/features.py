"""Values that are linear in features. A whole number stands for the one-hot vector of a state."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from kamin.core import rules
from kamin.core.numerics import is_zero


def read(weights: Array, x: Any) -> Any:
    """w . x. The weights' last axis runs over features, and a first one may run over actions."""
    if jnp.ndim(x):
        return jnp.dot(weights, x)
    return lax.dynamic_index_in_dim(weights, x, -1, keepdims=False, allow_negative_indices=False)


def index_of(choice: Array) -> Array:
    """The position of a one-hot choice. XLA's argmax takes longer."""
    return jnp.sum(jnp.where(choice, jnp.arange(len(choice)), 0), dtype="int32")


def write(table: Array, index: Any, entry: Any) -> Any:
    """The table with one entry of its last axis replaced, in place."""
    entry = jnp.asarray(entry, table.dtype)
    return lax.dynamic_update_index_in_dim(table, entry, index, -1, allow_negative_indices=False)


def add(weights: Array, x: Any, change: Any) -> Any:
    """w + change * x, with a change for each action if the weights have a row for each."""
    if jnp.ndim(x):
        return rules.delta(weights, x, jnp.asarray(change)[..., None], 1.0)
    return write(weights, x, read(weights, x) + change)


class Weights(NamedTuple):
    """Weights, and the eligibility of each. Without a decay there is no trace, and no cost."""

    w: Array
    trace: Any = None

    @classmethod
    def of(cls, weights: Array, decay: Any) -> "Weights":
        return cls(weights, None if is_zero(decay) else jnp.zeros_like(weights))

    def credited(self, x: Any, step: Any, direction: Any = 1.0) -> "Weights":
        """e <- e + direction * x;  w <- w + step * e."""
        if self.trace is None:
            return Weights(add(self.w, x, step * direction))
        trace = add(self.trace, x, direction)
        return Weights(rules.delta(self.w, trace, step, 1.0), trace)

    def faded(self, factor: Any) -> "Weights":
        """e <- factor * e."""
        return self if self.trace is None else Weights(self.w, factor * self.trace)
