"""Gymnasium's environments, as tasks."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from kamin.core.task import Sequential
from kamin.errors import InputError
from kamin.tasks.sequential.finite import Finite, Moves, Phase, World

MOST_STATES = 1_000_000


def import_gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError(
            'This needs Gymnasium. In a clone of kamin, run pip install ".[gymnasium]".'
        ) from None
    return gymnasium


class Gymnasium(Finite):
    """A Gymnasium environment with discrete observations and actions. An episode is a trial.

    `env` is an environment or its id. It is stepped in Python. With from_table=True its published
    table of transitions, `env.unwrapped.P`, is played instead: that is hundreds of times faster,
    but ignores wrappers. Exact answers always use the table. `steps` is the environment's own time
    limit, if it has one.
    """

    env: Any = "FrozenLake-v1"
    from_table: bool = False

    def _accept(self, name: str, value: Any) -> Any:
        return value if name == "env" else super()._accept(name, value)

    def opened(self) -> "Gymnasium":
        """With an environment in place of its id."""
        gymnasium = import_gymnasium()
        try:
            env = self.env
            if isinstance(env, str):
                env = gymnasium.make(env, max_episode_steps=vars(self).get("steps"))
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"Gymnasium cannot make {self.env!r}: {error}") from None
        if not isinstance(env, gymnasium.Env):
            raise InputError("env is a Gymnasium environment or its id, as in env='Taxi-v4'.")
        limit = getattr(env.spec, "max_episode_steps", None) or self.steps
        return self.replace(env=env, steps=vars(self).get("steps", limit))

    def prepared(self) -> Sequential:
        if self.from_table:
            return Finite.prepared(self.opened())
        if self.continuing:
            raise InputError("An environment decides when it ends. continuing needs from_table.")
        task = self.opened()
        return Hosted(trials=task.trials, steps=task.steps).traced({"host": Host(task.env)})

    def world(self) -> World:
        host = Host(self.opened().env)
        env = host.env.unwrapped
        if not (hasattr(env, "P") and hasattr(env, "initial_state_distrib")):
            raise InputError(f"{type(env).__name__} publishes no table of transitions.")
        rows = [
            (state, action, following, chance, float(reward), bool(ends))
            for state, actions in env.P.items()
            for action, ways in actions.items()
            for chance, following, reward, ends in ways
            if chance > 0
        ]
        moves = Moves(*map(np.array, zip(*rows, strict=True)))
        return World(host.states, host.actions, [Phase(moves, env.initial_state_distrib)])


@jax.tree_util.register_static
class Host:
    """An environment whose observations and actions are numbered from 0."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self._ranges, (self._actions, *more) = map(
            _ranges, (env.observation_space, env.action_space)
        )
        if more or np.prod(list(map(len, self._ranges)), dtype=float) > MOST_STATES:
            raise InputError(f"kamin takes one discrete action, and up to {MOST_STATES:,} states.")
        self.states = ["_".join(map(str, parts)) for parts in itertools.product(*self._ranges)]
        self.actions = list(map(str, self._actions))

    def reset(self, seed: int | None) -> int:
        return self._numbered(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        seen, reward, terminated, truncated, _ = self.env.step(self._actions[action])
        return self._numbered(seen), float(reward), bool(terminated), bool(truncated)

    def _numbered(self, seen: Any) -> int:
        number = 0
        try:
            for part, values in zip(np.ravel(seen).tolist(), self._ranges, strict=True):
                number = number * len(values) + values.index(part)
        except ValueError:
            space = self.env.observation_space
            raise InputError(f"The environment gave {seen!r}, which is not in {space}.") from None
        return number


def _ranges(space: Any) -> list[range]:
    spaces = import_gymnasium().spaces
    if isinstance(space, spaces.Discrete):
        return [range(space.start, space.start + space.n)]
    if isinstance(space, spaces.Tuple | spaces.MultiDiscrete):
        return [values for i in range(len(space)) for values in _ranges(space[i])]
    raise InputError(
        f"kamin's learners need discrete observations and actions, not {space}. Wrap the "
        "environment, as with gymnasium.wrappers.DiscretizeObservation."
    )


class Hosted(Sequential):
    """A task that lives outside JAX, and so has a driver of its own."""

    host: Any = None

    def labels(self) -> dict[str, Sequence[object]]:
        states = self.host.states
        return {"stimulus": states, "choice": self.host.actions, "next_stimulus": states}

    def show(self, state: Any, key: Array) -> dict[str, Any]:
        return {"stimulus": 0}
