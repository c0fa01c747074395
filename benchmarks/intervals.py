"""Coverage, bias and false positives of the default method, over 1,000 simulated studies a case."""

import numpy as np
import pandas as pd

import kamin as km

PEOPLE, TRIALS = 30, 100
# The controls' mean, the SD and the patients' effect, on logit alpha and on log beta.
CASES = {
    "alpha differs": {"alpha": (-0.5, 0.7, -0.7), "beta": (1.5, 0.4, 0.0)},
    "beta differs (hard)": {"alpha": (-1.0, 1.0, 0.0), "beta": (1.0, 0.6, -0.7)},
}


def studies(case, count, seed=0):
    """Tables of two groups each."""
    groups = []
    for effect, name in enumerate(["control", "patient"]):
        truth = {n: f"link_normal({m + effect * d}, {sd})" for n, (m, sd, d) in case.items()}
        size = {"subjects": PEOPLE * count, "trials": TRIALS}
        table = km.simulate("delta", "reversal", set=truth, seed=2 * seed + effect, **size)
        table = table[["subject", "trial", "choice", "outcome"]].assign(group=name)
        groups.append(table.assign(subject=name + table["subject"].astype(str)))
    for first in range(0, count * PEOPLE * TRIALS, PEOPLE * TRIALS):
        yield pd.concat([table[first : first + PEOPLE * TRIALS] for table in groups])


def effects(case, count):
    """Each study's rows for the group effect, beside the truth. beta shares alpha's formula."""
    rows = []
    for i, table in enumerate(studies(case, count)):
        fit = km.fit(
            "delta", table, formula="alpha ~ group", validate=False, seed=i, progress=False
        )
        converged = fit.run["settings"]["models"]["delta"]["group"]["converged"]
        rows.append(fit.group[fit.group["term"] == "group[T.patient]"].assign(converged=converged))
    found = pd.concat(rows)
    found["truth"] = found["parameter"].map({name: own[2] for name, own in case.items()})
    return found.assign(covered=found["truth"].between(found["low"], found["high"]))


def main():
    for name, case in CASES.items():
        for parameter, own in effects(case, 1000).groupby("parameter"):
            truth, error = own["truth"].iloc[0], own["estimate"] - own["truth"]
            bias = f"{error.mean() / truth:+.1%}" if truth else f"{error.mean():+.3f}"
            print(
                f"  {name}: effect {truth:g} on {parameter}: covered {own['covered'].mean():.1%}, "
                f"bias {bias} (Monte Carlo error {error.sem():.3f}), significant "
                f"{np.mean(own['p'] < 0.05):.1%}, {(~own['converged']).sum()} not converged",
                flush=True,
            )
