"""kamin's tasks, as Gymnasium environments."""

import copy
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from kamin.core.columns import Choice, Column, Label, Trial
from kamin.core.task import Sequential, Task
from kamin.engine import loop
from kamin.errors import InputError


class Environment(gymnasium.Env[Any, Any]):
    """An episode is a trial of a sequential task, or a whole session of any other.

    A reset with a seed starts a new session, and one without goes on to the next trial. `info` has
    all the columns that the task gave since the last action.
    """

    def __init__(self, task: Task) -> None:
        self._is_sequential = isinstance(task, Sequential)
        self._limit = getattr(task, "steps") if self._is_sequential else task.trials  # noqa: B009
        labels = {name: tuple(map(str, values)) for name, values in task.labels().items()}
        # The task's choices, in order of time.
        self._asked = [name for name in labels if name.startswith("choice")]
        if len({len(labels[name]) for name in self._asked}) != 1:
            raise InputError(
                f"{type(task).__name__} has no one set of choices to serve as actions."
            )
        self._columns = {
            name: Column(name, Choice() if name in self._asked else Label(), labels[name])
            for name in labels
        }
        self.action_space = spaces.Discrete(len(labels[self._asked[0]]))
        self._observed = getattr(task, "observed", None) or [
            name for name in labels if name not in self._asked and not name.startswith("next_")
        ]
        sizes = [len(labels.get(name, ())) for name in self._observed]
        if len(self._asked) > 1:
            sizes.append(len(self._asked))
        self.observation_space: spaces.Space[Any] = spaces.Discrete(max([1, *sizes]))
        if 0 in sizes:
            reach = getattr(task, "radius", np.finfo(float).max)
            self.observation_space = spaces.Box(-reach, reach, (len(sizes),), np.float64)
        elif len(sizes) > 1:
            self.observation_space = spaces.MultiDiscrete(sizes)
        with jax.enable_x64(True):
            self._task = jax.device_put(task)
        self._trial = -1

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        with jax.enable_x64(True):
            if seed is not None or self._trial < 0 or not self._is_sequential:
                self._world, self._trial = _start(self._task, self._seed()), -1
            self._trial, self._steps, self._turn = self._trial + 1, 0, 0
            if self._is_sequential:
                self._world = _begin(self._task, self._world, np.int32(self._trial), self._seed())
            self._row = jax.device_get(_show(self._task, self._world, self._seed()))
        return self._observation(), copy.deepcopy(self._row)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._trial < 0 or not self.action_space.contains(action):
            raise InputError(f"Call reset first, and then step with one of {self.action_space}.")
        asked, row = self._asked[self._turn], self._row
        row[asked] = row.get(asked, action) if row.get("forced") else action
        with jax.enable_x64(True):
            given = {**row, asked: np.int32(row[asked])}
            self._world, after = _step(self._task, self._world, given, self._seed(), self, asked)
            self._turn, after = (self._turn + 1) % len(self._asked), jax.device_get(after)
            self._steps += self._turn == 0
            self._row = row | after
            if self._turn == 0:
                self._row = jax.device_get(_show(self._task, self._world, self._seed()))
        terminated = bool(after.get("terminal", False))
        truncated = not terminated and bool(after.get("truncated") or self._steps >= self._limit)
        reward = float(after.get("outcome", 0))
        return self._observation(), reward, terminated, truncated, copy.deepcopy(after | self._row)

    def trial(self, row: dict[str, Any], asked: str) -> Trial:
        """The row as a task expects it."""
        values = row | {n: column.present(row) for n, column in self._columns.items() if n in row}
        sizes = {name: len(column.labels) for name, column in self._columns.items()}
        return Trial(values, tuple(values), sizes, asked)

    def _seed(self) -> Any:
        return self.np_random.integers(2**63)

    def _observation(self) -> Any:
        values = [self._row.get(name, 0) for name in self._observed]
        if len(self._asked) > 1:
            values.append(self._turn)
        if isinstance(self.observation_space, spaces.Discrete):
            return int(values[0]) if values else 0
        return np.array(values, self.observation_space.dtype)


@jax.jit
def _start(task: Task, seed: Any) -> Any:
    return loop.as_arrays(task.start(jax.random.key(seed)))


@jax.jit
def _begin(task: Sequential, world: Any, number: Any, seed: Any) -> Any:
    return loop.shaped_like(task.begin(world, number, jax.random.key(seed)), world)


@jax.jit
def _show(task: Task, world: Any, seed: Any) -> Any:
    return task.show(world, jax.random.key(seed))


def _stepped(task: Task, world: Any, row: Any, seed: Any, env: Environment, asked: str) -> Any:
    result = task.step(world, env.trial(row, asked), jax.random.key(seed))
    return loop.state_and_columns(result, world, "step", "columns")


_step = jax.jit(_stepped, static_argnums=(4, 5))
