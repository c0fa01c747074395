"""A fit's specification bound to its trials: the likelihood, and an axis for each parameter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kamin.data.dataset import Dataset
from kamin.engine.likelihood import Likelihood
from kamin.errors import InputError
from kamin.fitting.outcome_scale import sizes
from kamin.fitting.record import FreeRecord
from kamin.fitting.search.axes import Axis, BoxAxis, PriorAxis
from kamin.fitting.spec import FitSpec

MOST_COORDINATES = 200


@dataclass(frozen=True)
class Setup:
    spec: FitSpec
    dataset: Dataset
    likelihood: Likelihood
    priors: dict[str, PriorAxis]
    axes: Mapping[str, Axis]  # those that the method searches along

    @classmethod
    def of(cls, spec: FitSpec, dataset: Dataset) -> "Setup":
        coordinates = (dataset.slot.max() + 1) * len(spec.parameters.free)
        if coordinates > MOST_COORDINATES:
            raise InputError(
                f"One subject has {coordinates:,} parameters to fit at once, past the limit of "
                f"{MOST_COORDINATES:,}. Divide the trials by a column with fewer levels."
            )
        likelihood = Likelihood(spec.parameters, dataset)
        size, free = sizes(dataset, likelihood), spec.parameters.free
        priors = {n: PriorAxis(f.declared, size[n], f.bounds, f.prior) for n, f in free.items()}
        if not spec.method.searches_a_box:
            return cls(spec, dataset, likelihood, priors, priors)
        boxes = {n: BoxAxis(f.declared, size[n], f.bounds) for n, f in free.items()}
        return cls(spec, dataset, likelihood, priors, boxes)

    def holding(self, values: Mapping[str, float]) -> "Setup":
        """With the shared parameters held at these values."""
        priors = {name: axis for name, axis in self.priors.items() if name not in values}
        axes = {name: self.axes[name] for name in priors}
        return Setup(self.spec, self.dataset, self.likelihood.holding(values), priors, axes)

    def prior_records(self) -> dict[str, FreeRecord]:
        """With the limits of the priors, even where the method searches a box."""
        return replace(self, axes=self.priors).records()

    def records(self) -> dict[str, FreeRecord]:
        records = {}
        for name, axis in self.priors.items():
            free, (low, high) = self.spec.parameters.free[name], self.axes[name].bounds
            stated = ["bounds"] if free.bounds else []
            if isinstance(free.prior, str):  # one of SciPy's cannot be read back
                stated.append("prior")
            records[name] = FreeRecord(
                bounds=(str(low), str(high)),
                prior=str(axis.prior),
                link=axis.link.name,
                stated=tuple(stated),
                shared=free.shared,
            )
        return records
