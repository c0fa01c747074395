"""The families of dynamic-foraging models of the Allen Institute for Neural Dynamics."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import log_ndtr

from kamin.core.codings import ZERO_OR_ONE
from kamin.core.columns import Choice, Number, Trial
from kamin.core.numerics import is_zero, log
from kamin.core.parameters import between, unit
from kamin.models.choice.delta_rules import DeltaKernel
from kamin.models.choice.learner import Latents, Learner, first

CITATION = "Allen Institute for Neural Dynamics, aind-dynamic-foraging-models (2025)"
COLUMNS = Learner.columns | {"choice": Choice(count=2), "outcome": Number(coding=ZERO_OR_ONE)}
FLOOR = 1e-16  # under a clipped probability, as in that package


class ForagingQ(DeltaKernel):
    """Q-learning for foraging, with one rate after a reward and another after none.

    Here the choice kernel is inside beta: its weight is beta * stickiness.
    """

    columns = COLUMNS
    task = "baited"
    citation = CITATION

    beta: float = between(0, 100, 5.0, doc="inverse temperature")
    bias: float = between(-5, 5, 0.0, doc="log odds added to the first option, the left")
    stickiness: float = unit(0.0, free=False, doc="value added by a choice kernel of 1")
    good: str = "outcome"

    def logits(self, known: Array, kernel: Array, trial: Trial) -> Any:
        values = known if is_zero(self.stickiness) else known + self.stickiness * kernel
        return self.preferences(values, trial) + self.bias * first(known)


class Run(NamedTuple):
    """The option being exploited, one-hot and all 0 before the first trial, and its measure."""

    option: Array
    measure: Array


class Forager(Learner):
    """Decides whether to stay, from one number about the current run of choices."""

    columns = COLUMNS
    task = "baited"
    citation = CITATION

    stickiness: float = unit(0.0, free=False, doc="weight of the choice kernel C")

    def naive(self, trial: Trial) -> Run:
        return Run(jnp.zeros(2), jnp.zeros(()))

    def values(self, known: Run) -> Array:
        return known.option * known.measure


class LossCounting(Forager):
    """Switch once the run of losses passes a noisy threshold.

    P(switch) = Phi((n - threshold) / threshold_sd)
    P(first) <- P(first) + bias + stickiness * (softmax(C)[first] - 0.5), clipped to 0 to 1
    n <- 0 after a reward, 1 after an unrewarded switch, and otherwise n + 1

    The first choice is at even odds, whatever the bias.
    """

    threshold: float = between(0, 10, 3.0, doc="losses at which staying and switching are even")
    threshold_sd: float = between(0, 10, 2.0, doc="its SD")
    bias: float = between(-1, 1, 0.0, free=False, doc="probability added to the first option")

    def logits(self, known: Run, kernel: Array, trial: Trial) -> Array:
        stay = (self.threshold - known.measure) / self.threshold_sd
        logits = log_ndtr(stay * (2 * known.option - known.option.sum()))
        if is_zero(self.bias) and is_zero(self.stickiness):
            return logits
        shift = self.bias + self.stickiness * (jax.nn.softmax(kernel)[0] - 0.5)
        shift *= known.option.sum()  # 0 on the first trial
        shifted = jnp.exp(logits) + shift * jnp.array([1.0, -1.0])
        return log(jnp.clip(shifted, FLOOR, 1))

    def values(self, known: Run) -> Array:
        return -super().values(known)

    def update(self, known: Run, trial: Trial) -> tuple[Run, Latents]:
        before = known.measure * (known.option * trial.choice).sum()
        losses = jnp.where(trial.outcome > 0, 0, before + 1)
        return Run(trial.choice, losses), {"losses": known.measure}


class CompareToThreshold(Forager):
    """Stay while the value v of the option being exploited lies above a threshold.

    P(stay) = logistic(beta * (v - threshold) + bias * [the last choice was the first option])
    P <- (1 - stickiness) * P + stickiness * C, scaled to sum to 1
    v <- threshold after a switch, and then v <- v + alpha * (outcome - v)
    """

    alpha: float = unit(0.3, doc="learning rate")
    threshold: float = between(-1, 1, 0.1, doc="value at which staying and switching are even")
    beta: float = between(0, 100, 6.0, doc="inverse temperature")
    bias: float = between(-5, 5, 0.0, doc="log odds of staying with the first option")

    def values(self, known: Run) -> Array:
        return jnp.where(known.option > 0, known.measure, self.threshold)

    def logits(self, known: Run, kernel: Array, trial: Trial) -> Array:
        stay = self.beta * (known.measure - self.threshold) + self.bias * known.option[0]
        if is_zero(self.stickiness):
            return stay * known.option
        own = jax.nn.softmax(stay * known.option)
        return log((1 - self.stickiness) * own + self.stickiness * kernel)

    def update(self, known: Run, trial: Trial) -> tuple[Run, Latents]:
        value = (self.values(known) * trial.choice).sum()
        error = trial.outcome - value
        return Run(trial.choice, value + self.alpha * error), {"prediction_error": error}
