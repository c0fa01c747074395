"""The parts that models of one choice share: stimuli, choice history and the response rule."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core import rules
from kamin.core.columns import Choice, Label, Number, Offered, Trial
from kamin.core.distributions import Distribution, Greedy, Probit, Softmax
from kamin.core.mistakes import as_pair
from kamin.core.model import Model
from kamin.core.numerics import is_zero
from kamin.core.parameters import real, unit

Latents = dict[str, Any]
RARE = "link_normal(-3, 1)"  # the prior of a lapse that a model frees by default
CHOICE_RULES = {"softmax": Softmax, "greedy": Greedy, "probit": Probit}


class Memory(NamedTuple):
    """What is kept about one stimulus. In the state, each array has a row for each stimulus."""

    known: Any
    kernel: Array


# A subclass says what is known of one stimulus at first (`naive`) and how that changes (`update`).
class Learner(Model):
    """Each stimulus has its own knowledge and choice kernel C, from which a choice follows.

    P(c) = (1 - lapse) * choice_rule(preference + stickiness * C + bias * [c is first]) + lapse / K
    C[c] <- C[c] + kernel_rate * ([c = chosen] - C[c]), for each of the K options
    """

    columns = {"stimulus": Label, "offered": Offered, "choice": Choice, "outcome": Number}
    task = "reversal"

    stickiness: float = real(0.0, free=False, units=0, doc="weight of the choice kernel C")
    kernel_rate: float = unit(1.0, free=False, doc="rate of C; at 1 it is the last choice")
    bias: float = real(0.0, free=False, units=0, doc="log odds added to the first option")
    lapse: float = unit(0.0, free=False, doc="share of choices made at random")
    choice_rule: str = "softmax"

    def naive(self, trial: Trial) -> Any:
        """What is known before the first trial: an array, or a tuple of them."""
        return jnp.zeros_like(trial.choice)

    def values(self, known: Any) -> Any:
        """Each option's value."""
        return known

    def preferences(self, known: Any, trial: Trial) -> Any:
        """Each option's log odds, before choice history and bias."""
        return self.values(known)

    def update(self, known: Any, trial: Trial) -> tuple[Any, Latents]:
        """What is known after the trial, and any further latents."""
        raise NotImplementedError("A learner needs a method update(self, known, trial)")

    def logits(self, known: Any, kernel: Array, trial: Trial) -> Any:
        """The preferences with choice history and bias."""
        logits = self.preferences(known, trial)
        if not is_zero(self.stickiness):
            logits += self.stickiness * kernel
        return logits if is_zero(self.bias) else logits + self.bias * first(kernel)

    def start(self, trial: Trial) -> Any:
        memory = Memory(self.naive(trial), jnp.zeros_like(trial.choice))
        stimuli = trial.sizes.get("memories", trial.sizes["stimulus"])
        return jax.tree.map(lambda a: jnp.broadcast_to(a, (stimuli, *jnp.shape(a))), memory)

    def respond(self, state: Memory, trial: Trial) -> Distribution:
        known, kernel = _recalled(state, trial)
        logits = self.logits(known, kernel, trial)
        return CHOICE_RULES[self.choice_rule](logits, trial.offered, self.lapse)

    def learn(self, state: Memory, trial: Trial) -> tuple[Memory, Latents]:
        known = _recalled(state, trial).known
        learned, latents = as_pair(self.update(known, trial), "update", "latents")
        values = self.values(known)
        shared = {"value": values, "value_chosen": rules.predict(values, trial.choice)}
        state = Memory(_stored(state.known, learned, trial), self.skip(state, trial).kernel)
        return state, shared | latents

    def skip(self, state: Memory, trial: Trial) -> Memory:
        kernel = rules.choice_kernel(_recalled(state, trial).kernel, trial.choice, self.kernel_rate)
        return Memory(state.known, _stored(state.kernel, kernel, trial))

    def is_separable(self) -> bool:
        return self.runs_as(Learner)

    def check(self) -> None:
        self.one_of("choice_rule", *CHOICE_RULES)


def first(options: Array) -> np.ndarray:
    """1 for the first option, and 0 for the others."""
    return np.asarray(np.eye(len(options))[0])


def _recalled(state: Memory, trial: Trial) -> Any:
    if len(state.kernel) == 1:
        return jax.tree.map(lambda table: table[0], state)
    return jax.tree.map(lambda table: rules.predict(table, trial.stimulus), state)


def _stored(tables: Any, rows: Any, trial: Trial) -> Any:
    def stored(table: Array, row: Array) -> Array:
        shown = jnp.expand_dims(trial.stimulus, range(1, table.ndim))
        return jnp.where(len(table) == 1 or shown > 0, row, table)

    return jax.tree.map(stored, tables, rows)
