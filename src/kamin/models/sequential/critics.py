"""Learning the value of states by temporal differences, and a policy from the same error."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.columns import Trial
from kamin.core.distributions import Distribution, Softmax
from kamin.core.features import Weights, read
from kamin.core.parameters import positive
from kamin.models.sequential.linear import Linear

Latents = dict[str, Any]


class Critic(Linear):
    """The TD critic, which learns what each state is worth. With no actor it moves at random.

    error = outcome + gamma * v(next) - v(state), with v(next) = 0 at a terminal step
    e <- gamma * trace_decay * e + x;   w <- w + alpha * error * e
    """

    def start(self, trial: Trial) -> Any:
        return self.weights(trial, self.initial)

    def respond(self, state: Any, trial: Trial) -> Distribution:
        return Softmax(jnp.zeros(trial.sizes["choice"]))

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        return self.criticise(state, trial)

    def criticise(self, critic: Weights, trial: Trial) -> tuple[Weights, Latents]:
        here = self.here(trial)
        value, next_value = read(critic.w, here), read(critic.w, self.there(trial))
        error = rules.td_error(trial.outcome, value, next_value, self.discount(trial))
        critic = critic.credited(here, self.alpha * error).faded(self.persistence(trial))
        return critic, {"value": value, "prediction_error": error}


class ActorCriticState(NamedTuple):
    critic: Weights
    actor: Weights  # action x feature


class ActorCritic(Critic):
    """The actor-critic: the critic's error also teaches a preference m for each action.

    P(a) = softmax(beta * m(state))
    error = outcome + gamma * v(next) - v(state);   v(state) <- v(state) + alpha * error
    m(state, b) <- m(state, b) + actor_rate * error * ([b = chosen] - P(b)), for every action b

    Only actor_rate * beta affects the choices, so beta is fixed unless freed.
    """

    actor_rate: float = positive(0.5, units=-1, doc="learning rate of the preferences")
    beta: float = positive(1.0, free=False, units=0, doc="inverse temperature")

    def start(self, trial: Trial) -> Any:
        return ActorCriticState(super().start(trial), self.weights(trial, 0, for_each_action=True))

    def respond(self, state: Any, trial: Trial) -> Distribution:
        return self.policy(state, self.here(trial))

    def policy(self, state: Any, x: Any) -> Softmax:
        return Softmax(self.beta * read(state.actor.w, x))

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        critic, latents = self.criticise(state.critic, trial)
        chances = self.policy(state, self.here(trial)).probabilities
        direction = rules.policy_gradient(trial.choice, chances)
        actor = self.teach(state.actor, trial, direction, latents["prediction_error"])
        return ActorCriticState(critic, actor), latents

    def teach(self, actor: Weights, trial: Trial, direction: Array, error: Array) -> Weights:
        actor = actor.credited(self.here(trial), self.actor_rate * error, direction)
        return actor.faded(self.persistence(trial))
