"""Models of the Iowa gambling task."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core import rules
from kamin.core.columns import Number, Trial
from kamin.core.parameters import between, real, unit
from kamin.errors import InputError
from kamin.models.choice.learner import Latents, Learner
from kamin.remedies import Message, Option

PAYSCALE = 100.0
ENOUGH_CARDS = 60  # to have met a loss


class Decks(Learner):
    """Sees only x = (gain - |loss|) / payscale."""

    columns = Learner.columns | {"outcome": Number(net=True)}
    task = "iowa"

    payscale: float = PAYSCALE

    def net(self, trial: Trial) -> Array:
        return jnp.asarray(trial.outcome / self.payscale)

    def check(self) -> None:
        super().check()
        if not self.payscale > 0:
            raise InputError("payscale must be above 0.")

    def miscoded(self, columns: dict[str, np.ndarray]) -> Message:
        net = columns["outcome"]
        if len(net) >= ENOUGH_CARDS and net.min() >= 0:
            return (
                "No card has a net loss, so the losses seem to be left out. Name both columns, as "
                "in ",
                Option("columns", {"outcome": "GAIN - LOSS.abs()"}),
                ".",
            )
        usual = np.median(np.abs(net[net != 0])) if net.any() else PAYSCALE
        if self.payscale == PAYSCALE and not PAYSCALE / 5 < usual < PAYSCALE * 5:
            return (
                f"The model divides outcomes by {PAYSCALE:g}, but a usual one here is {usual:g}. "
                "Give the gain of a bad deck's card, as in ",
                Option("set", {"payscale": float(net.max())}),
                ".",
            )
        return ""


class ProspectValence(Decks):
    """Values U = x ** curvature for a gain, and -loss_aversion * |x| ** curvature for a loss."""

    alpha: float = unit(0.2, doc="learning rate")
    curvature: float = between(0, 2, 0.5, doc="exponent of the utility")
    consistency: float = between(0, 5, 1.0, doc="the inverse temperature is 3 ** this - 1")
    loss_aversion: float = between(0, 10, 1.5, doc="weight of a net loss")

    def utility(self, trial: Trial) -> Array:
        return rules.utility(self.net(trial), self.curvature, self.loss_aversion)

    def preferences(self, known: Any, trial: Trial) -> Any:
        return (jnp.exp(math.log(3) * self.consistency) - 1) * self.values(known)

    def update(self, known: Any, trial: Trial) -> tuple[Any, Latents]:
        error = self.utility(trial) - rules.predict(known, trial.choice)
        return rules.delta(known, trial.choice, error, self.alpha), {"prediction_error": error}


class PVLDelta(ProspectValence):
    """Prospect-valence learning with the delta rule.

    preference = (3 ** consistency - 1) * E
    E[chosen] <- E[chosen] + alpha * (U - E[chosen])
    """

    citation = "Ahn et al. (2008)"


class PVLDecay(ProspectValence):
    """Prospect-valence learning in which every deck's expectancy decays.

    preference = (3 ** consistency - 1) * E
    E[c] <- alpha * E[c] + U * [c = chosen], for every deck c
    """

    citation = "Ahn et al. (2014)"

    alpha: float = unit(0.7, doc="share of each expectancy that is kept")

    def update(self, known: Any, trial: Trial) -> tuple[Any, Latents]:
        utility = self.utility(trial)
        error = utility - rules.predict(known, trial.choice)
        return self.alpha * known + utility * trial.choice, {"prediction_error": error}


class VPP(ProspectValence):
    """Value plus perseverance: prospect-valence learning, and a fading urge to stay or leave.

    preference = (3 ** consistency - 1) * (w * E + (1 - w) * H)
    E[chosen] <- E[chosen] + alpha * (U - E[chosen])
    H[c] <- retention * H[c] + (after_gain if x >= 0, else after_loss) * [c = chosen]
    """

    citation = "Worthy et al. (2013)"

    after_gain: float = between(-1, 1, 0.3, doc="perseverance added by a net gain")
    after_loss: float = between(-1, 1, -0.3, doc="perseverance added by a net loss")
    retention: float = unit(0.5, doc="share of the perseverance that is kept")
    w: float = unit(0.6, doc="weight of the expectancy against perseverance")

    def naive(self, trial: Trial) -> Any:
        return jnp.zeros_like(trial.choice), jnp.zeros_like(trial.choice)

    def values(self, known: Any) -> Any:
        return self.w * known[0] + (1 - self.w) * known[1]

    def update(self, known: Any, trial: Trial) -> tuple[Any, Latents]:
        expectancy, latents = super().update(known[0], trial)
        added = jnp.where(trial.outcome >= 0, self.after_gain, self.after_loss)
        learned = expectancy, self.retention * known[1] + added * trial.choice
        return learned, latents | {"expectancy": known[0], "perseverance": known[1]}


class Representation(NamedTuple):
    expectancy: Array
    frequency: Array
    perseverance: Array


class ORL(Decks):
    """Outcome-representation learning: how much a deck pays, how often it wins, and habit.

    preference = E + beta_frequency * F + beta_perseverance * H
    rate, opposite = alpha_gain, alpha_loss if x >= 0, and otherwise the reverse
    E[chosen] <- E[chosen] + rate * (x - E[chosen])
    F[chosen] <- F[chosen] + rate * (sign(x) - F[chosen])
    F[other]  <- F[other] + opposite * (-sign(x) / (K - 1) - F[other])
    H[chosen] <- 1, and then H <- H / 3 ** decay
    """

    citation = "Haines et al. (2018)"

    alpha_gain: float = unit(0.2, doc="learning rate after a net gain")
    alpha_loss: float = unit(0.1, doc="learning rate after a net loss")
    decay: float = between(0, 5, 0.7, doc="perseverance is divided by 3 ** this on each trial")
    beta_frequency: float = real(1.5, units=0, doc="weight of the frequency of wins")
    beta_perseverance: float = real(1.0, units=0, doc="weight of perseverance")

    def naive(self, trial: Trial) -> Representation:
        return Representation(*jnp.zeros((3, len(trial.choice))))

    def values(self, known: Representation) -> Array:
        return known.expectancy

    def preferences(self, known: Representation, trial: Trial) -> Array:
        habit = self.beta_perseverance * known.perseverance
        return known.expectancy + self.beta_frequency * known.frequency + habit

    def update(self, known: Representation, trial: Trial) -> tuple[Representation, Latents]:
        x, chosen = self.net(trial), trial.choice > 0
        rates = jnp.where(chosen == (x >= 0), self.alpha_gain, self.alpha_loss)
        signs = jnp.where(chosen, 1, -1 / (len(chosen) - 1)) * jnp.sign(x)
        learned = Representation(
            rules.delta(known.expectancy, trial.choice, x - known.expectancy, rates),
            rules.delta(known.frequency, 1.0, signs - known.frequency, rates),
            jnp.where(chosen, 1, known.perseverance) * jnp.exp(-math.log(3) * self.decay),
        )
        error = x - rules.predict(known.expectancy, trial.choice)
        parts = {"frequency": known.frequency, "perseverance": known.perseverance}
        return learned, {"prediction_error": error} | parts
