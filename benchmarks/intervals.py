"""Coverage, bias and false positives of the default method, over many simulated studies a case."""

import numpy as np
import pandas as pd
from scipy.special import expit

import kamin as km

PEOPLE, TRIALS = 30, 100
# The controls' mean, the SD and the patients' effect, on logit alpha and on log beta.
CASES = {
    "alpha differs": {"alpha": (-0.5, 0.7, -0.7), "beta": (1.5, 0.4, 0.0)},
    "beta differs (hard)": {"alpha": (-1.0, 1.0, 0.0), "beta": (1.0, 0.6, -0.7)},
}
# Studies of repeated sessions with no effect: the SDs of logit alpha and log beta within a subject.
NULL_CASES = {"steady subjects": (0.0, 0.0), "subjects who vary by session": (0.4, 0.25)}
SESSIONS, REPEATERS = 4, 20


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


def null_study(within, seed):
    """A table of repeated sessions, and the true parameters of each subject's sessions in turn."""
    generator = np.random.default_rng(seed)
    usual = generator.normal((-0.8, 1.4), (0.6, 0.4), (REPEATERS, 1, 2))
    linked = generator.normal(usual, within, (REPEATERS, SESSIONS, 2)).reshape(-1, 2)
    truth = pd.DataFrame({"alpha": expit(linked[:, 0]), "beta": np.exp(linked[:, 1])})
    table = km.simulate("delta", "reversal", set=truth, trials=TRIALS, seed=seed, progress=False)
    subject, session = np.divmod(np.arange(len(table)) // TRIALS, SESSIONS)
    return table[["trial", "choice", "outcome"]].assign(subject=subject, session=session + 1), truth


def null_effects(within, count):
    """Each study's session effects, with the share of its subjects' intervals that cover."""
    rows = []
    for seed in range(count):
        table, truth = null_study(within, seed)
        fit = km.fit(
            "delta", table, formula="alpha ~ session", validate=False, seed=seed, progress=False
        )
        covered = {
            name: true.between(fit.subjects[f"{name}_low"], fit.subjects[f"{name}_high"]).mean()
            for name, true in truth.items()
        }
        found = fit.group[fit.group["term"].str.startswith("session[")]
        rows.append(found.assign(subjects_covered=found["parameter"].map(covered)))
    return pd.concat(rows)


def print_false_positives(name, found):
    for parameter, own in found.groupby("parameter"):
        significant = (own["p"] < 0.05).groupby(own["term"]).mean()
        shares = ", ".join(f"{term} {share:.1%}" for term, share in significant.items())
        print(
            f"  {name}, {parameter}: significant {shares}; {own['p'].isna().sum()} without a test; "
            f"subjects' intervals cover {own['subjects_covered'].mean():.1%}",
            flush=True,
        )


def main():
    for name, within in NULL_CASES.items():
        print_false_positives(name, null_effects(within, 300))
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
