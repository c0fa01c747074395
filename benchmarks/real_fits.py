"""Maximum likelihood on real data, against Numba under SciPy with as many starts as it needs."""

import numba
import numpy as np
import pandas as pd
from scipy import optimize, stats

import kamin as km
from benchmarks.measure import DATA, cpu_seconds, report

TOLERANCE = 1e-3


@numba.njit(fastmath=True)
def four_arms(x, choices, outcomes):
    alpha, beta = x
    values, total = np.full(4, 0.5), 0.0
    for t in range(len(choices)):
        chosen, weight = values[choices[t]], 0.0
        for value in values:
            weight += np.exp(beta * (value - chosen))
        total += np.log(weight)
        values[choices[t]] += alpha * (outcomes[t] - chosen)
    return total


@numba.njit(fastmath=True)
def two_sides(x, choices, outcomes):
    rewarded, unrewarded, decay, beta = x
    values, total = np.full(2, 0.5), 0.0
    for t in range(len(choices)):
        side = choices[t]
        total += np.log1p(np.exp(beta * (values[1 - side] - values[side])))
        values[side] += (rewarded if outcomes[t] else unrewarded) * (outcomes[t] - values[side])
        values[1 - side] *= 1 - decay
    return total


def compare(name, fit, loss, sequences, upper, reference):
    """Add Sobol starts one at a time, until no subject is worse than kamin has it."""
    fit()
    ours, fitted = cpu_seconds(fit, 3)
    our_loss = -fitted.subjects["log_lik"].to_numpy()
    loss(upper / 2, *sequences[0])
    bounds, best, theirs = optimize.Bounds(0 * upper, upper), np.inf, 0.0
    # Cubing crowds the starts toward 0, where the hard optima are: even ones need far more.
    starts = stats.qmc.Sobol(len(upper), seed=0).random(32) ** 3 * upper
    for count, start in enumerate(starts, 1):
        seconds, losses = cpu_seconds(
            lambda start=start: [
                optimize.minimize(loss, start, args, method="L-BFGS-B", bounds=bounds).fun
                for args in sequences
            ]
        )
        best, theirs = np.minimum(best, losses), theirs + seconds
        missed = (best > our_loss + TOLERANCE).sum()
        if count in (4, 8, 16, len(starts)) or not missed:
            peer = f"Numba and SciPy with {count} starts ({missed} worse, total {best.sum():.3f})"
            report(name, ours, theirs, peer)
        if not missed:
            break
    worse = (our_loss > reference + TOLERANCE).sum()
    print(f"    kamin's total is {our_loss.sum():.3f}, with {worse} worse than the reference")


def main():
    folder = DATA / "bandit4-bahrami2020"
    people = pd.read_csv(folder / "DataAllSubjectsRewards.csv.gz").eval("reward = reward / 100")
    compare(
        "Bahrami",
        lambda: km.fit("delta(initial=0.5)", people, method="mle", bounds={"beta": (0, 50)}),
        four_arms,
        [
            (rows["choice"].to_numpy(int) - 1, rows["reward"].to_numpy())
            for _, rows in people.dropna(subset="choice").groupby("user", sort=False)
        ],
        np.array([1.0, 50]),
        pd.read_csv(folder / "reference_fit.csv")["nll"].to_numpy(),
    )
    folder = DATA / "foraging-mice-trepka2021"
    mice, model = pd.read_csv(folder / "trials.csv.gz"), "delta+alpha_neg+decay(initial=0.5)"
    compare(
        "Trepka",
        lambda: km.fit(model, mice, method="mle", by="session", bounds={"beta": (0, 100)}),
        two_sides,
        [
            ((rows["choice"].to_numpy() + 1) // 2, rows["reward"].to_numpy(float))
            for _, rows in mice.groupby("session", sort=False)
        ],
        np.array([1.0, 1, 1, 100]),
        pd.read_csv(folder / "authors_fits.csv")["nll"].to_numpy(),
    )
