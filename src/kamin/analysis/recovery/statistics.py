"""The tables of a recovery, from the rows of its studies."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

TIE = 1e-6  # nats
STUDY = ["model", "subjects"]
EFFECT = ["model", "parameter", "term"]


def _correlation(first: pd.Series, second: pd.Series) -> float:
    both = first.notna() & second.notna()
    varied = first[both].nunique() > 1 and second[both].nunique() > 1
    return float(first.corr(second)) if varied and both.sum() > 2 else np.nan


def parameter_table(estimates: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, own in estimates.groupby([*STUDY, "parameter"], sort=False):
        found = own.dropna(subset="recovered")
        error, bounded = found["recovered"] - found["true"], found.dropna(subset=["low", "high"])
        rows.append(
            dict(zip([*STUDY, "parameter"], key, strict=True))
            | {
                "n": len(own),
                "failed": int((~own["converged"]).sum()),
                "true_mean": own["true"].mean(),
                "true_sd": own["true"].std(),
                "pearson": _correlation(found["true"], found["recovered"]),
                "spearman": _correlation(found["true"].rank(), found["recovered"].rank()),
                "bias": error.mean(),
                "rmse": (error**2).mean() ** 0.5,
                "coverage": bounded["true"].between(bounded["low"], bounded["high"]).mean(),
                "at_bound": found["at_bound"].mean(),
            }
        )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*STUDY, "parameter", "spearman"])


def correlation_table(estimates: pd.DataFrame) -> pd.DataFrame:
    """Rank correlations of each pair of parameters, in which a trade-off shows."""
    rows: list[tuple[Any, ...]] = []
    for key, own in estimates.groupby(STUDY, sort=False):
        each = dict(list(own.groupby("parameter", sort=False)[["true", "recovered"]]))
        ranks = {name: part.reset_index(drop=True).rank() for name, part in each.items()}
        for first, second in itertools.product(ranks, repeat=2):
            pairs = ("true", "true"), ("true", "recovered"), ("recovered", "recovered")
            values = (_correlation(ranks[first][a], ranks[second][b]) for a, b in pairs)
            rows.append((*key, first, second, *values))
    names = ["parameter", "other", "true_true", "true_recovered", "recovered_recovered"]
    return pd.DataFrame(rows, columns=[*STUDY, *names])


def wins(nats: np.ndarray) -> np.ndarray:
    """From scores (data set, model), how many each model wins. Ties share the count."""
    nats = np.where(np.isnan(nats), -np.inf, nats)[np.isfinite(nats).any(axis=1)]
    best = nats >= nats.max(axis=1, keepdims=True) - TIE
    return np.asarray((best / best.sum(axis=1, keepdims=True)).sum(axis=0))


def confusion_table(counts: pd.DataFrame) -> pd.DataFrame:
    """`confusion` is P(selected | generated), and `inversion` is P(generated | selected)."""
    within = ["level", "subjects"]
    table = counts.groupby([*within, "generated", "selected"], sort=False).sum().reset_index()
    table["n"] = table.groupby([*within, "generated"])["wins"].transform("sum").round().astype(int)
    share = table["confusion"] = table["wins"] / table["n"]
    table["se"] = np.sqrt(share * (1 - share) / table["n"])
    table["inversion"] = share / table.groupby([*within, "selected"])["confusion"].transform("sum")
    return table.sort_values(within, ascending=[False, True], kind="stable", ignore_index=True)


def power_table(effects: pd.DataFrame) -> pd.DataFrame:
    """An effect is found if its 95% interval leaves out 0, on the side where the truth is."""
    above, below = effects["low"] > 0, effects["high"] < 0
    scored = effects.assign(
        found=(above & (effects["true"] >= 0)) | (below & (effects["true"] <= 0)),
        error=effects["estimate"] - effects["true"],
        covered=effects["true"].between(effects["low"], effects["high"]),
    )
    table = scored.groupby([*EFFECT, "subjects"], sort=False).agg(
        true=("true", "first"),
        studies=("found", "size"),
        power=("found", "mean"),
        bias=("error", "mean"),
        coverage=("covered", "mean"),
    )
    table.insert(3, "se", np.sqrt(table["power"] * (1 - table["power"]) / table["studies"]))
    order = table.groupby(EFFECT, sort=False).ngroup().to_numpy()
    return table.iloc[np.argsort(order, kind="stable")].reset_index()
