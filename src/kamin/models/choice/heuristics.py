"""Models that learn no values, as baselines for those that do."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from kamin.core.columns import Choice, Number, Trial
from kamin.core.distributions import Categorical
from kamin.core.model import Model
from kamin.core.parameters import unit
from kamin.models.choice.learner import Latents, Learner


class Biased(Model):
    """Random responding with a bias: the first option has probability b, whatever happens.

    P(first) = b, and the other options share the rest.
    """

    columns = {"choice": Choice, "outcome": Number}
    task = "reversal"
    citation = "Wilson and Collins (2019)"

    b: float = unit(0.5, doc="probability of the first option")

    def start(self, trial: Trial) -> Any:
        return ()

    def respond(self, state: Any, trial: Trial) -> Categorical:
        count = trial.sizes["choice"]
        return Categorical(jnp.where(jnp.arange(count) == 0, self.b, (1 - self.b) / (count - 1)))

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        return state, {}


class WinStayLoseShift(Learner):
    """Repeat a choice that won and leave one that lost, but for a share of random choices.

    preference = +1 for the last choice if its outcome was above 0, and otherwise -1
    """

    citation = "Wilson and Collins (2019)"

    lapse: float = unit(0.2, doc="share of choices made at random")
    choice_rule: str = "greedy"

    def update(self, known: Array, trial: Trial) -> tuple[Array, Latents]:
        return jnp.where(trial.outcome > 0, 1.0, -1.0) * trial.choice, {}
