"""The Iowa gambling task."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core.columns import Trial
from kamin.tasks.bandits import picked
from kamin.tasks.choice.standard import Columns, Labels, Standard, numbered
from kamin.tasks.tallies import Trials, binned

GAINS = np.array([100.0, 100, 50, 50])
LOSSES = np.array(
    [
        [150.0, 200, 250, 300, 350, 0, 0, 0, 0, 0],
        [1250, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        [25, 50, 50, 50, 75, 0, 0, 0, 0, 0],
        [250, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)


class Iowa(Standard):
    """Iowa gambling: ten cards of deck 1 or 2 lose 250 in all, and ten of 3 or 4 win 250.

    Decks 1 and 3 have a loss on five cards in ten, and decks 2 and 4 on one. Each ten are shuffled.
    All amounts follow `win`, the gain of a card of deck 1 or 2.
    """

    win: float = 100.0

    def labels(self) -> Labels:
        return {"choice": numbered(4)}

    def start(self, key: Array) -> Array:
        return jnp.ones(LOSSES.shape)  # 1 for each card that is left

    def step(self, state: Array, trial: Trial, key: Array) -> tuple[Array, Columns]:
        deck = picked(np.eye(4), trial.choice)
        order = picked(state, trial.choice) * (1 + jax.random.uniform(key, (10,)))
        card = deck[:, None] * (order == order.max())
        left = state - card
        gain, loss = picked(GAINS, trial.choice), 0.0 - (LOSSES * card).sum()
        refilled = jnp.where(left.sum(axis=1, keepdims=True) == 0, 1.0, left)
        # Scaled last, so that a net outcome of 0 stays exactly 0.
        amounts = {"gain": gain, "loss": loss, "outcome": gain + loss}
        return refilled, {name: amount * (self.win / 100) for name, amount in amounts.items()}

    def behaviour(self, table: Any) -> dict[str, Any]:
        import pandas as pd

        trials = Trials(table)
        (choice, decks), blocks = trials.labels("choice"), binned(trials.repetition(), 20)
        shares = {deck: trials.means(choice == i, trial=blocks) for i, deck in enumerate(decks)}
        return {
            "share of cards": pd.concat(shares, names=["deck"]),
            "net score": trials.means(np.where(choice >= 2, 20.0, -20.0), trial=blocks),
        }
