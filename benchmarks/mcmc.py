"""Effective samples per CPU second, compilation included, against NumPyro's NUTS on a plain scan.

The worst of the group's means and SDs counts. NUTS starts from EM's fit at no charge, in the
form that suits the data: non-centred for bandit2arm, and centred for Bahrami.
"""

import os
import tempfile
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
import xarray  # noqa: F401  (imports are timed on neither side)
from arviz_stats.base import array_stats
from numpyro import distributions, infer
from scipy.special import ndtri

import kamin as km
from benchmarks.measure import DATA, cpu_seconds
from kamin.engine import kernels

NAMES = ("alpha", "beta")
TERMS = [f"{name}: {term}" for term in ("Intercept", "link_sd") for name in NAMES]


def nuts(trials, initial, top, sd_scale, start, centred):
    """Draws (quantity, chain, draw) of the group's means and SDs."""
    wide = trials.assign(t=trials.groupby("subject").cumcount()).pivot(index="t", columns="subject")
    choice, outcome = (wide[n][start["subject"]].to_numpy(float) for n in ("choice", "outcome"))
    chosen = 1.0 * (choice[..., None] == np.unique(trials["choice"]))

    def model():
        mean = numpyro.sample("mean", distributions.Normal(jnp.zeros(2), 1))
        sd = numpyro.sample("sd", distributions.HalfNormal(jnp.full(2, sd_scale)))
        own = distributions.Normal(mean, sd) if centred else distributions.Normal(0, 1)
        raw = numpyro.sample("raw", own.expand((choice.shape[1], 2)))
        alpha, beta = jax.scipy.special.ndtr(raw if centred else mean + sd * raw).T[..., None]

        def step(values, trial):
            picked, reward = trial
            log_lik = (jax.nn.log_softmax(top * beta * values) * picked).sum()
            return values + alpha * picked * (reward[:, None] - values), log_lik

        values = jnp.full(chosen.shape[1:], initial)
        numpyro.factor(
            "trials", jax.lax.scan(step, values, (chosen, np.nan_to_num(outcome)))[1].sum()
        )

    raw = start["x"] if centred else (start["x"] - start["mean"]) / start["sd"]
    first = infer.init_to_value(values={"mean": start["mean"], "sd": start["sd"], "raw": raw})
    with jax.enable_x64(True):
        # One compiled chain, run four times.
        run = infer.MCMC(
            infer.NUTS(model, init_strategy=first),
            num_warmup=500,
            num_samples=1000,
            num_chains=4,
            chain_method=lambda chain: lambda arguments: jax.lax.map(chain, arguments),
            progress_bar=False,
        )
        run.run(jax.random.key(0))
        draws = run.get_samples(group_by_chain=True)
        return np.moveaxis(np.concatenate([draws["mean"], draws["sd"]], axis=2), 2, 0)


def rate(name, seconds, draws):
    size, r_hat = array_stats.ess(draws).min(), array_stats.rhat(draws).max()
    print(
        f"    {name}: {size:.0f} in {seconds:.1f} s = {size / seconds:.3g} a second, R-hat "
        f"{r_hat:.3f}, means {draws.mean(axis=(1, 2)).round(3)}",
        flush=True,
    )
    return size / seconds


def compare(name, trials, initial, top, sd_scale, centred):
    print(f"  {name}")
    options = {"set": {"initial": initial}, "bounds": {"beta": (0, top)}, "progress": False}
    options["priors"] = dict.fromkeys(NAMES, "probit_normal(0, 1)")
    sd_priors = dict.fromkeys(NAMES, f"half_normal({sd_scale})")
    rates = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, KAMIN_CACHE=empty):
            kernels._in_memory.clear()
            jax.clear_caches()
            seconds, fit = cpu_seconds(
                lambda seed=seed: km.fit(
                    "delta", trials, method="mcmc", sd_priors=sd_priors, seed=seed, **options
                )
            )
        draws = fit.posteriors["delta"]["group"].sel(term=TERMS).transpose("term", ...)
        rates.append(rate(f"kamin, seed {seed}", seconds, draws.to_numpy()))

    em = km.fit("delta", trials, method="em", **options)
    group = em.group.set_index(["term", "parameter"])["estimate"]
    start = {"mean": group["Intercept"].to_numpy(), "sd": group["link_sd"].to_numpy()}
    start["x"] = ndtri(em.subjects[list(NAMES)].to_numpy() / [1, top])
    start["subject"] = em.subjects["subject"].astype(int)
    theirs = rate(
        "NUTS", *cpu_seconds(lambda: nuts(trials, initial, top, sd_scale, start, centred))
    )
    print(f"    median of the seeds: {np.median(rates) / theirs:.3g}x", flush=True)


def main():
    small = pd.read_csv(DATA / "hbayesdm/bandit2arm_exampleData.txt", sep="\t")
    compare("bandit2arm", small.rename(columns={"subjID": "subject"}), 0.0, 5, 0.2, centred=False)
    people = pd.read_csv(DATA / "bandit4-bahrami2020/DataAllSubjectsRewards.csv.gz")
    people = people.assign(subject=people["user"], outcome=people["reward"] / 100)
    for first in (0, 400):
        some = people[people["subject"].isin(people["subject"].unique()[first : first + 100])]
        trials = some[["subject", "choice", "outcome"]].dropna()
        compare(f"Bahrami, people {first + 1} to {first + 100}", trials, 0.5, 50, 1, centred=True)
