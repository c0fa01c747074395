"""What learners of sequential tasks share: a row is a move from one state to the next."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from kamin.core.columns import Choice, Label, Number, Trial
from kamin.core.features import Weights
from kamin.core.model import Model
from kamin.core.parameters import real, unit


class Following(Label):
    """The state that a step led to. A table may leave it to the next row."""

    optional = True


class Linear(Model):
    """A learner whose values are linear in features of the state; by default, a table."""

    columns = {
        "stimulus": Label(index=True, names=("stimulus", "state")),
        "choice": Choice,
        "outcome": Number,
        "next_stimulus": Following(index=True, like="stimulus", names=("next_state",)),
        "terminal": Number(names=("terminal", "terminated", "done")),
        "truncated": Number(default=0.0),
    }

    task = "maze"

    alpha: float = unit(0.5, doc="learning rate of the values")
    gamma: float = unit(0.95, free=False, doc="discount at each step")
    trace_decay: float = unit(0.0, free=False, doc="lambda, the decay of eligibility")
    # A value is a sum of outcomes, so a fit must not start it in the middle of their range.
    initial: float = real(0.0, free=False, units=0, doc="every weight of the values at the start")

    def features(self, state: Any) -> Any:
        """A vector that describes a state. Its index stands for a one-hot vector."""
        return state

    def here(self, trial: Trial) -> Any:
        return self.features(trial.stimulus)

    def there(self, trial: Trial) -> Any:
        return self.features(trial.next_stimulus)

    def weights(self, trial: Trial, value: Any, for_each_action: bool = False) -> Weights:
        """Equal weights, with a trace if one is in use."""
        features = jnp.shape(self.here(trial)) or (trial.sizes["stimulus"],)
        actions = (trial.sizes["choice"],) if for_each_action else ()
        return Weights.of(jnp.full(actions + features, value, float), self.trace_decay)

    def skip(self, state: Any, trial: Trial) -> Any:
        """A trial's end clears every trace, also if its last step does not teach."""

        def cleared(part: Any) -> Any:
            return part.faded(~is_last(trial)) if isinstance(part, Weights) else part

        return jax.tree.map(cleared, state, is_leaf=lambda part: isinstance(part, Weights))

    def discount(self, trial: Trial) -> Array:
        """The weight of the next state's value. An end makes it 0, but a time-out does not."""
        return jnp.where(trial.terminal, 0.0, self.gamma)

    def persistence(self, trial: Trial) -> Array:
        """The share of a trace that lasts until the next row."""
        return jnp.where(is_last(trial), 0.0, self.gamma * self.trace_decay)


def is_last(trial: Trial) -> Array:
    """Whether a step ends its trial."""
    return jnp.logical_or(trial.terminal, trial.truncated)
