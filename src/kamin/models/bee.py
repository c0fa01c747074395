"""A forager for whom more nectar is worth less and less."""

import jax.numpy as jnp
from jax import Array

from kamin.core.parameters import positive, real
from kamin.models.actors import Delta


class Bee(Delta):
    """The indirect actor with a utility that saturates, which makes it avoid risk.

    error = tanh(outcome / saturation) - Q[chosen];   Q[chosen] <- Q[chosen] + alpha * error
    """

    task = "risky_flowers"

    # Values are utilities, which have no unit.
    beta: float = positive(3.0, units=0, doc="inverse temperature")
    initial: float = real(0.0, free=False, units=0, doc="every value at the start of a session")
    saturation: float = positive(2.0, free=False, units=1, doc="the outcome that is worth 0.76")

    def utility(self, outcome: Array) -> Array:
        return jnp.tanh(super().utility(outcome) / self.saturation)
