"""Foraging among blue and yellow flowers."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core.columns import Trial
from kamin.core.task import Task
from kamin.errors import InputError, whole_number
from kamin.tasks.bandits import picked


class Flowers(Task):
    """Blue and yellow flowers, which swap their roles after each `every` visits.

    A colour's mean `nectar` is all in a share `filled` of its flowers, and the rest are empty.
    """

    trials: int = 200
    every: int = 100
    nectar: Any = (1.0, 2.0)
    filled: Any = (0.5, 0.5)

    def labels(self) -> dict[str, Sequence[object]]:
        return {"choice": ["blue", "yellow"]}

    def answers(self, response: str) -> bool:
        return response == "choice"

    def start(self, key: Array) -> Array:
        return jnp.array(0)

    def step(self, visits: Array, trial: Trial, key: Array) -> tuple[Array, dict[str, Any]]:
        swapped = visits // self.every % 2
        role = (picked([0, 1], trial.choice) != swapped).astype(int)
        nectar, filled = jnp.asarray(self.nectar)[role], jnp.asarray(self.filled)[role]
        outcome = jnp.where(jax.random.uniform(key) < filled, nectar / filled, 0)
        return visits + 1, {"outcome": outcome, "swapped": swapped > 0}

    def check(self) -> None:
        whole_number("every", self.every)
        is_paired = np.shape(self.nectar) == np.shape(self.filled) == (2,)
        if not (is_paired and all(0 < share <= 1 for share in self.filled)):
            raise InputError(
                "nectar and filled each need a number for blue and one for yellow, and filled runs "
                "from above 0 to 1."
            )


class RiskyFlowers(Flowers):
    """Bumblebees' choice of 2 microlitres for sure, or 6 in one flower of three."""

    trials: int = 1200
    every: int = 600
    nectar: Any = (2.0, 2.0)
    filled: Any = (1.0, 1 / 3)
