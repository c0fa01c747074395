"""Pictures of a predictive check and of a recovery. They are called as those of a fit are."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kamin.analysis.checks.check import Check
from kamin.analysis.recovery.result import MATRICES, Recovery
from kamin.errors import InputError
from kamin.report.plots import figure_of, named, scale_for
from kamin.report.style import BLUE, COLOURS, GREY, axes, legend, line_style, plain, short

MOST_DOTS = 1000


def plot_check(
    check: Check, statistic: str | None = None, model: str | None = None, ax: Any = None
) -> Figure:
    """The data as dots, on the mean and central 95% of each model's simulations.

    A statistic with several conditions is drawn for one model, by default the first.
    """
    table = check.statistics
    table = table[table["statistic"] == named("statistic", statistic, table["statistic"])]
    by = "condition" if table["condition"].nunique() > 1 else "model"
    if model or by == "condition":
        table = table[table["model"] == named("model", model, table["model"])]
    x, levels = pd.to_numeric(table["level"], errors="coerce"), list(table["level"].unique())
    if not (is_curve := x.notna().all() and len(levels) > 3):
        x = table["level"].map(levels.index)
    ax, parts, handles = axes(ax), dict(list(table.assign(x=x).groupby(by, sort=False))), []
    for i, part in enumerate(part.sort_values("x") for part in parts.values()):
        look, at = line_style(i), part["x"].to_numpy(float)
        if is_curve:
            ax.fill_between(at, part["low"], part["high"], color=look["color"], alpha=0.2, lw=0)
            handles += ax.plot(at, part["mean"], linewidth=1.2, **look)
        else:
            at = at + 0.6 * ((i + 0.5) / len(parts) - 0.5)
            ax.vlines(at, part["low"], part["high"], look["color"], linewidth=8, alpha=0.35)
            handles += ax.plot(at, part["mean"], "_", markersize=8, mew=2, color=look["color"])
        colour = look["color"] if by == "condition" else "black"
        dots = ax.plot(at, part["observed"], "o", markersize=3, color=colour, zorder=3)
    if is_curve:
        ax.xaxis.get_major_locator().set_params(integer=True)
    else:
        labels = [
            plain(
                textwrap.fill(
                    short(level, 24),
                    max(40 // len(levels), 4),
                    break_on_hyphens=False,
                    max_lines=2,
                    placeholder="…",
                )
            )
            for level in levels
        ]
        ax.set_xticks(range(len(levels)), labels, fontsize="small")
        ax.set_xlim(-0.5, len(levels) - 0.5)
    first, names = table.iloc[0], list(parts)
    title = first["statistic"]
    if by == "model":
        handles, names = [*dots, *handles], ["data", *names]
        if first["condition"]:
            title += f", {first['condition']}"
    legend(ax, handles, names)
    ax.set(xlabel=plain(first["axis"]), ylabel=plain(short(title, 40)))
    return figure_of(ax)


def plot_recovery(
    recovery: Recovery, parameter: str | None = None, model: str | None = None, ax: Any = None
) -> Figure:
    """Recovered against true values, in the largest studies."""
    table = recovery.estimates
    table = table[table["model"] == named("model", model, table["model"])]
    table = table[table["parameter"] == (name := named("parameter", parameter, table["parameter"]))]
    table = table[table["subjects"] == table["subjects"].max()][:MOST_DOTS]
    ax, both = axes(ax, 3.4, 3.2), pd.concat([table["true"], table["recovered"]])
    scale_for(both, ax.xaxis, ax.yaxis)
    ax.plot(*[[both.min(), both.max()]] * 2, color=GREY, linewidth=0.8)
    ax.plot(table["true"], table["recovered"], "o", color=BLUE, alpha=0.5, markersize=3.5, mew=0)
    ax.set(xlabel=plain(f"true {name}"), ylabel=plain(f"recovered {name}"))
    return figure_of(ax)


def plot_confusion(
    recovery: Recovery, values: str = "confusion", level: str = "subject", ax: Any = None
) -> Figure:
    """The "confusion" or "inversion" matrix, over each "subject" or each whole "study"."""
    if not len(recovery.confusion):
        raise InputError("A confusion matrix needs a recovery of two or more models.")
    level = named("level", level, recovery.confusion["level"])
    matrix = recovery.matrix(named("matrix", values, MATRICES), level)
    ax, count = axes(ax, 2.6 + 0.5 * len(matrix), 2 + 0.5 * len(matrix)), len(matrix)
    ax.pcolormesh(matrix.fillna(0), cmap="Blues", vmin=0, vmax=1.15, edgecolor="white")
    for (row, column), share in np.ndenumerate(matrix.to_numpy()):
        text, colour = (
            "" if np.isnan(share) else f"{share:.2f}",
            "white" if share > 0.7 else "black",
        )
        ax.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center", size="small")
    labels = [plain(short(name, 22)) for name in matrix.index]
    ax.set_xticks(np.arange(count) + 0.5, labels, rotation=35, ha="right", rotation_mode="anchor")
    ax.set_yticks(np.arange(count) + 0.5, labels)
    ax.set(xlabel="selected", ylabel="generated", ylim=(count, 0))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure_of(ax)


def plot_power(recovery: Recovery, model: str | None = None, ax: Any = None) -> Figure:
    """How often each effect is found, by the size of the study, with one standard error."""
    table = recovery.power
    table = table[table["model"] == named("model with an effect", model, table["model"])]
    ax, handles, labels = axes(ax), [], []
    ax.axhline(0.8, color=GREY, linewidth=0.8, linestyle=":")
    for i, ((name, term), own) in enumerate(table.groupby(["parameter", "term"], sort=False)):
        look = line_style(i) | {"marker": "os^vD<"[i % len(COLOURS)], "markersize": 4}
        handles.append(ax.errorbar(own["subjects"], own["power"], own["se"], **look)[0])
        labels.append(f"{name}: {term} = {own['true'].iloc[0]:.2g}")
    legend(ax, handles, labels)
    ax.set_xticks(table["subjects"].unique())
    ax.set(
        xlabel="subjects in the study", ylabel="share of studies that find it", ylim=(-0.02, 1.02)
    )
    return figure_of(ax)
