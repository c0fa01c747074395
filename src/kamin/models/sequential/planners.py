"""Learners that also learn where their actions lead."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from kamin.core import rules
from kamin.core.columns import Trial
from kamin.core.features import Weights, add, index_of, read, write
from kamin.core.parameters import unit
from kamin.errors import InputError, whole_number
from kamin.models.sequential.action_values import ActionValues, QLearning, latents_of
from kamin.models.sequential.critics import Latents

MOST_PLANNING = 100_000  # remembered moves for each real one
MOST_PAIRS = 8192  # of a state and an action, whose successor matrix then takes 0.5 GB


def pair_of(state: Array, trial: Trial) -> Any:
    """One number for a state and the action chosen."""
    return state * len(trial.choice) + index_of(trial.choice)


class DynaState(NamedTuple):
    q: Weights
    memory: Array  # for each pair: 1 if it was tried, and its last outcome, next state and discount
    tried: Array  # the pairs, in the order in which they were first tried
    known: Array  # how many those are
    key: Array

    @property
    def w(self) -> Array:
        return self.q.w


class DynaQ(QLearning):
    """Dyna-Q (Sutton 1990): Q-learning from each real move, and then from remembered ones.

    The memory holds what each action last led to from each state. After each step, `planning` of
    the actions tried so far are drawn evenly and learned from again. Those draws follow `seed`, so
    that a replay repeats them.
    """

    trace_decay = 0.0
    planning: int = 10
    seed: int = 0

    def start(self, trial: Trial) -> Any:
        pairs = trial.sizes["stimulus"] * trial.sizes["choice"]
        memory = jnp.zeros((4, pairs)), jnp.zeros(pairs, "int32"), jnp.int32(0)
        return DynaState(super().start(trial), *memory, jax.random.key(self.seed))

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        q, latents = super().learn(state.q, trial)
        pair, actions = pair_of(trial.stimulus, trial), len(trial.choice)
        is_new = read(state.memory, pair)[0] == 0
        tried = write(state.tried, *jnp.where(is_new, *_entries(state, pair)))
        move = jnp.array([1, trial.outcome, trial.next_stimulus, self.discount(trial)])
        memory, count = write(state.memory, pair, move), state.known + is_new

        def imagine(q: Weights, share: Array) -> tuple[Weights, None]:
            pair = read(tried, (share * count).astype("int32"))
            _, outcome, following, discount = read(memory, pair)
            here, there = self.features(pair // actions), self.features(following.astype("int32"))
            choice = jax.nn.one_hot(pair % actions, actions)
            return self.back_up(q, here, choice, outcome, there, discount)[0], None

        key, draw = jax.random.split(state.key)
        q, _ = lax.scan(imagine, q, jax.random.uniform(draw, (self.planning,)))
        return DynaState(q, memory, tried, count, key), latents

    def check(self) -> None:
        super().check()
        whole_number("planning", self.planning, least=0)
        self.at_most("planning", MOST_PLANNING)

    def unused(self) -> set[str]:
        return super().unused() | {"trace_decay"}


def _entries(state: DynaState, pair: Array) -> tuple[Array, Array]:
    """Where to list a new pair and what to write; and a write that changes nothing."""
    return jnp.array([state.known, pair]), jnp.array([0, state.tried[0]])


class SuccessorState(NamedTuple):
    occupancy: Array  # state x action x later pair
    rewards: Array  # of each pair


class Successor(ActionValues):
    """The successor representation (Dayan 1993), over pairs of a state and an action.

    M(s, a) counts the discounted future visits to each pair, and Q(s, a) = M(s, a) . R, so a change
    of reward in one place reaches all values at once.
    M(s, a) <- M(s, a) + alpha * ([s, a] + gamma * sum of P(b) M(next, b) - M(s, a))
    R(s, a) <- R(s, a) + reward_rate * (outcome - R(s, a))
    """

    trace_decay = 0.0
    reward_rate: float = unit(0.5, tied="alpha", doc="learning rate of the rewards")

    def start(self, trial: Trial) -> Any:
        states, actions = trial.sizes["stimulus"], trial.sizes["choice"]
        if states * actions > MOST_PAIRS:
            raise InputError(
                f"The successor representation takes up to {MOST_PAIRS:,} pairs of a state and an "
                f"action, not {states * actions:,}"
            )
        itself = jnp.eye(states * actions).reshape(states, actions, -1)
        return SuccessorState(itself, jnp.full(states * actions, self.initial))

    def action_values(self, state: Any, x: Any) -> Any:
        return read(state.occupancy[x], state.rewards)

    def learn(self, state: Any, trial: Trial) -> tuple[Any, Latents]:
        (occupancy, rewards), pair = state, pair_of(trial.stimulus, trial)
        here, there, discount = trial.stimulus, trial.next_stimulus, self.discount(trial)
        q, next_q = self.action_values(state, here), self.action_values(state, there)
        ahead = rules.predict(occupancy[there], self.choose(next_q).probabilities)
        visit = jnp.arange(len(rewards)) == pair
        surprise = rules.td_error(
            visit, rules.predict(occupancy[here], trial.choice), ahead, discount
        )
        learned = rules.delta(occupancy[here], trial.choice[:, None], surprise, self.alpha)
        occupancy = lax.dynamic_update_index_in_dim(occupancy, learned, here, 0)
        rewards = add(rewards, pair, self.reward_rate * (trial.outcome - read(rewards, pair)))
        value = rules.predict(q, trial.choice)
        error = rules.td_error(trial.outcome, value, self.expected(next_q), discount)
        return SuccessorState(occupancy, rewards), latents_of(q, trial, error)

    def unused(self) -> set[str]:
        return super().unused() | {"trace_decay"}
