"""Exact answers for finite tasks, by dynamic programming on sparse matrices."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kamin.analysis.markov_chains import average_rewards, returns
from kamin.catalogue import AnyTask
from kamin.errors import InputError, unknown, whole_number
from kamin.parameters.priors import Floats
from kamin.simulation.tasks import task_of
from kamin.tasks import Finite

MOST_SWEEPS = 100_000
FAR_SIGHTED = 1 - 1e-8  # a discount under which the best policy has the best average reward


def evaluate_policy(
    task: AnyTask, policy: Any = None, *, gamma: float = 1.0, phase: int = 1
) -> pd.DataFrame:
    """Each state's `value` under a policy, and `q_<action>` for each first action.

    Args:
        task: a finite task, such as "maze" or `kamin.tasks.Grid(map=...)`.
        policy: an array (state, action) of probabilities, or a dict from states to an action or to
            a dict of probabilities. Wherever it is silent, all actions are equally likely.
        gamma: the discount at each step. A task's time-out plays no part.
        phase: which rules hold, in a task whose rules change.
    """
    process = Process.of(task, gamma, phase)
    return process.table(process.evaluate(process.policy(policy)))


def policy_iteration(task: AnyTask, *, gamma: float = 1.0, phase: int = 1) -> pd.DataFrame:
    """The optimal values and `best` actions, by evaluating and improving the random policy in turn.

    `attrs["iterations"]` counts the improvements.
    """
    process = Process.of(task, gamma, phase)
    _, values, improvements = process.improve()
    return process.table(values, improvements)


def value_iteration(
    task: AnyTask, *, gamma: float = 1.0, phase: int = 1, tolerance: float = 1e-10
) -> pd.DataFrame:
    """The optimal values and `best` actions, by sweeps of v <- max Q from v = 0.

    It stops when no value changes by over `tolerance`. `attrs["iterations"]` counts the sweeps
    before that.
    """
    process = Process.of(task, gamma, phase)
    values = np.zeros(len(process.states))
    for sweeps in range(MOST_SWEEPS):
        before, values = values, process.q(values).max(axis=0)
        if np.abs(values - before).max() <= tolerance:
            return process.table(values, sweeps)
    raise InputError(
        f"The values still change after {MOST_SWEEPS:,} sweeps. If rewards can go on for ever, "
        "give a gamma below 1; otherwise use policy iteration."
    )


def average_reward(task: AnyTask, policy: Any = None, *, phase: int = 1) -> float:
    """The long-run reward for each step under a policy, with a new start after each end."""
    process = Process.of(task, 1.0, phase, endless=True)
    return process.average(process.policy(policy))


def best_average_reward(task: AnyTask, *, phase: int = 1) -> float:
    """The greatest `average_reward` that any policy has."""
    process = Process.of(task, FAR_SIGHTED, phase, endless=True)
    policy = process.improve()[0]
    # Such values are huge. Measured from the average they are not, and show finer differences.
    centred = replace(process, rewards=process.rewards - process.average(policy))
    return max(map(process.average, [policy, centred.improve(policy)[0]]))


@dataclass(frozen=True)
class Process:
    """A Markov decision process. Arrays over actions and states have the actions first."""

    states: pd.Index
    actions: pd.Index
    transitions: Any  # (action, state) x next state; a row lacks its chance of ending
    rewards: Floats
    starts: Floats
    gamma: float

    @classmethod
    def of(cls, task: AnyTask, gamma: float, phase: int, endless: bool = False) -> "Process":
        found = task_of(task)
        if not isinstance(found, Finite):
            raise InputError("Exact answers need a finite task, such as maze, grid or tabular.")
        if not 0 <= gamma <= 1:
            raise InputError(f"gamma runs from 0 to 1, and cannot be {gamma}.")
        world = found.world()
        if whole_number("phase", phase) > len(world.phases):
            raise InputError(f"There is no phase {phase}: the task has {len(world.phases)}.")
        moves, starts = world.phases[phase - 1].moves, world.phases[phase - 1].starts
        size = len(world.states)
        pair, pairs = moves.action * size + moves.state, size * len(world.actions)
        goes_on = moves.probability * ~moves.terminal
        transitions = sparse.csr_array((goes_on, (pair, moves.next_state)), (pairs, size))
        if endless or found.continuing:
            ends = np.bincount(pair, moves.probability * moves.terminal, pairs)
            transitions += sparse.csr_array(ends[:, None]) @ sparse.csr_array(starts[None])
        transitions.eliminate_zeros()
        rewards = (
            np.bincount(pair, moves.probability * moves.reward, pairs)
            .astype(float)
            .reshape(-1, size)
        )
        labels = pd.Index(world.states, name="state"), pd.Index(world.actions)
        return cls(*labels, transitions, rewards, starts, gamma)

    def q(self, values: Floats) -> Floats:
        """Q(s, a) = r(s, a) + gamma * sum of P(s' | s, a) v(s')."""
        ahead = (self.transitions @ values).reshape(self.rewards.shape)
        return np.asarray(self.rewards + self.gamma * ahead)

    def chain(self, policy: Floats) -> tuple[Any, Floats]:
        """The transitions between states under a policy, and the mean reward of each."""
        action, state = np.nonzero(policy)
        places = state, action * len(self.states) + state
        mixture = sparse.csr_array((policy[action, state], places), self.transitions.shape[::-1])
        return mixture @ self.transitions, (policy * self.rewards).sum(axis=0)

    def evaluate(self, policy: Floats) -> Floats:
        return returns(*self.chain(policy), self.gamma)

    def average(self, policy: Floats) -> float:
        return float(self.starts @ average_rewards(*self.chain(policy)))

    def improve(self, policy: Floats | None = None) -> tuple[Floats, Floats, int]:
        """The optimal policy, its values, and how many improvements they took."""
        policy, tried = self.policy(None) if policy is None else policy, set[int]()
        while True:
            values = self.evaluate(policy)
            q = self.q(values)
            # Only a real gain counts, or a tie could lead into a loop that never ends.
            gains = q.max(axis=0) - (policy * q).sum(axis=0) > _rounding(values)
            if not gains.any() or (mark := hash(policy.tobytes())) in tried:
                return policy, values, len(tried)
            tried.add(mark)
            policy = np.where(gains, np.arange(len(q))[:, None] == q.argmax(axis=0), policy)

    def policy(self, given: Any) -> Floats:
        policy = np.full(self.rewards.shape, 1 / len(self.actions))
        if isinstance(given, Mapping | pd.Series):
            for state, choice in given.items():
                column = policy[:, _position("state", state, self.states)]
                column[:] = 0
                for action, p in (choice if isinstance(choice, Mapping) else {choice: 1}).items():
                    column[_position("action", action, self.actions)] = p
        elif given is not None:
            policy = np.array(given, float).T
        if policy.shape != self.rewards.shape or (policy < 0).any() or (
            not np.allclose(policy.sum(axis=0), 1)
        ):  # fmt: skip
            raise InputError(
                f"A policy gives each of the {len(self.states):,} states {len(self.actions)} "
                "probabilities that sum to 1."
            )
        return np.asarray(policy / policy.sum(axis=0))

    def table(self, values: Floats, iterations: int | None = None) -> pd.DataFrame:
        q = self.q(values)
        table = pd.DataFrame(q.T, self.states, self.actions).add_prefix("q_")
        table.insert(0, "value", values)
        if iterations is not None:
            is_best = q >= q.max(axis=0) - 100 * _rounding(values)
            sets, codes = np.unique(is_best, axis=1, return_inverse=True)
            names = np.array(["|".join(self.actions[best]) for best in sets.T])
            table.insert(1, "best", names[codes.ravel()])
            table.attrs["iterations"] = iterations
        return table


def _rounding(values: Floats) -> float:
    return 1e-11 * float(np.abs(values).max())


def _position(what: str, label: object, labels: pd.Index) -> int:
    if str(label) not in labels:
        raise unknown(what, str(label), labels)
    return int(labels.get_loc(str(label)))
