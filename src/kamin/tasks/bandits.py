"""Bandits with any number of arms: stationary, reversing and drifting."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core import rules
from kamin.core.columns import Trial
from kamin.core.task import Task
from kamin.errors import InputError


class _Arms(Task):
    """Arms that pay `win` with some probability and `loss` otherwise, or else noisy amounts."""

    win: float = 1.0
    loss: float = 0.0
    noise: float = 0.0

    def pay(self, chances: Array, trial: Trial, key: Array) -> dict[str, Any]:
        """With `noise`, an arm pays its expected amount plus Gaussian noise of that SD."""
        choice = trial.choice
        chance = rules.predict(chances, choice) if choice.ndim else chances[choice]
        uniform = jax.random.uniform(key, minval=1e-300)
        expected = self.loss + chance * (self.win - self.loss)
        amount = expected + self.noise * jax.scipy.special.ndtri(uniform)
        gamble = jnp.where(uniform < chance, self.win, self.loss)
        return {"outcome": jnp.where(self.noise > 0, amount, gamble), "probability": chances}

    def check(self) -> None:
        if np.ndim(self.win) or np.ndim(self.loss) or np.ndim(self.noise) or self.noise < 0:
            raise InputError("win, loss and noise are one number each, and noise is 0 or more.")


class Bandit(_Arms):
    """Each arm keeps its probability of paying."""

    probabilities: Any = (0.8, 0.2)

    def labels(self) -> dict[str, Sequence[object]]:
        return {"choice": range(1, len(self.probabilities) + 1)}

    def step(self, state: Any, trial: Trial, key: Array) -> tuple[Any, dict[str, Any]]:
        return state, self.pay(self.probabilities, trial, key)

    def check(self) -> None:
        super().check()
        chances = np.asarray(self.probabilities)
        if (
            chances.ndim != 1
            or len(chances) < 2
            or not all(0 <= p <= 1 for p in map(float, chances))
        ):
            raise InputError(
                "probabilities needs a number from 0 to 1 for each of two or more arms, as in "
                "probabilities=[0.8, 0.2]."
            )


class Reversal(Bandit):
    """After each `every` trials, each arm's probability passes on to the next arm."""

    trials: int = 200
    every: int = 40

    def start(self, key: Array) -> tuple[Array, Array]:
        return jnp.asarray(self.probabilities, float), jnp.array(self.every)

    def step(self, state: Any, trial: Trial, key: Array) -> tuple[Any, dict[str, Any]]:
        chances, left = state
        following = jnp.where(left == 1, jnp.roll(chances, 1), chances)
        return (following, jnp.where(left == 1, self.every, left - 1)), self.pay(
            chances, trial, key
        )

    def check(self) -> None:
        super().check()
        if self.every < 1:
            raise InputError("every must be 1 or more.")


class Drifting(_Arms):
    """Each arm's probability takes Gaussian steps of SD `drift`, reflected at `low` and `high`."""

    trials: int = 200
    arms: int = 2
    drift: float = 0.05
    low: float = 0.1
    high: float = 0.9

    def labels(self) -> dict[str, Sequence[object]]:
        return {"choice": range(1, self.arms + 1)}

    def start(self, key: Array) -> Array:
        return jax.random.uniform(key, (self.arms,), minval=self.low, maxval=self.high)

    def step(self, state: Array, trial: Trial, key: Array) -> tuple[Array, dict[str, Any]]:
        payment, walk = jax.random.split(key)
        moved = state + self.drift * jax.random.normal(walk, state.shape)
        width = self.high - self.low
        reflected = self.high - jnp.abs((moved - self.low) % (2 * width) - width)
        return reflected, self.pay(state, trial, payment)

    def check(self) -> None:
        super().check()
        numbers = not any(map(np.ndim, [self.drift, self.low, self.high]))
        if not (numbers and self.arms >= 2 and self.drift >= 0 and 0 <= self.low < self.high <= 1):
            raise InputError("A drifting bandit needs arms >= 2, drift >= 0, 0 <= low < high <= 1.")
