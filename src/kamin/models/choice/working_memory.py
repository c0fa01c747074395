"""Reinforcement learning beside a working memory."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.codings import POSITIVE, ZERO_OR_ONE
from kamin.core.columns import Block, Choice, Label, Number, Trial
from kamin.core.distributions import Categorical
from kamin.core.model import Model
from kamin.core.parameters import between, positive, unit
from kamin.models.choice.learner import RARE, Latents


class Stores(NamedTuple):
    slow: Array  # stimulus x action
    working: Array
    last: Array  # the last action, one-hot


class RLWM(Model):
    """A fast, small and fading working memory W, mixed with slowly learned values Q.

    reliance = rho * min(1, capacity / set_size), and h = stickiness * [c = last choice]
    P = reliance * softmax(beta * (W + h)) + (1 - reliance) * softmax(beta * (Q + h))
    P <- (1 - lapse) * P + lapse / K
    W <- W + decay * (1 / K - W), for every stimulus and each of the K actions
    Q[chosen] <- Q[chosen] + alpha * (1 if rewarded, else slow_neg) * (outcome - Q[chosen])
    W[chosen] <- W[chosen] + (1 if rewarded, else working_neg) * (outcome - W[chosen])

    With slow="cooperative", Q's error is from the mix of W and Q. With slow="habit", Q moves
    toward 1 whatever the outcome.
    """

    columns = {
        "block": Block,
        "set_size": Number(names=("set_size", "ns"), coding=POSITIVE),
        "stimulus": Label(names=("stimulus",)),
        "choice": Choice,
        "outcome": Number(coding=ZERO_OR_ONE),
    }
    task = "set_sizes"
    citation = "Collins and Frank (2012)"

    alpha: float = unit(0.03, prior="link_normal(-3, 1)", doc="learning rate of Q")
    rho: float = unit(0.85, prior="link_normal(1.5, 1)", doc="reliance on working memory")
    capacity: float = between(2, 5, 3.5, doc="stimuli that working memory holds")
    decay: float = unit(0.2, prior="link_normal(-1.5, 1)", doc="rate at which W fades")
    working_neg: float = unit(0.7, doc="factor on W's learning after no reward")
    slow_neg: float = unit(0.7, tied="working_neg", doc="factor on Q's learning after no reward")
    stickiness: float = between(-1, 1, 0.02, prior="link_normal(0, 0.15)", doc="of the last action")
    lapse: float = unit(0.03, prior=RARE, doc="share of choices made at random")
    beta: float = positive(25.0, free=False, units=0, doc="inverse temperature")
    slow: str = "reward"

    def start(self, trial: Trial) -> Stores:
        actions = trial.sizes["choice"]
        even = jnp.full((trial.sizes["stimulus"], actions), 1 / actions)
        return Stores(even, even, jnp.zeros(actions))

    def reliance(self, trial: Trial) -> Array:
        return self.rho * jnp.minimum(1, self.capacity / jnp.maximum(trial.set_size, 1))

    def respond(self, state: Stores, trial: Trial) -> Categorical:
        def policy(table: Array) -> Array:
            values = rules.predict(table, trial.stimulus)
            return jax.nn.softmax(self.beta * (values + self.stickiness * state.last))

        reliance = self.reliance(trial)
        mixed = reliance * policy(state.working) + (1 - reliance) * policy(state.slow)
        return Categorical((1 - self.lapse) * mixed + self.lapse / len(mixed))

    def learn(self, state: Stores, trial: Trial) -> tuple[Stores, Latents]:
        chosen, rewarded = trial.stimulus[:, None] * trial.choice, trial.outcome > 0
        faded, reliance = self.skip(state, trial).working, self.reliance(trial)
        value, held = (state.slow * chosen).sum(), (faded * chosen).sum()
        expected = value + reliance * (held - value) if self.slow == "cooperative" else value
        error = (1.0 if self.slow == "habit" else trial.outcome) - expected
        slow_rate = self.alpha * jnp.where(rewarded, 1, self.slow_neg)
        working_rate = jnp.where(rewarded, 1, self.working_neg)
        learned = Stores(
            rules.delta(state.slow, chosen, error, slow_rate),
            rules.delta(faded, chosen, trial.outcome - held, working_rate),
            trial.choice,
        )
        return learned, {
            "value": rules.predict(state.slow, trial.stimulus),
            "value_chosen": value,
            "working": rules.predict(state.working, trial.stimulus),
            "reliance": reliance,
            "prediction_error": error,
        }

    def skip(self, state: Stores, trial: Trial) -> Stores:
        faded = rules.forget(state.working, 1.0, self.decay, 1 / len(trial.choice))
        return Stores(state.slow, faded, trial.choice)

    def check(self) -> None:
        self.one_of("slow", "reward", "cooperative", "habit")
