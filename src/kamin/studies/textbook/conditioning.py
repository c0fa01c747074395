"""The Rescorla-Wagner rule."""

from typing import Any

import numpy as np
import pandas as pd

import kamin as km
from kamin.report.style import BLUE, GREY, ORANGE

Numbers = dict[str, Any]

PARADIGMS = {
    "Pavlovian": "100A+",
    "extinction": "100A+ | 100A-",
    "partial": "200A+50%",
    "blocking": "100A+ | 100AB+",
    "inhibitory": "100A+/100AB-",
    "inhibitory, longer": "500A+/500AB-",
    "overshadowing": "100AB+",
    "overshadowing, B less salient": "100AB+",
    "secondary": "100A+ | 100B>A-",
}


def acquisition(ax: Any, seed: int, alpha: float = 0.05) -> Numbers:
    model = km.models.RescorlaWagner(alpha=alpha)
    full = km.simulate(model, design="100A+ | 100A- | #A")["strength_A"]
    partial = km.simulate(model, design="200A+50% | #A", subjects=2000, seed=seed)
    ax.plot(full, color=BLUE, label="100 rewarded, then 100 not")
    ax.plot(partial["strength_A"][:201], color=ORANGE, label="half rewarded, at random")
    ax.set(xlabel="trial", ylabel="weight w", ylim=(0, 1.25))
    last = partial["strength_A"][partial["probe"]]
    return {"w after trial {}": full, "partial: {} of 2,000 runs": last.agg(["mean", "std"])}


def acquisition_numbers(alpha: float) -> Numbers:
    """The rule is linear: the mean reward gives its mean, and a single one its variance."""
    model = km.models.RescorlaWagner(alpha=alpha)
    echo = km.simulate(model, design="A+ | 2000A-")["strength_A"]
    return {
        "partial: exact mean": km.simulate(model, design="200A+0.5 | #A")["strength_A"].iloc[-1],
        "partial: exact long-run SD": 0.5 * np.linalg.norm(echo),
    }


def paradigms(axes: Any, seed: int, alpha: float = 0.05) -> Numbers:
    model, weights = km.models.RescorlaWagner(alpha=alpha), {}
    for ax, (name, design) in zip(axes.flat, PARADIGMS.items(), strict=True):
        salience = {"alpha[B]": alpha / 2} if "salient" in name else {}
        table = km.simulate(model, design=f"{design} | #AB", set=salience, seed=seed)
        weights[name] = table[["strength_A", "strength_B"]].set_axis(["A", "B"], axis=1)
        ax.plot(weights[name]["A"], color=BLUE, linewidth=2.5, label="A")
        if "B" in design:
            ax.plot(weights[name]["B"], "--", color=ORANGE, label="B")
        ax.axhline(0, color=GREY, linewidth=0.5)
        ax.set(title=f"{name}\n{design}", xlabel="trial", ylabel="weight w", ylim=(-1.1, 1.1))
    return {
        "{}: w of {}": pd.DataFrame({name: w.iloc[-1] for name, w in weights.items()}).T,
        "secondary: w of B after 10 trials": weights["secondary"]["B"][110],
        "inhibitory: equilibrium of {}": km.equilibrium("A+/AB-").filter(regex="[AB]$").to_numpy(),
    }
