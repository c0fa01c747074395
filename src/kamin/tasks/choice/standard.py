"""What the standard tasks share."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core.task import Task
from kamin.errors import InputError

Columns = dict[str, Any]
Labels = dict[str, Sequence[object]]


class Standard(Task):
    """Checks its plain settings: a count is 1 or more, and a number is one number."""

    def answers(self, response: str) -> bool:
        return response in self.labels()

    def check(self) -> None:
        super().check()
        for name, default in self.fields.items():
            value = getattr(self, name)
            if isinstance(default, float) and np.ndim(value):
                raise InputError(f"{name} is one number, such as {default:g}.")
            if type(default) is int and value < 1:
                raise InputError(f"{name} must be 1 or more.")

    def between(self, low: float, high: float, *names: str) -> None:
        for name in names:
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}.")


def numbered(count: int) -> range:
    return range(1, count + 1)


def happens(key: Array, chance: Any) -> Array:
    """1 with that probability, and otherwise 0."""
    return jnp.asarray(jax.random.uniform(key, jnp.shape(chance)) < chance, float)


def one_of(key: Array, count: Any) -> Array:
    """A whole number below `count`."""
    return jnp.asarray(jax.random.uniform(key) * count, int)
