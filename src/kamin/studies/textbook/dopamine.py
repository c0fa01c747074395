"""The prediction error as a model of dopamine neurons."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import stats

import kamin as km
from kamin.core.timing import Schedule
from kamin.report.style import BLUE, GREY, ORANGE, line_style
from kamin.studies.textbook.conditioning import Numbers
from kamin.studies.textbook.timing import TIMES, A, at, course, delay_line

REWARD = f"+{at(200)}"
REWARDS = np.array([0.1, 0.3, 1.2, 2.5, 5, 10, 20])


def probe(axes: Any, training: list[str], probes: dict[str, str], **values: Any) -> pd.DataFrame:
    """Train, and then draw the error on each probe. Returns probe x time."""
    table = delay_line(*training, "/".join(f"#{trial}" for trial in probes.values()), **values)
    errors = course(table)[-len(probes) :].set_axis(list(probes))
    for ax, name in zip(np.ravel(axes), probes, strict=False):
        ax.plot(TIMES, errors.loc[name], color=BLUE)
        for time, event in {100: "cue", 200: "reward due"}.items():
            ax.axvline(time, color=GREY, linewidth=0.6, linestyle=":")
            ax.text(time - 3, -1.15, event, ha="right", fontsize="small", color=GREY)
        ax.set(title=name, xlabel="time", ylabel="error δ", ylim=(-1.2, 1.2))
    return errors


def _found(errors: pd.DataFrame) -> Numbers:
    return {"{}: error at time {}": errors, "{}: sum of all |errors|": errors.abs().sum(axis=1)}


def dopamine(axes: Any, seed: int, alpha: float = 0.4, gamma: float = 1) -> Numbers:
    probes = {"unexpected reward": REWARD, "predicted reward": A + REWARD, "omitted reward": A}
    return _found(probe(axes, [f"200{A}{REWARD}"], probes, alpha=alpha, gamma=gamma))


def early_and_late(axes: Any, seed: int, alpha: float = 0.4, gamma: float = 1) -> Numbers:
    probes = {"late reward": f"{A}+{at(230)}", "early reward": f"{A}+{at(150)}"}
    return _found(probe(axes, [f"200{A}{REWARD}"], probes, alpha=alpha, gamma=gamma))


def early_and_late_numbers(alpha: float) -> Numbers:
    training, early = [f"300{A}{REWARD}"], {"early": f"{A}+{at(150)}"}
    errors = [probe([], training, early, alpha=alpha, gamma=g, reset=True) for g in (1, 0.98)]
    return {"cleared by the reward, gamma {}: error at time {}": [e[[150, 200]] for e in errors]}


def dopamine_blocking(axes: Any, seed: int, alpha: float = 0.2) -> Numbers:
    b, x, y = (A.replace("A", cue) for cue in "BXY")
    training = [f"400{A}{REWARD}", f"200{A}{x}{REWARD}/200{b}{y}{REWARD}"]
    probes = {"blocked X": x, "X, rewarded": x + REWARD, "control Y": y, "Y, rewarded": y + REWARD}
    return _found(probe(axes, training, probes, alpha=alpha))


def probability(axes: Any, seed: int, alpha: float = 0.1, dip_scale: float = 1 / 6) -> Numbers:
    means, ramps = {}, {}
    for i, p in enumerate([0.25, 0.5, 0.75]):
        table = delay_line(f"1500{A}+@{p}{at(200)}", subjects=200, seed=seed, alpha=alpha)
        table = table[table.index > 500]
        errors, paid = course(table), table["outcome"] > 0
        means[p] = errors[95].mean(), errors[200][paid].mean(), errors[200][~paid].mean()
        ramps[p] = errors.where(errors > 0, dip_scale * errors).mean()
        axes[1].plot(ramps[p], label=f"p = {p}", **line_style(i))
    responses = pd.DataFrame(means, ["cue", "reward", "omission"]).T
    for event, marker in zip(responses, "o^v", strict=True):
        axes[0].plot(responses[event], marker=marker, color=GREY, label=event)
    axes[0].set(xlabel="probability of reward p", ylabel="mean error δ", xticks=list(means))
    axes[1].set(xlabel="time", ylabel="mean δ, with dips scaled down")
    return {
        "p = {}: mean error at the {}": responses,
        "p = {}: scaled mean at time {}": pd.DataFrame(ramps).T,
    }


def distributional(ax: Any, seed: int, alpha: float = 0.02) -> Numbers:
    design = "!" + "/".join(f"2857A+{reward}" for reward in REWARDS) + " {blocks=1}"
    learned, sizes = {}, np.linspace(0, 20, 201)
    for i, tau in enumerate([0.1, 0.25, 0.5, 0.75, 0.9]):
        model = km.models.DistributionalTD(alpha=alpha, asymmetry=tau)
        table = km.simulate(model, design=design, subjects=200, seed=seed)
        learned[tau] = table["prediction"][table["trial"] > 5000].mean()
        errors = sizes - learned[tau]
        scaled = errors * np.where(errors > 0, tau, 1 - tau)
        ax.plot(sizes, scaled, label=f"τ = asymmetry = {tau}", **line_style(i))
        ax.plot(learned[tau], 0, "o", **line_style(i))
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set(xlabel="size of the reward", ylabel="scaled error")
    return {
        "asymmetry {}: learned value": pd.Series(learned),
        "asymmetry {}: expectile": [stats.expectile(REWARDS, tau) for tau in learned],
    }


def belief(axes: Any, seed: int, alpha: float = 0.1, gamma: float = 0.98) -> Numbers:
    learned, exact = {}, {}
    for ax, q in zip(axes, [1.0, 0.9], strict=True):
        model = km.models.BeliefTD(alpha=alpha, gamma=gamma, reliability=q)
        design = f"3000A[1]+@{q}[7:15] {{jitter=2.5}}"
        table = km.simulate(model, design=design, subjects=200, seed=seed)
        paid = table[(table["trial"] > 1000) & (table["outcome"] > 0)]
        delay = paid["timing"].map(lambda text: (Schedule.read(text, "A", True).us - 1) / 5)
        learned[q] = paid["prediction_error"].groupby(delay.astype(float)).mean()
        exact[q] = _surprise(q, gamma)
        ax.plot(exact[q], color=GREY, label="exact")
        ax.plot(learned[q], "o", color=BLUE, label="learned")
        ax.plot(1 - q * _CHANCES, "--", color=ORANGE, label="plain delay line")
        ax.set(xlabel="delay of the reward (s)", ylabel="error δ at the reward", ylim=(-0.05, 1.05))
        ax.set_title(f"q = reliability = {q}")
    return {
        "reliability {}: exact error at {} s": pd.DataFrame(exact).T,
        "reliability {}: learned error at {} s": pd.DataFrame(learned).T,
    }


def belief_numbers() -> Numbers:
    with jax.enable_x64(True):
        beliefs = km.models.BeliefTD().beliefs()[6:].tolist()
    return {"chance of the delay {} s": _CHANCES, "reliability 0.9: belief at {} s": beliefs}


_DELAYS = np.arange(6, 15) / 5
_CHANCES = pd.Series(stats.norm.pdf(_DELAYS, 2, 0.5), _DELAYS).pipe(lambda p: p / p.sum())


def _surprise(q: float, gamma: float) -> pd.Series:
    """1 - V at each delay, where V is the exact value of having waited that long."""
    hazards = (q * _CHANCES / (1 - q * (_CHANCES.cumsum() - _CHANCES))).clip(upper=1)
    rows: list[Any] = [(k, "wait", "paid", 1, hazard) for k, hazard in enumerate(hazards)]
    rows += [(k, "wait", k + 1, 0, 1 - hazard) for k, hazard in enumerate(hazards)]
    values = km.evaluate_policy(km.tasks.Tabular(transitions=rows), gamma=gamma)["value"]
    return 1 - values[: len(hazards)].set_axis(_DELAYS)
