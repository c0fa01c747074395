"""Pictures of estimates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kamin.report.style import BLUE, GREY, ORANGE, panels, plain


def _is_wide(values: pd.Series) -> bool:
    """Whether values are positive and span more than a rate does, so that a log axis suits them."""
    return bool(values.min() > 0 and values.max() > max(10 * values.min(), 1))


def estimates_figure(subjects: pd.DataFrame, parameters: Sequence[str]) -> Figure:
    """A histogram of each parameter's estimates, with the flagged fits in their own colour."""
    figure, axes = panels(len(parameters), 3.0, 2.4)
    for ax, name in zip(axes, parameters, strict=True):
        values = subjects[name].dropna()
        flagged = subjects["flags"][values.index] != ""
        bins = int(np.clip(np.sqrt(len(values)), 8, 30))
        if _is_wide(values):
            ax.set_xscale("log")
        edges = np.geomspace(values.min(), values.max(), bins + 1) if _is_wide(values) else bins
        groups = [values[~flagged], values[flagged]]
        ax.hist(groups, edges, stacked=True, color=[BLUE, ORANGE], label=["not flagged", "flagged"])
        ax.set(xlabel=plain(name), ylabel="fits")
        ax.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def recovery_figure(true: pd.DataFrame, recovered: pd.DataFrame) -> Figure:
    """Recovered against true values, for each column of `true`."""
    figure, axes = panels(len(true.columns), 3.6, 3.6)
    for ax, name in zip(axes, true, strict=True):
        x, y = true[name], recovered[name]
        ends = [min(x.min(), y.min()), max(x.max(), y.max())]
        ax.plot(ends, ends, color=GREY, linewidth=1)
        ax.scatter(x, y, s=14, color=BLUE, alpha=0.75, linewidths=0)
        ax.set(xlabel=f"true {name}", ylabel=f"recovered {name}")
        ax.set_title(f"r = {x.corr(y):.2f}", loc="left", fontsize="medium")
    return figure
