"""The scorecard of phenomena as a picture."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from kamin.report.style import GREY, Picture, plain


def scorecard_figure(card: pd.DataFrame, ax: Any = None) -> Figure:
    """A dot where a model shows a phenomenon, on a shade for the share of draws that do."""
    models = list(card["model"].unique())
    first = card[card["model"] == models[0]]
    shape = len(models), len(first)
    shown = card["shown"].to_numpy(float, na_value=np.nan).reshape(shape).T
    share = card["share"].to_numpy(float).reshape(shape).T

    size = max(5.6 + 0.36 * len(models), 7.5), 3.6 + 0.18 * len(first)
    ax = ax or Picture(size, dpi=130, layout="constrained").add_subplot()
    figure: Figure = ax.figure
    shades = LinearSegmentedColormap.from_list("share", ["#ffffff", "#56b4e9"])
    image = ax.imshow(share, shades, vmin=0, vmax=1, aspect="auto")
    for marked, colour, marker in ((shown == 1, "black", "o"), (np.isnan(shown), GREY, "_")):
        rows, columns = np.nonzero(marked)
        ax.scatter(columns, rows, s=18, color=colour, marker=marker, linewidths=1)

    counts = zip(models, np.nansum(shown, axis=0), np.isfinite(shown).sum(axis=0), strict=True)
    labels = [plain(f"{m.replace('representation=', '')}  {n:.0f}/{of}") for m, n, of in counts]
    ax.set_xticks(range(len(models)), labels, rotation=90, fontsize=8)
    ax.set_yticks(
        range(len(first)), [plain(n.replace("_", " ")) for n in first["phenomenon"]], fontsize=8
    )
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.vlines(np.arange(1, len(models)) - 0.5, -0.5, len(first) - 0.5, "#dddddd", linewidth=0.5)
    families = first["family"].tolist()
    for row, family in enumerate(families):
        if row == 0 or family != families[row - 1]:
            ax.axhline(row - 0.5, color=GREY, linewidth=0.6)
            ax.text(
                1.02,
                row,
                plain(family.replace("_", " ")),
                transform=ax.get_yaxis_transform(),
                va="center",
                fontsize=8,
            )
    figure.colorbar(
        image, ax=ax, location="bottom", fraction=0.12 / size[1], aspect=30, pad=0.15 / size[1]
    ).set_label(
        "shade: share of plausible parameter values that show it\n"
        "dot: shown at the defaults;  dash: needs a real-time model",
        fontsize=8,
    )
    return figure
