"""Models in which an option's value follows its outcomes at a fixed rate."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.codings import SIGNED
from kamin.core.columns import Number, Occasional, Trial
from kamin.core.parameters import positive, real, unit
from kamin.models.choice.learner import Latents, Learner, first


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

    def rate(self, error: Array, trial: Trial) -> Array:
        is_good = trial.outcome > 0 if self.good == "outcome" else error >= 0
        return jnp.where(is_good, self.alpha, self.alpha_neg)

    def update(self, values: Array, trial: Trial) -> tuple[Any, Latents]:
        error = trial.outcome - rules.predict(values, trial.choice)
        values = rules.delta(values, trial.choice, error, self.rate(error, trial))
        values = rules.forget(values, 1 - trial.choice, self.decay, self.decay_to)
        return values, {"prediction_error": error}

    def check(self) -> None:
        super().check()
        self.one_of("good", "error", "outcome")


class Fictitious(DeltaKernel):
    """Fictitious updating: the other option is taken to have paid the opposite.

    preference = beta * (Q - indecision * [c is first])
    error = outcome - Q[chosen], and rate = alpha if error >= 0, else alpha_neg
    Q[chosen] <- Q[chosen] + rate * error
    Q[other]  <- Q[other] + rate * (-outcome - Q[other])
    """

    columns = Learner.columns | {"outcome": Number(coding=SIGNED)}
    task = "probabilistic_reversal"
    citation = "Gläscher et al. (2009)"

    indecision: float = real(0.0, units=1, doc="lead that the first option needs for even odds")

    def preferences(self, known: Any, trial: Trial) -> Any:
        return self.beta * (known - self.indecision * first(known))

    def update(self, values: Array, trial: Trial) -> tuple[Any, Latents]:
        learned, latents = super().update(values, trial)
        others, errors = 1 - trial.choice, -trial.outcome - values
        learned = rules.delta(
            learned, others, errors, self.rate(latents["prediction_error"], trial)
        )
        return learned, latents | {"fictive_error": rules.predict(errors, others) / others.sum()}


class Counterfactual(DeltaKernel):
    """Learning from the forgone outcome too, wherever it is shown.

    preference = beta * Q
    error = outcome - Q[chosen], and forgone_error = forgone - Q[other]
    Q[chosen] <- Q[chosen] + (alpha if error > 0, else alpha_neg) * error
    Q[other]  <- Q[other] + (alpha_forgone if forgone_error > 0, else alpha_forgone_neg) * that
    """

    columns = Learner.columns | {
        "forgone": Occasional(names=("forgone", "foregone", "counterfactual", "unchosen_outcome"))
    }
    task = "pairs(win=1, loss=-1)"
    citation = "Palminteri et al. (2017)"

    alpha_forgone: float = unit(0.3, tied="alpha", doc="rate after a good forgone outcome")
    alpha_forgone_neg: float = unit(0.3, tied="alpha", doc="rate after a bad forgone outcome")

    def update(self, values: Array, trial: Trial) -> tuple[Any, Latents]:
        learned, latents = super().update(values, trial)
        (forgone, shown), other = trial.forgone, trial.offered * (1 - trial.choice)
        error = forgone - rules.predict(values, other)
        rate = rules.signed_rate(error, self.alpha_forgone, self.alpha_forgone_neg)
        learned = rules.delta(learned, other * shown, error, rate)
        return learned, latents | {"forgone_error": jnp.where(shown, error, jnp.nan)}

    def miscoded(self, columns: dict[str, Any]) -> str:
        offers = columns["offered"].sum(axis=1) if "offered" in columns else columns["choice"] + 1
        return "A forgone outcome needs two options on offer, not more." if offers.max() > 2 else ""


class ExperienceWeighted(Learner):
    """Experience-weighted attraction: the more often an option is chosen, the less it changes.

    preference = beta * Q
    n' = rho * n[chosen] + 1
    Q[chosen] <- (phi * n[chosen] * Q[chosen] + outcome) / n', and n[chosen] <- n'
    """

    task = "probabilistic_reversal"
    citation = "den Ouden et al. (2013)"

    phi: float = unit(0.6, doc="share of the past payoffs that is kept")
    rho: float = unit(0.4, doc="share of the experience that is kept")
    beta: float = positive(2.0, units=-1, doc="inverse temperature")

    def naive(self, trial: Trial) -> Any:
        return jnp.zeros_like(trial.choice), jnp.zeros_like(trial.choice)

    def values(self, known: Any) -> Any:
        return known[0]

    def preferences(self, known: Any, trial: Trial) -> Any:
        return self.beta * self.values(known)

    def update(self, known: Any, trial: Trial) -> tuple[Any, Latents]:
        value, experience = (rules.predict(part, trial.choice) for part in known)
        grown = self.rho * experience + 1
        learned = (self.phi * experience * value + trial.outcome) / grown, grown
        known_after = tuple(
            jnp.where(trial.choice > 0, new, old) for new, old in zip(learned, known, strict=True)
        )
        return known_after, {"prediction_error": trial.outcome - value, "experience": known[1]}
