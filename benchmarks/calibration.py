"""Whether MCMC is right: simulation-based calibration, and a five-parameter model against NUTS."""

import numpy as np
from scipy import stats

import kamin as km
from benchmarks.measure import cpu_seconds

PRIORS = {"alpha": (-0.5, 0.7), "beta": (1.0, 0.5)}  # of the group's means
SD_SCALE = 0.5
FIVE = {
    "alpha": "link_normal(-0.3, 0.6)",
    "alpha_neg": "link_normal(-1, 0.6)",
    "beta": "link_normal(1.5, 0.4)",
    "decay": "link_normal(-1.5, 0.6)",
    "stickiness": "link_normal(0.4, 0.4)",
}


def shares_below_the_truth(seed):
    """For a study drawn from the priors, the truth's place among the draws. It must be uniform."""
    generator, truth, drawn = np.random.default_rng(seed), {}, {}
    for name, prior in PRIORS.items():
        mean, sd = generator.normal(*prior), abs(generator.normal(0, SD_SCALE))
        truth |= {f"{name}: Intercept": mean, f"{name}: link_sd": sd}
        drawn[name] = f"link_normal({mean}, {sd})"
    table = km.simulate("delta", "reversal", subjects=8, trials=60, set=drawn, seed=seed)
    fit = km.fit(
        "delta",
        table,
        method="mcmc",
        priors={name: f"link_normal{prior}" for name, prior in PRIORS.items()},
        sd_priors=dict.fromkeys(PRIORS, f"half_normal({SD_SCALE})"),
        draws=400,
        validate=False,
        seed=seed,
        progress=False,
    )
    draws = fit.posteriors["delta"]
    shares = {t: float((draws["group"].sel(term=t) < value).mean()) for t, value in truth.items()}
    for name in PRIORS:
        below = draws[name][..., 0] < table[f"true_{name}"].iloc[0]
        shares[f"{name} of one subject"] = float(below.mean())
    return shares


def against_nuts():
    table = km.simulate("delta", "reversal", subjects=10, trials=500, set=FIVE, seed=1)
    groups = []
    for method in ("mcmc", "nuts"):
        seconds, fit = cpu_seconds(
            lambda m=method: km.fit(
                "delta", table, free=list(FIVE), method=m, chains=2, progress=False
            )
        )
        record = fit.run["settings"]["models"]["delta"]["group"]["mcmc"]
        print(f"  {method}, {seconds:.0f} s: {record}", flush=True)
        groups.append(fit.group[fit.group["term"].isin(["Intercept", "link_sd"])])
    ours, theirs = groups
    error = np.sqrt(sum(group["se"] ** 2 / group["ess_bulk"] for group in groups))
    gaps, ratios = (ours["estimate"] - theirs["estimate"]) / error, ours["se"] / theirs["se"]
    print(f"  posterior means differ by {gaps.round(1).tolist()} Monte Carlo errors")
    print(f"  posterior SDs are in ratios of {ratios.min():.2f} to {ratios.max():.2f}", flush=True)


def main():
    against_nuts()
    studies = [shares_below_the_truth(seed) for seed in range(200)]
    for name in studies[0]:
        shares = np.array([study[name] for study in studies])
        inside, test = np.mean(abs(shares - 0.5) < 0.45), stats.kstest(shares, "uniform")
        print(f"  {name}: uniform with p = {test.pvalue:.2f}, {inside:.1%} in the 90% interval")
