"""What a hierarchical fit keeps of its subjects' posteriors and its group, for drawing from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kamin.parameters.priors import Floats, Link, Probit

FILE = "distributions.npz"


class Distributions(NamedTuple):
    """A cell is a row of `subjects`. All but the first are on the scale of the links."""

    subjects: np.ndarray  # (draw, cell, parameter)
    centre: Floats  # (cell, parameter): the group's mean for a subject with that cell's covariates
    loading: Floats  # (cell, coordinate)
    parameter: np.ndarray  # of each coordinate
    covariance: Floats

    def new_subjects(
        self, free: Mapping[str, Any], count: int, generator: np.random.Generator
    ) -> dict[str, Floats]:
        """Each takes the covariates of a real one. `free` is from the fit's record."""
        fitted = np.flatnonzero(np.isfinite(self.centre).all(axis=1))
        like = np.resize(generator.permutation(fitted), count)
        noise = generator.standard_normal((count, len(self.covariance)))
        offsets = noise @ np.linalg.cholesky(self.covariance).T * self.loading[like]
        values = {}
        for j, (name, record) in enumerate(free.items()):
            link = (Probit if record["link"] == "probit" else Link)(*map(float, record["bounds"]))
            x = self.centre[like, j] + offsets[:, self.parameter == j].sum(axis=1)
            values[name] = link.value(x)[0]
        return values


def write_distributions(of: Mapping[str, Distributions], models: Sequence[str], path: Path) -> None:
    """Plain arrays, each named after its model's place in the record."""
    arrays = {
        f"{models.index(m)}_{n}": a for m, own in of.items() for n, a in own._asdict().items()
    }
    np.savez(path, **arrays)


def read_distributions(path: Path, models: Sequence[str]) -> dict[str, Distributions]:
    with path.open("rb") as opened, np.load(opened, allow_pickle=False) as file:
        return {
            model: Distributions(*(file[f"{i}_{name}"] for name in Distributions._fields))
            for i, model in enumerate(models)
        }
