"""Hierarchical EM against cpm-toolbox's empirical Bayes, and four models on the Bahrami data.

cpm runs its own Numba model with one chain, where its default is four, and with one start. Its
tolerance is loosened from 1e-6 to kamin's 1e-3, and it is stopped after `MOST_ROUNDS`.
"""

import numpy as np
import pandas as pd
from cpm.applications.reinforcement_learning import RLRW
from cpm.hierarchical import EmpiricalBayes
from cpm.optimisation import FminBound, minimise

import kamin as km
from benchmarks.measure import DATA, cpu_seconds, report

MOST_ROUNDS = 50


def empirical_bayes(trials, top, rounds):
    arms = range(1, int(trials["choice"].max()) + 1)
    response = trials["choice"].astype(int) - 1
    table = pd.DataFrame({"ppt": trials["subject"], "response": response, "observed": response})
    table = table.assign(**{f"arm_{arm}": arm for arm in arms})
    table = table.assign(**{f"reward_{arm}": trials["outcome"] for arm in arms})
    first = table[table["ppt"] == table["ppt"].iloc[0]]
    optimiser = FminBound(
        model=RLRW(first, len(arms), [[0.5, 0, 1], [1, 0, top]]),
        data=table.groupby("ppt"),
        minimisation=minimise.LogLikelihood.bernoulli,
        prior=True,
        number_of_starts=1,
        hessian="finite_differences",
        ppt_identifier="ppt",
        display=False,
        approx_grad=True,
    )
    np.random.seed(0)  # noqa: NPY002  (cpm draws its starts from the global generator)
    fit = EmpiricalBayes(optimiser, iteration=rounds, tolerance=1e-3, chain=1, quiet=True)
    fit.optimise()
    return fit.output[0]


def compare(name, trials, top):
    def fit():
        return km.fit("delta(initial=0.5)", trials, bounds={"beta": (0, top)}, progress=False)

    first, _ = cpu_seconds(fit)
    ours, fitted = cpu_seconds(fit, 3)
    empirical_bayes(trials[trials["subject"].isin(trials["subject"].unique()[:3])], top, 1)
    theirs, found = cpu_seconds(lambda: empirical_bayes(trials, top, MOST_ROUNDS))
    report(name, ours, theirs, f"cpm in {len(found['lme'])} rounds")
    means = fitted.group.query("term == 'mean'")["estimate"].round(3).tolist()
    their_means = [round(float(own["mean"]), 3) for own in found["hyperparameters"].values()]
    print(f"    kamin's first call {first:.2f} s; group means {means} and {their_means}")


def main():
    small = pd.read_csv(DATA / "hbayesdm/bandit2arm_exampleData.txt", sep="\t")
    compare("bandit2arm", small.rename(columns={"subjID": "subject"}), 5)
    truth = {"alpha": "link_normal(-0.5, 0.7)", "beta": "link_normal(1.3, 0.4)", "initial": 0.5}
    study = km.simulate("delta", "reversal", subjects=100, trials=200, set=truth, seed=1)
    compare("100 x 200 simulated", study[["subject", "choice", "outcome"]].astype(int), 10)

    models = ["delta", "delta+decay", "delta+stickiness", "delta+decay+stickiness"]
    file = DATA / "bandit4-bahrami2020/DataAllSubjectsRewards.csv.gz"
    seconds, fit = cpu_seconds(lambda: km.fit(models, file, progress=False))
    print(f"  four models on Bahrami's 965 people, compilation included: {seconds:.1f} s")
    print(fit.comparison[["model", "ibic", "cv_subjects", "cv_later"]].round(1).to_string())
