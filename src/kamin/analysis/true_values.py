"""The settings and parameter values that a simulated table carries in its `true_` columns."""

from collections.abc import Collection
from typing import Any

import numpy as np

from kamin.catalogue import read_settings
from kamin.core.model import Model
from kamin.data.dataset import Dataset
from kamin.data.roles import first_rows
from kamin.io.table import Table
from kamin.simulation.table import TRUE


class TrueValues:
    """They count for nothing if another model simulated the table."""

    def __init__(self, table: Table, model: Model) -> None:
        own, column = f"{type(model).__name__}(", table.find(f"{TRUE}model")
        makers = table.texts(column)[1] if column else [f"{own})"]
        self._apply = len(makers) == 1 and makers[0].startswith(own)
        self.settings = read_settings(makers[0][len(own) - 1 :]) if self._apply else {}
        self.is_complete = self._apply and column is not None  # so that the rest had its defaults

    def values(self, model: Model, dataset: Dataset, given: Collection[str]) -> dict[str, Any]:
        """For each cell, those of the parameters that are not `given`."""
        values, first = {}, first_rows(dataset.cell)
        used = model.parameters.keys() - model.unused() if self._apply else set()
        for column in dataset.table.frame:
            name = column.removeprefix(TRUE)
            base = model.base_of(name)
            if name == column or base not in used or not {name, base}.isdisjoint(given):
                continue
            parameter, numbers = model.parameter(name), dataset.table.numbers(column)[dataset.rows]
            in_range = (numbers >= parameter.low) & (numbers <= parameter.high)
            bad = np.zeros(len(dataset.table), bool)
            bad[dataset.rows] = ~in_range | (numbers != numbers[first][dataset.cell])
            problem = f"{{cell}} is not the subject's one value from {parameter.range}."
            dataset.table.refuse(bad, column, f"{problem} Set {name} instead.")
            values[name] = numbers[first]
        return values
