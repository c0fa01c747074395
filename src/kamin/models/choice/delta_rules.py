"""Models in which an option's value follows its outcomes at a fixed rate."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.columns import Trial
from kamin.core.parameters import positive, real, unit
from kamin.models.choice.learner import Latents, Learner


class DeltaKernel(Learner):
    """The delta rule with forgetting and a fading memory of earlier choices.

    preference = beta * Q
    error = outcome - Q[chosen]
    Q[chosen] <- Q[chosen] + (alpha if the news is good, else alpha_neg) * error
    Q[other]  <- Q[other] + decay * (decay_to - Q[other])

    Good news is an error of 0 or more or, with good="outcome", an outcome above 0.
    """

    citation = "Wilson and Collins (2019)"

    alpha: float = unit(0.3, doc="learning rate")
    beta: float = positive(3.0, units=-1, doc="inverse temperature")
    alpha_neg: float = unit(0.3, tied="alpha", doc="learning rate after bad news")
    initial: float = real(0.0, free=False, units=1, doc="every value at the start of a session")
    decay: float = unit(0.0, free=False, doc="rate at which unchosen values are forgotten")
    decay_to: float = real(0.0, free=False, units=1, doc="where forgotten values end")
    good: str = "error"

    def naive(self, trial: Trial) -> Any:
        return jnp.full_like(trial.choice, self.initial)

    def preferences(self, known: Any, trial: Trial) -> Any:
        return self.beta * self.values(known)

    def worth(self, outcome: Array) -> Array:
        """What an outcome is worth to the learner."""
        return outcome

    def rate(self, error: Array, trial: Trial) -> Array:
        is_good = trial.outcome > 0 if self.good == "outcome" else error >= 0
        return jnp.where(is_good, self.alpha, self.alpha_neg)

    def update(self, values: Array, trial: Trial) -> tuple[Any, Latents]:
        error = self.worth(trial.outcome) - rules.predict(values, trial.choice)
        values = rules.delta(values, trial.choice, error, self.rate(error, trial))
        values = rules.forget(values, 1 - trial.choice, self.decay, self.decay_to)
        return values, {"prediction_error": error}

    def check(self) -> None:
        super().check()
        self.one_of("good", "error", "outcome")
