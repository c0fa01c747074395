"""What a replay can take from earlier work: a fit's estimates, or a simulated table's truth."""

from collections.abc import Collection
from typing import Any

import numpy as np

from kamin.catalogue import Named, read_settings
from kamin.core.model import Model
from kamin.core.parameters import split_name
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.options import Reading
from kamin.data.rereading import reopen
from kamin.data.roles import first_rows
from kamin.errors import InputError, listing, unknown
from kamin.results.fit import Fit
from kamin.simulation.table import TRUE


class FromFit:
    """A fit's settings, ties, reading options and estimates."""

    source = "the fit"
    knows_start = True

    def __init__(self, named: Named, data: Any, reading: Reading, fit: Fit) -> None:
        run = dict(fit.run["settings"])
        if any(name.startswith(f"{named.name} [") for name in run["models"]):
            raise InputError(
                f"That comparison has {named.name} from several fits. Give one of them."
            )
        if named.name not in run["models"]:
            raise unknown("model in that fit named", named.name, run["models"])
        self._fit, self._name, self._record = fit, named.name, run["models"][named.name]
        run |= self._record  # after `compare`, a model has its own `by` and `reading`
        self._by = run["by"]
        self.settings, self.tied = self._record["settings"], self._record["tied"]
        self._table, self._reading = reopen(
            data, named.model, run["reading"], reading, fit.run["data"]
        )

    def dataset(self, model: Model) -> Dataset:
        by, options = self._by, self._fit.run["data"]["labels"].get("choice")
        dataset = read_dataset(self._table, model, self._reading, by)
        found = dataset.description()["labels"].get("choice", ())
        if options and {*found} < {*options} and "offered" not in self._reading["columns"]:
            # A part of the data may lack an option that entered the fit's softmax.
            return read_dataset(self._table, model, self._reading | {"options": options}, by)
        return dataset

    def values(self, model: Model, dataset: Dataset, given: Collection[str]) -> dict[str, Any]:
        record, keys = self._record, list(dataset.cells)
        known = {split_name(name)[0] for part in ("free", "fixed", "tied") for name in record[part]}
        if known != model.parameters.keys() - model.unused():
            raise InputError(
                f"{self._name} has other parameters now than in that fit. Fit it again."
            )
        own = self._fit.subjects[self._fit.subjects["model"] == self._name]
        matched = dataset.cells.merge(own[[*keys, *record["free"]]], "left", keys, indicator=True)
        if (lost := matched[matched["_merge"] != "both"]).size:
            raise InputError(
                f"The fit has no estimates for {' and '.join(keys)} "
                f"{listing(map(' '.join, lost[keys].to_numpy()), 5)}. Fit these data, or leave "
                "those rows out with --where."
            )
        usual = {name: p.default for name, p in model.parameters.items() if not p.tied}
        changed = {
            name: value for name, value in record["fixed"].items() if value != usual.get(name)
        }
        return {name: matched[name].to_numpy(float) for name in record["free"]} | changed


class FromSimulation:
    """The `true_` columns of a table, unless another model simulated it."""

    source = f"the {TRUE} columns"

    def __init__(self, named: Named, data: Any, reading: Reading) -> None:
        self._reading, self._table = reading, open_table(data, [named.model], reading)
        own, column = f"{type(named.model).__name__}(", self._table.find(f"{TRUE}model")
        makers = self._table.texts(column)[1] if column else [f"{own})"]
        self._applies = len(makers) == 1 and makers[0].startswith(own)
        self.settings = read_settings(makers[0][len(own) - 1 :]) if self._applies else {}
        self.tied: dict[str, str] = {}
        self.knows_start = self._applies and column is not None  # it is 0 if there is no column

    def dataset(self, model: Model) -> Dataset:
        return read_dataset(self._table, model, self._reading)

    def values(self, model: Model, dataset: Dataset, given: Collection[str]) -> dict[str, Any]:
        values, first = {}, first_rows(dataset.cell)
        used = model.parameters.keys() - model.unused() if self._applies else ()
        for column in dataset.table.frame:
            name = column.removeprefix(TRUE)
            if name != column and name not in given and split_name(name)[0] in used:
                parameter, numbers = (
                    model.parameter(name),
                    dataset.table.numbers(column)[dataset.rows],
                )
                in_range = (numbers >= parameter.low) & (numbers <= parameter.high)
                bad = np.zeros(len(dataset.table), bool)
                bad[dataset.rows] = ~in_range | (numbers != numbers[first][dataset.cell])
                problem = f"{{cell}} is not the subject's one value from {parameter.range}."
                dataset.table.refuse(bad, column, f"{problem} Give {name} with --set.")
                values[name] = numbers[first]
        return values
