"""Bayesian learners, which track how uncertain they are and how fast the world changes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.codings import ZERO_OR_ONE
from kamin.core.columns import Block, Choice, Number, Trial
from kamin.core.numerics import is_zero, log, root
from kamin.core.parameters import between, positive, real, unit
from kamin.models.choice.learner import RARE, Latents, Learner, first

_PER_POINT = "link_normal(0.1, 0.3)"  # a weight on payoffs that differ by several points


class Beliefs(NamedTuple):
    means: Array
    variances: Array


def _observed(known: Beliefs, trial: Trial, noise: Any) -> tuple[Beliefs, Latents]:
    error = trial.outcome - rules.predict(known.means, trial.choice)
    means, variances, gain = rules.kalman_options(*known, trial.choice, error, noise)
    latents = {"prediction_error": error, "sd": root(known.variances), "learning_rate": gain}
    return Beliefs(means, variances), latents


class Restless(Learner):
    """Each option's payoff is believed to drift, and has a mean m and a variance v.

    gain = v[chosen] / (v[chosen] + noise_sd ** 2)
    m[chosen] <- m[chosen] + gain * (outcome - m[chosen]), and v[chosen] <- (1 - gain) * v[chosen]
    m <- persistence * m + (1 - persistence) * centre
    v <- persistence ** 2 * v + drift_sd ** 2
    """

    task = "restless(centre=0)"
    citation = "Daw et al. (2006)"

    persistence: float = unit(1.0, free=False, doc="share of a payoff's distance that is kept")
    initial: float = real(0.0, free=False, units=1, doc="every mean at the start of a session")
    centre: float = real(0.0, tied="initial", units=1, doc="where payoffs return to")
    initial_sd: float = positive(10.0, free=False, units=0, doc="every SD at the start")
    drift_sd: float = positive(3.0, units=0, doc="SD of a payoff's step")
    noise_sd: float = positive(4.0, free=False, units=0, doc="SD of an outcome around its payoff")

    def naive(self, trial: Trial) -> Beliefs:
        ones = jnp.ones_like(trial.choice)
        return Beliefs(self.initial * ones, self.initial_sd**2 * ones)

    def values(self, known: Beliefs) -> Array:
        return known.means

    def update(self, known: Beliefs, trial: Trial) -> tuple[Beliefs, Latents]:
        (means, variances), latents = _observed(known, trial, self.noise_sd**2)
        means = rules.forget(means, 1.0, 1 - self.persistence, self.centre)
        return Beliefs(means, self.persistence**2 * variances + self.drift_sd**2), latents


class KalmanUCB(Restless):
    """A Kalman filter for each option, and a bonus for those that are uncertain.

    preference = beta * (m + bonus * sqrt(v))

    Only the ratios of the three SDs shape learning, so noise_sd is fixed.
    """

    beta: float = positive(0.15, units=-1, doc="inverse temperature")
    bonus: float = real(0.0, units=1, doc="value of each unit of uncertainty")

    def preferences(self, known: Beliefs, trial: Trial) -> Array:
        bonus = 0.0 if is_zero(self.bonus) else self.bonus * root(known.variances)
        return self.beta * (known.means + bonus)


class KalmanThompson(Restless):
    """A Kalman filter for each option, and the choice of the one whose sample is best.

    preference = ln P(a draw from Normal(m, spread * sqrt(v)) is the largest)

    With spread=1, and the SDs in the outcomes' unit, this is exact Thompson sampling.
    """

    citation = "Gershman (2018)"

    spread: float = positive(1.0, units=1, doc="factor on the SD of the samples")
    lapse: float = unit(0.02, prior=RARE, doc="share of choices made at random")

    def preferences(self, known: Beliefs, trial: Trial) -> Array:
        sds = self.spread * root(known.variances)
        means = jnp.where(trial.offered, known.means, known.means.min() - 20 * sds.max())
        return log(rules.thompson(means, sds) + 1e-300)


class Exploration(Learner):
    """Directed and random exploration between two options whose payoffs stay put in a block.

    D = m[1] - m[2], RU = sqrt(v[1]) - sqrt(v[2]), and TU = sqrt(v[1] + v[2])
    P(first) = Phi(w_value * D + w_directed * RU + w_random * D / TU)
    gain = v[chosen] / (v[chosen] + reward_variance)
    m[chosen] <- m[chosen] + gain * (outcome - m[chosen]), and v[chosen] <- (1 - gain) * v[chosen]
    """

    columns = {"block": Block} | Learner.columns | {"choice": Choice(count=2)}
    task = "exploration"
    citation = "Gershman (2018)"

    w_value: float = real(0.1, units=0, prior=_PER_POINT, doc="weight of the gap in value")
    w_directed: float = real(0.1, units=0, prior=_PER_POINT, doc="weight of the gap in SD")
    w_random: float = real(0.7, units=0, doc="weight of the difference over total uncertainty")
    variance: float = positive(100.0, free=False, units=0, doc="of a payoff, at a block's start")
    variance2: float = positive(100.0, tied="variance", units=0, doc="the second option's")
    reward_variance: float = positive(10.0, free=False, units=0, doc="of an outcome's noise")
    choice_rule: str = "probit"

    def naive(self, trial: Trial) -> Beliefs:
        return Beliefs(jnp.zeros(2), jnp.array([self.variance, self.variance2]))

    def values(self, known: Beliefs) -> Array:
        return known.means

    def preferences(self, known: Beliefs, trial: Trial) -> Array:
        weight = self.w_value + self.w_random / root(known.variances.sum())
        return weight * known.means + self.w_directed * root(known.variances)

    def update(self, known: Beliefs, trial: Trial) -> tuple[Beliefs, Latents]:
        learned, latents = _observed(known, trial, self.reward_variance)
        return learned, latents | {
            "relative_uncertainty": latents["sd"][0] - latents["sd"][1],
            "total_uncertainty": root(known.variances.sum()),
        }


class Volatility(NamedTuple):
    means: Array
    variances: Array
    volatilities: Array


class VolatileKalman(Learner):
    """The volatile Kalman filter: each option's filter also learns how fast its payoff moves.

    preference = beta * prediction, which is m or, with binary=True, logistic(m)
    gain = (w + v) / (w + v + noise)
    m' = m + gain * (outcome - m) or, with binary=True, m + sqrt(w + v) * (outcome - prediction)
    w' = (1 - gain) * (w + v), from w = noise
    v' = v + volatility_rate * ((m' - m) ** 2 + w' + w - 2 * (1 - gain) * w - v)
    """

    task = "reversal(noise=0.3)"
    citation = "Piray and Daw (2020)"

    volatility_rate: float = unit(0.2, doc="learning rate of the volatility")
    volatility: float = positive(0.1, units=2, doc="v at the start of a session")
    noise: float = positive(0.2, units=2, doc="variance of an outcome")
    beta: float = positive(4.0, units=-1, doc="inverse temperature")
    initial: float = real(0.0, free=False, units=1, doc="m at the start of a session")
    binary: bool = False

    def naive(self, trial: Trial) -> Volatility:
        ones = jnp.ones_like(trial.choice)
        return Volatility(self.initial * ones, self.noise * ones, self.volatility * ones)

    def values(self, known: Volatility) -> Array:
        return jax.nn.sigmoid(known.means) if self.binary else known.means

    def preferences(self, known: Volatility, trial: Trial) -> Array:
        return self.beta * self.values(known)

    def update(self, known: Volatility, trial: Trial) -> tuple[Volatility, Latents]:
        w, v = (rules.predict(part, trial.choice) for part in known[1:])
        error = trial.outcome - rules.predict(self.values(known), trial.choice)
        gain = (w + v) / (w + v + self.noise)
        rate = root(w + v) if self.binary else gain
        variance = (1 - gain) * (w + v)
        surprise = (rate * error) ** 2 + variance + w - 2 * (1 - gain) * w - v
        learned = Volatility(
            rules.delta(known.means, trial.choice, error, rate),
            jnp.where(trial.choice > 0, variance, known.variances),
            rules.delta(known.volatilities, trial.choice, surprise, self.volatility_rate),
        )
        return learned, {
            "prediction_error": error,
            "learning_rate": rate,
            "volatility": known.volatilities,
            "volatility_error": surprise,
        }

    def miscoded(self, columns: dict[str, Any]) -> str:
        wrong = self.binary and ZERO_OR_ONE.breaks(columns["outcome"]).any()
        return "With binary=True, outcomes must be 0 or 1." if wrong else ""


class Levels(NamedTuple):
    m2: Array
    v2: Array
    m3: Array
    v3: Array


class HGF(Learner):
    """The binary hierarchical Gaussian filter, for two options of which one pays on each trial.

    u = [the first option paid], p = logistic(m2), and P(first) = logistic(zeta * m2)
    e = exp(kappa * m3 + omega2), s2 = v2 + e, and s3 = v3 + exp(omega3)
    v2' = 1 / (1 / s2 + p * (1 - p)), and m2' = m2 + v2' * (u - p)
    w = e / s2, and d = (v2' + (m2' - m2) ** 2) / s2 - 1
    v3' = 1 / (1 / s3 + kappa ** 2 / 2 * w * (w + (2 * w - 1) * d))
    m3' = m3 + kappa / 2 * v3' * w * d

    Values that turn v3 negative have no likelihood.
    """

    columns = Learner.columns | {"choice": Choice(count=2), "outcome": Number(coding=ZERO_OR_ONE)}
    task = "probabilistic_reversal(loss=0)"
    citation = "Mathys et al. (2011)"

    omega2: float = between(-10, 0, -3.0, doc="log of the second level's steady step variance")
    zeta: float = positive(2.0, units=0, doc="inverse temperature")
    omega3: float = between(-15, 0, -6.0, free=False, doc="log of the third level's step variance")
    kappa: float = between(0, 2, 1.0, free=False, doc="coupling of the levels")
    initial_m2: float = real(0.0, free=False, units=0, doc="m2 at the start of a session")
    initial_v2: float = positive(0.1, free=False, units=0, doc="v2 likewise")
    initial_m3: float = real(1.0, free=False, units=0, doc="m3 likewise")
    initial_v3: float = positive(1.0, free=False, units=0, doc="v3 likewise")

    def naive(self, trial: Trial) -> Levels:
        starts = self.initial_m2, self.initial_v2, self.initial_m3, self.initial_v3
        return Levels(*map(jnp.asarray, starts))

    def values(self, known: Levels) -> Array:
        return jax.nn.sigmoid(known.m2 * jnp.array([1.0, -1.0]))

    def preferences(self, known: Levels, trial: Trial) -> Array:
        return self.zeta * known.m2 * first(self.values(known))

    def update(self, known: Levels, trial: Trial) -> tuple[Levels, Latents]:
        u, p = 1 - jnp.abs(trial.choice[0] - trial.outcome), jax.nn.sigmoid(known.m2)
        e = jnp.exp(self.kappa * known.m3 + self.omega2)
        s2, s3 = known.v2 + e, known.v3 + jnp.exp(self.omega3)
        v2 = 1 / (1 / s2 + p * (1 - p))
        step2, w = v2 * (u - p), e / s2
        d = (v2 + step2**2) / s2 - 1
        v3 = 1 / (1 / s3 + self.kappa**2 / 2 * w * (w + (2 * w - 1) * d))
        step3 = self.kappa / 2 * v3 * w * d
        learned = Levels(jnp.where(v3 > 0, known.m2 + step2, jnp.nan), v2, known.m3 + step3, v3)
        return learned, {
            "prediction_error": trial.outcome - rules.predict(self.values(known), trial.choice),
            "level2_error": step2,
            "level3_error": step3,
            "learning_rate": v2,
            "volatility": known.m3,
        }
