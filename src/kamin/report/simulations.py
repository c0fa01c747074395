"""The picture that fits a simulation: choices, strengths, or errors over time and trials."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kamin.catalogue import AnyTask
from kamin.errors import InputError
from kamin.report.style import GREY, line_style, panels, plain
from kamin.report.time_course import step_columns

MOST_PANELS = 24
MOST_LINES = 18


def plot_simulation(table: pd.DataFrame, task: AnyTask | None = None) -> Figure:
    """Draw a simulated table, averaged over the subjects of each group and point of a grid."""
    strengths = [name for name in table if name.startswith("strength_")][:MOST_LINES]
    errors, parts = step_columns(table, "error"), _parts(table)
    figure, axes = panels(len(parts), 6.5 if len(parts) == 1 else 4.4, 3.3, share_y=not errors)
    if errors:
        surfaces = [part.groupby("trial")[errors].mean() for part in parts.values()]
        reach = max(np.nanmax(np.abs(surface.to_numpy()), initial=1e-9) for surface in surfaces)
        for ax, part, surface in zip(axes, parts.values(), surfaces, strict=True):
            image = _surface(ax, part, surface, reach)
        figure.colorbar(image, ax=axes, label="prediction error")
    else:
        for ax, part in zip(axes, parts.values(), strict=True):
            _lines(ax, part, strengths)
        if len(axes[0].get_legend_handles_labels()[1]) > 1 or strengths:
            legend = axes[0].get_legend_handles_labels()
            figure.legend(
                *legend,
                title="cue" if strengths else None,
                loc="outside right upper",
                frameon=False,
            )
    for ax, title in zip(axes, parts, strict=True):
        ax.set_title(plain(title), loc="left", fontsize="medium", pad=16)
    return figure


def _parts(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A panel for each group, and for each value of a parameter that was set on a grid."""
    grid = [c for c in table if c.startswith("true_") and 1 < table[c].nunique() <= 6]
    keys = ["group"] * ("group" in table and table["group"].nunique() > 1)
    if keys:
        grid = [c for c in grid if table.groupby("group", observed=True)[c].nunique().max() > 1]
    if not keys + grid:
        return {"": table}
    parts = {}
    for values, part in table.groupby(keys + grid, observed=True, sort=False):
        settings = [f"{c[5:]} = {v:.3g}" for c, v in zip(grid, values[len(keys) :], strict=True)]
        parts[", ".join([*values[: len(keys)], *settings])] = part
    if len(parts) > MOST_PANELS:
        raise InputError(
            f"A plot has up to {MOST_PANELS} panels, not {len(parts)}. Simulate fewer."
        )
    return parts


def _lines(ax: Any, part: pd.DataFrame, strengths: list[str]) -> None:
    if "choice" in part:
        lines = pd.crosstab(part["trial"], part["choice"], normalize="index", dropna=False)
        lines = lines.add_prefix("option ").iloc[:, :MOST_LINES]
        ax.set(ylabel="share of choices", ylim=(0, 1))
    else:
        names = strengths or ["prediction" if "prediction" in part else "log_lik"]
        lines = (
            part.groupby("trial")[names]
            .mean()
            .rename(columns=lambda n: n.removeprefix("strength_"))
        )
        ax.set(ylabel="strength before the trial" if strengths else names[0])
        ax.axhline(0, color=GREY, linewidth=0.5)
    for i, name in enumerate(lines):
        # Later lines are thinner, so that cues with equal strengths stay visible.
        width = 1.2 if "choice" in part else 3.0 - 2.0 * i / max(lines.shape[1] - 1, 1)
        ax.plot(lines[name], label=plain(name), linewidth=width, **line_style(i))
    ax.set_xlabel("trial")
    ax.xaxis.get_major_locator().set_params(integer=True)
    for start, end, label in _phases(part, len(lines)):
        ax.axvline(start, color=GREY, linewidth=0.6, linestyle=":")
        ax.text(
            (start + end) / 2,
            1.01,
            label,
            transform=ax.get_xaxis_transform(),
            ha="center",
            fontsize=8,
        )


def _surface(ax: Any, part: pd.DataFrame, surface: pd.DataFrame, reach: float) -> Any:
    extent = (0.5, surface.shape[1] + 0.5, 0.5, len(surface) + 0.5)
    image = ax.imshow(
        surface, "RdBu_r", vmin=-reach, vmax=reach, origin="lower", aspect="auto", extent=extent,
        interpolation="nearest",
    )  # fmt: skip
    ax.set(xlabel="step within the trial", ylabel="trial")
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True)
    for start, end, label in _phases(part, len(surface)):
        ax.axhline(start, color=GREY, linewidth=0.6, linestyle=":")
        place = ax.get_yaxis_transform()
        ax.text(
            1.01, (start + end) / 2, label, transform=place, va="center", fontsize=8, rotation=90
        )
    return image


def _phases(part: pd.DataFrame, trials: int) -> list[tuple[float, float, str]]:
    """Where each phase starts and ends, and its trial types or, lacking room, its number."""
    found = []
    for number, rows in part.groupby("phase") if "phase" in part else ():
        start, end = rows["trial"].min() - 0.5, rows["trial"].max() + 0.5
        label = "/".join(sorted(rows["trial_type"].unique()))
        found.append(
            (
                start,
                end,
                plain(label if len(label) <= max(2, 45 * (end - start) / trials) else number),
            )
        )
    return found
