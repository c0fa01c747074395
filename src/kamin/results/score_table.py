"""The table that compares models, from their rows of `subjects`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kamin.parameters.priors import Floats
from kamin.results.selection import select

HELD_OUT = ("cv_subjects", "cv_later")
SCORES = (
    "log_lik",
    "aic",
    "bic",
    "log_evidence",
    "log_evidence_laplace",
    "log_evidence_sampled",
    *HELD_OUT,
)
# What turns a score into nats.
NATS = {"bic": -0.5, "ibic": -0.5}


def comparison_table(
    subjects: pd.DataFrame,
    records: Mapping[str, Mapping[str, Any]],
    method: str,
    keys: Sequence[str],
    prior_count: float = 1.0,
) -> pd.DataFrame:
    """Each score summed over the fits that have it under every model, with the best model first.

    A fit is the rows that agree in `keys`, the first of which is the subject.
    """
    models = list(records)
    fit = subjects.groupby(list(keys), sort=False).ngroup().to_numpy()
    place = pd.Index(models).get_indexer(subjects["model"]), fit
    subject = np.zeros(fit.max() + 1, int)
    subject[fit] = pd.factorize(subjects["subject"])[0]
    subject = subject if subject.any() else np.arange(len(subject))  # the sessions of the only one

    def summed(values: Any) -> Floats:
        total = np.zeros((len(models), len(subject)))
        np.add.at(total, place, values)
        return total

    trials = summed(subjects["n_trials"])
    scores = {}  # (model, fit), and NaN where a fit lacks the score for any trial under any model
    for name in (name for name in SCORES if name in subjects):
        values = subjects[name].to_numpy(float)
        total = summed(np.where(subjects["n_trials"] > 0, values, 0))
        scores[name] = np.where(np.isfinite(total).all(axis=0) & (trials[0] > 0), total, np.nan)
    shared = {name: np.isfinite(values[0]) for name, values in scores.items()}
    table = pd.DataFrame(
        {"model": models, "n_parameters": [len(r["free"]) for r in records.values()]}
    )

    criterion = "log_evidence" if method != "mle" and shared["log_evidence"].any() else "bic"
    sampled = np.sum(shared.get("log_evidence_sampled", 0))
    if method == "map" and sampled > 0 and sampled >= shared[criterion].sum():
        criterion = "log_evidence_sampled"
    if all("group" in record for record in records.values()):
        sizes = np.array([record["group"]["parameters"] for record in records.values()])
        criterion, fits = "ibic", shared["log_evidence"]
        # No fit has a score if every subject has a session with a constant response.
        penalty = sizes[:, None] * np.log(max(trials[0, fits].sum(), 1)) / max(fits.sum(), 1)
        scores["ibic"], shared["ibic"] = penalty - 2 * scores["log_evidence"], fits
        table["n_group_parameters"] = sizes
    for name, fits in shared.items():
        if fits.any() or name in SCORES[:4]:
            table[name] = scores[name][:, fits].sum(axis=1) if fits.any() else np.nan

    def of_subjects(name: str) -> Floats:
        """(subject, model), in the unit of the score."""
        fits = shared[name]
        return np.asarray(pd.DataFrame(scores[name].T[fits]).groupby(subject[fits]).sum())

    nats = scores[criterion][:, shared[criterion]] * NATS.get(criterion, 1)
    order = np.argsort(-nats.sum(axis=1), kind="stable")
    table["n_fits"], table["ranked_by"] = nats.shape[1], criterion
    table.insert(
        table.shape[1] - 1, "n_best", np.bincount(nats.argmax(axis=0), minlength=len(models))
    )
    if len(models) > 1 and nats.size:
        for name in (name for name in (criterion, *HELD_OUT) if name in table):
            each = of_subjects(name)
            gaps = pd.DataFrame(each - each[:, order[:1]])
            table[f"{name}_difference"], table[f"{name}_se"] = (
                gaps.sum(),
                gaps.std() * len(gaps) ** 0.5,
            )
        chosen = select(of_subjects(criterion) * NATS.get(criterion, 1), prior_count)
        for name in ("frequency", "exceedance", "protected_exceedance", "omnibus_risk"):
            table[name] = getattr(chosen, name)
    return table.iloc[order].reset_index(drop=True)
