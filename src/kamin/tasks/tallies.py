"""Means of behaviour by condition, in NumPy, because a predictive check takes hundreds of them."""

from typing import Any

import numpy as np


class Trials:
    """The answered rows of a table that is in order of play, with its columns under role names."""

    def __init__(self, table: Any, response: str = "choice") -> None:
        self._table, self._answered = table, table[response].notna().to_numpy()
        self.subject, session = (
            self.labels(key)[0] if key in table else np.zeros(self._answered.sum(), int)
            for key in ("subject", "session")
        )
        self.follows = (np.diff(self.subject, prepend=-1) == 0) & (np.diff(session, prepend=0) == 0)
        self.session = np.cumsum(~self.follows) - 1

    def __contains__(self, column: str) -> bool:
        return column in self._table

    def labels(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """A code for each row, and the label of each code."""
        values = self._table[column].astype("category").array
        return values.codes[self._answered].astype(int), np.asarray(values.categories)

    def numbers(self, column: str) -> np.ndarray:
        return np.asarray(self._table[column].to_numpy(float)[self._answered])

    def outcomes(self) -> np.ndarray:
        if "outcome" in self:
            return self.numbers("outcome")
        return np.asarray(self.numbers("gain") - np.abs(self.numbers("loss")))

    def after_outcome(self) -> np.ndarray:
        """The rows that follow a known outcome in their own session."""
        return np.asarray(self.follows & np.roll(np.isfinite(self.outcomes()), 1))

    def repetition(self, *codes: np.ndarray) -> np.ndarray:
        """How many earlier rows of the session have the same codes."""
        order = np.lexsort([*codes, self.session])
        new = np.any([np.diff(key[order], prepend=-1) for key in (*codes, self.session)], axis=0)
        rows, counts = np.arange(len(order)), np.empty(len(order), int)
        counts[order] = rows - np.maximum.accumulate(rows * new)
        return counts

    def means(self, values: np.ndarray, rows: Any = True, **conditions: Any) -> Any:
        """The mean over subjects of each one's mean on `rows`, as a Series.

        A condition is each row's code, and the label of each code.
        """
        import pandas as pd  # the catalogue is listed without it

        shape = self.subject.max() + 1, *(len(labels) for _, labels in conditions.values())
        rows = rows & np.isfinite(values)
        codes = [self.subject, *(codes for codes, _ in conditions.values())]
        cell = np.ravel_multi_index([code[rows].astype(int) for code in codes], shape)
        counts, sums = (
            np.bincount(cell, weights, np.prod(shape)).reshape(shape[0], -1)
            for weights in (None, values[rows])
        )
        subjects = (counts > 0).sum(axis=0)
        means = (sums / np.maximum(counts, 1)).sum(axis=0) / np.maximum(subjects, 1)
        levels = [labels for _, labels in conditions.values()]
        names = [name.replace("_", " ") for name in conditions]
        index = pd.MultiIndex(levels, np.indices(shape[1:]).reshape(len(levels), -1), names=names)
        return pd.Series(means, index if len(levels) > 1 else index.levels[0])[subjects > 0]

    def staying(self, choice: str = "choice", rows: Any = True, **conditions: Any) -> Any:
        """How often a choice on `rows` is repeated, by its outcome and its other conditions."""
        chosen, outcomes = self.labels(choice)[0], self.outcomes()
        shown = np.isfinite(outcomes)
        won = outcomes > outcomes[shown].sum() / max(shown.sum(), 1)
        conditions = {"last_outcome": (~won, ["win", "loss"])} | conditions
        last = {name: (np.roll(codes, 1), labels) for name, (codes, labels) in conditions.items()}
        counts = self.after_outcome() & np.roll(rows, 1)
        return self.means(chosen == np.roll(chosen, 1), counts, **last)


def binned(counts: np.ndarray, width: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """A condition from counts that begin at 0. A bin is labelled by its last, counting from 1."""
    return counts // width, width * np.arange(1, counts.max() // width + 2)
