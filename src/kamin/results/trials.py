"""The table `trials` of a fit: every input row for each model, beside that model's latents."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import pandas as pd

from kamin.data.dataset import Dataset
from kamin.engine.latents import beside_input, free_names
from kamin.fitting.record import ModelRecord

Latents = Mapping[str, np.ndarray]  # with an entry for each input row


class Trials(Protocol):
    def table(self) -> pd.DataFrame: ...

    def parts(self) -> list[pd.DataFrame]:
        """The table in little memory. The parts may share columns, which may be categories."""

    def inputs(self, model: str) -> pd.DataFrame:
        """The rows and columns that a model was given."""

    def latents(self, model: str) -> Latents: ...


@dataclass(frozen=True)
class Replayed:
    """Made on first use, from the models as they were fitted."""

    dataset: Dataset
    replays: Mapping[str, Callable[[], dict[str, np.ndarray]]]

    def table(self) -> pd.DataFrame:
        parts = [beside_input(self.dataset, {"model": n, **self.latents(n)}) for n in self.replays]
        return pd.concat(parts, ignore_index=True)

    def parts(self) -> list[pd.DataFrame]:
        names, rows = list(self.replays), len(self.dataset.table)
        blanks = {c: np.broadcast_to(np.nan, rows) for name in names for c in self.latents(name)}
        parts = []
        for i, name in enumerate(names):
            model = pd.Categorical.from_codes([i], names).repeat(rows)
            columns = {"model": model, **blanks, **self.latents(name)}
            parts.append(beside_input(self.dataset, columns, lean=True))
        return parts

    def inputs(self, model: str) -> pd.DataFrame:
        return beside_input(self.dataset, {})

    def latents(self, model: str) -> Latents:
        return self.replays[model]()


@dataclass(frozen=True)
class Kept:
    """A table that was read from a folder, or that a comparison joins on first use."""

    make: Callable[[], pd.DataFrame]
    records: Mapping[str, ModelRecord]

    @classmethod
    def of(cls, table: pd.DataFrame, records: Mapping[str, ModelRecord]) -> "Kept":
        return cls(partial(table.copy, deep=False), records)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.make()

    def table(self) -> pd.DataFrame:
        return self._table.copy(deep=False)

    def parts(self) -> list[pd.DataFrame]:
        return [self._table]

    def inputs(self, model: str) -> pd.DataFrame:
        return self._rows(model)[self.records[model].inputs].reset_index(drop=True)

    def latents(self, model: str) -> Latents:
        inputs, own = self.records[model].inputs, self._rows(model).select_dtypes("number")
        latents = {}
        for column in own.columns.difference(inputs, sort=False):
            if own[column].notna().any():  # or else it is another model's
                stem = column.replace("_replay", "")
                name = stem if free_names([stem], inputs) == [column] else column
                latents[name] = own[column].to_numpy(float)
        return latents

    def _rows(self, model: str) -> pd.DataFrame:
        if len(self.records) == 1:
            return self._table
        return self._table[self._table[model_column(self.records[model])] == model]


def model_column(record: ModelRecord) -> str:
    """`model`, unless the input had such a column."""
    return free_names(["model"], record.inputs)[0]
