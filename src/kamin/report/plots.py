"""Pictures, drawn without pyplot so that they leave a user's own figures and backend alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"  # safe for colour-blind readers


def _panels(count: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    across = min(count, 3)
    down = -(-count // across)
    figure = Figure((width * across, height * down), dpi=150, layout="constrained")
    axes = [figure.add_subplot(down, across, i + 1) for i in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _is_wide(values: pd.Series) -> bool:
    """Whether values are positive and span more than a rate does, so that a log axis suits them."""
    return bool(values.min() > 0 and values.max() > max(10 * values.min(), 1))


def estimates_figure(subjects: pd.DataFrame, parameters: Sequence[str]) -> Figure:
    """A histogram of each parameter's estimates, with the flagged fits in their own colour."""
    figure, axes = _panels(len(parameters), 3.0, 2.4)
    for ax, name in zip(axes, parameters, strict=True):
        values = subjects[name].dropna()
        flagged = subjects["flags"][values.index] != ""
        bins = int(np.clip(np.sqrt(len(values)), 8, 30))
        if _is_wide(values):
            ax.set_xscale("log")
        edges = np.geomspace(values.min(), values.max(), bins + 1) if _is_wide(values) else bins
        groups = [values[~flagged], values[flagged]]
        ax.hist(groups, edges, stacked=True, color=[BLUE, ORANGE], label=["not flagged", "flagged"])
        ax.set(xlabel=name, ylabel="fits")
        ax.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def recovery_figure(true: pd.DataFrame, recovered: pd.DataFrame) -> Figure:
    """Recovered against true values, for each column of `true`."""
    figure, axes = _panels(len(true.columns), 3.6, 3.6)
    for ax, name in zip(axes, true, strict=True):
        x, y = true[name], recovered[name]
        ends = [min(x.min(), y.min()), max(x.max(), y.max())]
        ax.plot(ends, ends, color=GREY, linewidth=1)
        ax.scatter(x, y, s=14, color=BLUE, alpha=0.75, linewidths=0)
        ax.set(xlabel=f"true {name}", ylabel=f"recovered {name}", aspect="equal")
        ax.set_title(f"r = {x.corr(y):.2f}", loc="left", fontsize="medium")
    return figure


def simulation_figure(table: pd.DataFrame) -> Figure:
    """The share of subjects that choose each option on each trial of a simulation."""
    figure, (ax,) = _panels(1, 7, 3.2)
    shares = pd.crosstab(table["trial"], table["choice"], normalize="index", dropna=False)
    for i, option in enumerate(shares):
        color = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"][i % 6]
        ax.plot(shares[option], color=color, linewidth=1.2, label=str(option).replace("$", r"\$"))
    ax.set(xlabel="trial", ylabel="share of choices", ylim=(0, 1))
    figure.legend(title="option", loc="outside right upper", frameon=False)
    return figure
