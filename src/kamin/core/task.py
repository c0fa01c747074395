"""The base class of every task."""

from collections.abc import Sequence
from typing import Any

from jax import Array

from kamin.core.columns import Trial
from kamin.core.record import Record


class Task(Record):
    """Pure functions that show a row and answer a response. A task knows nothing of models.

    `show` and `step` return columns by name: a category as its index, a number as itself.
    Those that the model does not read still go into the simulated table.
    """

    trials: int = 100

    def labels(self) -> dict[str, Sequence[object]]:
        """The labels of each categorical column, such as `{"choice": ["left", "right"]}`."""
        return {}

    def start(self, key: Array) -> Any:
        """The state at the start of a session."""
        return ()

    def show(self, state: Any, key: Array) -> dict[str, Any]:
        """The columns that precede the first response, and the flags `forced` and `probe`."""
        return {}

    def step(self, state: Any, trial: Trial, key: Array) -> tuple[Any, dict[str, Any]]:
        """The state after the response `trial.asked`, and the columns that follow it."""
        raise NotImplementedError("A task needs a method step(self, state, trial, key)")

    def behaviour(self, table: Any) -> dict[str, Any]:
        """The task's usual statistics of a table of trials, real or simulated.

        Each is a pandas Series of means over subjects, with the conditions as its named index.
        """
        return {}
