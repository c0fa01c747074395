"""The rows of `group` for a hierarchical fit: effects, spreads and reliabilities."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.priors import Floats
from kamin.inference.groups.diagnostics import diagnose
from kamin.inference.groups.group import Group
from kamin.inference.groups.layout import Layout, level_text
from kamin.inference.spaces import PriorAxis

TAILS = (0.025, 0.975)
Row = dict[str, Any]


@dataclass(frozen=True)
class Effects:
    """A `Group` here has a first axis of draws."""

    layout: Layout
    axes: Mapping[str, PriorAxis]
    frame: pd.DataFrame  # the variables

    def of_estimate(
        self, group: Group, joint: Floats, plausible: Group, undetermined: Collection[str]
    ) -> list[Row]:
        """For EM: t intervals for the coefficients, and plausible groups for the rest."""
        from scipy.special import stdtr, stdtrit

        both = Group(*(np.concatenate([a[None], b]) for a, b in zip(group, plausible, strict=True)))
        rows = []
        for row, k, values in self._quantities(both):
            row |= _summary(values[1:]) | {"estimate": values[0]}
            if k is not None:
                degrees, unit = self.layout.degrees[k], self.axes[row["parameter"]].unit
                se = np.sqrt(joint[k, k]) * unit
                # Maximum likelihood underrates a variance by this factor. With it, members that
                # are measured without error give exactly the t test.
                wider = se * np.sqrt(self.layout.independent / degrees)
                ends = values[0] + wider * stdtrit(degrees, TAILS)
                row |= {"se": se, "low": ends[0], "high": ends[1]}
                row |= {
                    "p": 2 * stdtr(degrees, -abs(values[0]) / wider)
                    if self._is_effect(k)
                    else np.nan
                }
                three = np.tile(group.coefficients, (3, 1))
                # The ends of the interval lie about the same midpoint as the estimate.
                first, last = self._contrast(k)[:2]
                three[1:, k] = ends / unit
                middle, half = group.coefficients @ (first + last) / 2, three @ (last - first) / 2
                pair = (middle - half, middle + half) if self._is_effect(k) else (three[:, k],) * 2
                before, after = (self._natural(k, x) for x in pair)
                change = after - before * self._is_effect(k)
                row |= self._stated(k, before[0], after[0], change[0], change[1:])
            if row["parameter"] in undetermined:
                row = {
                    n: v for n, v in row.items() if n in ("parameter", "term", "scale", "estimate")
                }
            rows.append(row)
        return rows

    def of_draws(self, draws: Group, chains: int) -> list[Row]:
        """For MCMC: posterior means, SDs and central intervals."""
        rows, series = [], []
        for row, k, values in self._quantities(draws):
            row |= _summary(values)
            if k is not None:
                before, after = (
                    self._natural(k, draws.coefficients @ c) for c in self._contrast(k)[:2]
                )
                change = after - before * self._is_effect(k)
                row |= {"p_positive": (values > 0).mean() if self._is_effect(k) else np.nan}
                ends = np.quantile(change, TAILS)
                row |= self._stated(k, before.mean(), after.mean(), change.mean(), ends)
            rows.append(row)
            series.append(values.reshape(chains, -1))
        found = diagnose(np.array(series))._asdict() if rows else {}
        return [
            row | {name: values[i] for name, values in found.items()} for i, row in enumerate(rows)
        ]

    def named_draws(self, draws: Group) -> Iterator[tuple[str, str, Floats]]:
        return (
            (row["parameter"], row["term"], values) for row, _, values in self._quantities(draws)
        )

    def _quantities(self, group: Group) -> Iterator[tuple[Row, int | None, Floats]]:
        """The start of each row, its coefficient if it is one, and its draws."""
        layout, names = self.layout, list(self.axes)
        sd = np.sqrt(np.diagonal(group.covariance, axis1=1, axis2=2))
        for j, (name, axis) in enumerate(self.axes.items()):

            def row(term: str, scale: str, name: str = name) -> Row:
                return {"parameter": name, "term": term, "scale": scale}

            for k in np.flatnonzero(layout.owner == j).tolist():
                yield row(layout.terms[k], axis.link.name), k, group.coefficients[:, k] * axis.unit
            own = np.flatnonzero(layout.parameter == j).tolist()
            for a in own:
                yield (
                    row(_term("link_sd", layout.coordinates[a]), axis.link.name),
                    None,
                    sd[:, a] * axis.unit,
                )
            for a, b in itertools.product(own, range(len(layout.parameter))):
                if a < b and layout.free[a, b]:
                    for term, values in self._together(group, a, b, names[layout.parameter[b]]):
                        yield row(term, "correlation"), None, values
            for term, values in self._population(group, j, axis):
                yield row(term, "natural"), None, values

    def _together(self, group: Group, a: int, b: int, other: str) -> Iterator[tuple[str, Floats]]:
        """How two coordinates go together."""
        layout, labels = self.layout, (self.layout.coordinates[a], self.layout.coordinates[b])
        first, second, shared = (group.covariance[:, p, q] for p, q in ((a, a), (b, b), (a, b)))
        correlation = shared / np.sqrt(first * second)
        if layout.parameter[a] != layout.parameter[b]:
            yield _term("correlation", labels[0], _term(other, labels[1])), correlation
        elif (layout.loading[:, a] * layout.loading[:, b]).any():
            yield _term("correlation", *labels), correlation
        else:
            rows = [layout.average(layout.matrix, layout.loading[:, c] == 1) for c in (a, b)]
            gap = group.coefficients @ ((rows[1] - rows[0]) * (layout.owner == layout.parameter[a]))
            yield _term("reliability", *labels), correlation
            yield _term("icc_consistency", *labels), 2 * shared / (first + second)
            yield _term("icc_agreement", *labels), 2 * shared / (first + second + gap**2)

    def _population(self, group: Group, j: int, axis: PriorAxis) -> Iterator[tuple[str, Floats]]:
        """The parameter itself over all subjects, taken as normal on the scale of its link."""
        layout = self.layout
        matrix, loading = (
            layout.matrix * (layout.owner == j),
            layout.loading * (layout.parameter == j),
        )
        mean, weights = layout.average(matrix), layout.weights[:, None]
        between = (matrix - mean).T @ ((matrix - mean) * weights)
        variance = ((group.coefficients @ between) * group.coefficients).sum(axis=1)
        variance += (group.covariance * (loading.T @ (loading * weights))).sum(axis=(1, 2))
        centre = group.coefficients @ mean
        nodes, masses = np.polynomial.hermite_e.hermegauss(32)
        values = axis.natural(centre[:, None] + np.sqrt(np.abs(variance))[:, None] * nodes)
        average = values @ masses / masses.sum()
        yield "mean", average
        yield "median", axis.natural(centre)
        yield "sd", np.sqrt((values - average[:, None]) ** 2 @ masses / masses.sum())

    def _is_effect(self, k: int) -> bool:
        return bool(k and self.layout.owner[k - 1] == self.layout.owner[k])

    def _natural(self, k: int, x: Floats) -> Floats:
        return list(self.axes.values())[int(self.layout.owner[k])].natural(x)

    def _contrast(self, k: int) -> tuple[Floats, Floats, str]:
        """Two rows of the model matrix that differ in one term, and words for them.

        Other labels are at their reference levels, and other numbers at their means.
        """
        layout, term = self.layout, self.layout.terms[k]
        matrix = layout.matrix[layout.member >= 0] * (layout.owner == layout.owner[k])
        column, indicator = matrix[:, k], np.isin(matrix, (0, 1)).all(axis=0)
        if not self._is_effect(k):
            first = np.eye(len(layout.terms))[k]
            return (
                first,
                first,
                "{0} at the intercept" if matrix[:, k + 1 :].any() else "{0}",
            )
        implied = (matrix[column != 0] == 1).all(axis=0)
        first = np.where(indicator, implied, matrix.mean(axis=0))
        first, last, term = first.copy(), first.copy(), _escaped(term)
        if len(values := np.unique(column)) > 2:
            last[k] += column.std()
            return (
                first,
                last,
                f"{{0}} at the mean of {term} and {{1}} at {column.std():.3g} (1 SD) more",
            )
        first[k], last[k] = values
        words = f"{{0}} without and {{1}} with {term}"
        name, level = re.match(r"(.*?)(?:\[T\.([^:]*)\])?$", layout.terms[k]).groups()  # type: ignore[union-attr]
        if name in self.frame:
            levels = self.frame[name][layout.member >= 0].sort_values()
            ends = levels.iloc[0], level or levels.iloc[-1]
            words = "{{0}} for {} and {{1}} for {}".format(
                *(_escaped(level_text(name, e)) for e in ends)
            )
        return first, last, words

    def _stated(self, k: int, before: float, after: float, value: float, ends: Floats) -> Row:
        name = list(self.axes)[self.layout.owner[k]]
        words = self._contrast(k)[2].format(f"{before:.3g}", f"{after:.3g}")
        words += f", a difference of {value:.3g}" if self._is_effect(k) else ""
        interval = f"{ends[0]:.3g} to {ends[1]:.3g}"
        return {
            "natural": value,
            "natural_low": ends[0],
            "natural_high": ends[1],
            "statement": f"The median {name} is {words} (95% interval {interval}).",
        }


def _summary(draws: Floats) -> Row:
    low, high = np.quantile(draws, TAILS)
    return {"estimate": draws.mean(), "se": draws.std(), "low": low, "high": high}


def _term(name: str, *labels: str) -> str:
    return f"{name}[{'; '.join(filter(None, labels))}]" if any(labels) else name


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
