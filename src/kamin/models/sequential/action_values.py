"""Learning the value of each action in each state: Q-learning and SARSA."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kamin.core import rules
from kamin.core.columns import Trial
from kamin.core.distributions import Categorical, Softmax
from kamin.core.features import Weights, read
from kamin.core.parameters import positive, unit
from kamin.models.sequential.critics import Latents
from kamin.models.sequential.linear import Linear, is_last


class ActionValues(Linear):
    """Choice by Q(state, action): a softmax or, with policy="greedy", the best action."""

    beta: float = positive(1.0, units=-1, doc="inverse temperature")
    epsilon: float = unit(0.0, free=False, doc="share of actions taken at random")
    policy: str = "softmax"

    def action_values(self, state: Any, x: Any) -> Any:
        raise NotImplementedError("This model needs a method action_values(self, state, x)")

    def respond(self, state: Any, trial: Trial) -> Softmax | Categorical:
        return self.choose(self.action_values(state, self.here(trial)))

    def choose(self, q: Array) -> Softmax | Categorical:
        if self.policy == "softmax":
            return Softmax(self.beta * q, lapse=self.epsilon)
        best = q == q.max()
        return Categorical(
            jnp.where(best, (1 - self.epsilon) / best.sum(), 0) + self.epsilon / len(q)
        )

    def expected(self, q: Array) -> Array:
        """A state's value under the learner's own policy."""
        return rules.predict(q, self.choose(q).probabilities)

    def check(self) -> None:
        self.one_of("policy", "softmax", "greedy")

    def unused(self) -> set[str]:
        return {"beta"} if self.policy == "greedy" else set()


def latents_of(q: Array, trial: Trial, error: Array) -> Latents:
    return {"value": q, "value_chosen": rules.predict(q, trial.choice), "prediction_error": error}


class QLearning(ActionValues):
    """Q-learning (Watkins 1989): the value of an action, if the best ones follow it.

    P(a) = (1 - epsilon) * softmax(beta * Q(state)) + epsilon / actions
    error = outcome + gamma * max Q(next) - Q(state, chosen), with Q(next) = 0 at a terminal step
    Q(state, chosen) <- Q(state, chosen) + alpha * error

    With policy="greedy" the best action replaces the softmax. An action that is not the best
    clears the trace.
    """

    def start(self, trial: Trial) -> Any:
        return self.weights(trial, self.initial, for_each_action=True)

    def action_values(self, state: Any, x: Any) -> Any:
        return read(state.w, x)

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        here = self.here(trial)
        q = read(state.w, here)
        state = state.faded(rules.predict(q, trial.choice) == q.max())
        move = here, trial.choice, trial.outcome, self.there(trial), self.discount(trial)
        state, error = self.back_up(state, *move)
        return state.faded(self.persistence(trial)), latents_of(q, trial, error)

    def back_up(
        self, q: Weights, here: Any, choice: Array, outcome: Array, there: Any, discount: Array
    ) -> tuple[Weights, Array]:
        value = rules.predict(read(q.w, here), choice)
        error = rules.td_error(outcome, value, read(q.w, there).max(), discount)
        return q.credited(here, self.alpha * error, choice), error


class Move(NamedTuple):
    here: Any
    choice: Array  # all 0 if there is none to learn from
    outcome: Array


class SarsaState(NamedTuple):
    q: Weights
    last: Move


class Sarsa(ActionValues):
    """SARSA (Rummery and Niranjan 1994): the value of an action, if the learner's own follow it.

    error = outcome + gamma * Q(next, next chosen) - Q(state, chosen)
    Q(state, chosen) <- Q(state, chosen) + alpha * error

    That error is known once the next action is chosen, and is written on that row as `late_error`.
    `prediction_error` is its mean under the policy, known at once. It teaches on a trial's last
    step, which no action follows.
    """

    def start(self, trial: Trial) -> Any:
        nothing = jax.tree.map(jnp.zeros_like, Move(self.here(trial), trial.choice, trial.outcome))
        return SarsaState(self.weights(trial, self.initial, for_each_action=True), nothing)

    def action_values(self, state: Any, x: Any) -> Any:
        return read(state.q.w, x)

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        (q, last), here = state, self.here(trial)
        before = read(q.w, here)
        late = self.error(q, last, rules.predict(before, trial.choice), self.gamma)
        late *= last.choice.sum()
        q = q.credited(last.here, self.alpha * late, last.choice)
        q = q.faded(self.gamma * self.trace_decay)

        move, ends = Move(here, trial.choice, trial.outcome), is_last(trial)
        ahead = self.expected(read(q.w, self.there(trial)))
        error = self.error(q, move, ahead, self.discount(trial))
        q = q.credited(here, self.alpha * error * ends, trial.choice * ends).faded(~ends)
        latents = latents_of(before, trial, error) | {"late_error": late}
        return SarsaState(q, move._replace(choice=trial.choice * ~ends)), latents

    def error(self, q: Weights, move: Move, ahead: Array, discount: Any) -> Array:
        value = rules.predict(read(q.w, move.here), move.choice)
        return rules.td_error(move.outcome, value, ahead, discount)

    def skip(self, state: Any, trial: Trial) -> Any:
        q, last = super().skip(state, trial)
        return SarsaState(q, last._replace(choice=jnp.zeros_like(trial.choice)))
