"""Maps of values and policies, for grids and pools."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Circle

from kamin.catalogue import AnyTask, find_task
from kamin.errors import InputError
from kamin.report.style import GREY, ORANGE, panels
from kamin.tasks import Grid
from kamin.tasks.sequential.grid import STEPS

MOST_MARKED = 2500  # cells of a grid that get letters and arrows


def plot_grid(task: AnyTask, values: pd.DataFrame, ax: Any = None, *, phase: int = 1) -> Any:
    """Draw a grid's values, with an arrow for each best action. Returns the axes.

    `values` has a row for each state, a column `value`, and for arrows `best`, as the table of
    `kamin.policy_iteration` does.
    """
    grid = find_task(task)
    if not isinstance(grid, Grid):
        raise InputError("Only a grid can be drawn as a map.")
    ax, cells = ax or panels(1, 6.5, 4.2)[1][0], grid.maps()[phase - 1]
    place = values.index.str.extract(r"r(\d+)c(\d+)").to_numpy(int)
    surface = np.full(cells.shape, np.nan)
    surface[*(place - 1).T] = values["value"]
    surface[~np.isin(cells, [".", "S"])] = np.nan
    extent = 0.5, cells.shape[1] + 0.5, len(cells) + 0.5, 0.5
    ax.imshow(cells == "#", "Greys", vmin=0, vmax=1.4, extent=extent)
    image = ax.imshow(surface, "viridis", extent=extent, alpha=0.8)
    ax.figure.colorbar(image, ax=ax, label="value", shrink=0.7)
    ax.set(xlabel="column", ylabel="row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True)
    if cells.size <= MOST_MARKED:
        for row, column in np.argwhere(~np.isin(cells, [".", "#"])):
            ax.text(column + 0.58, row + 0.58, cells[row, column], va="top", weight="bold")
        is_open = np.isfinite(surface[*(place - 1).T])
        for action, (down, right) in STEPS.items() if "best" in values else ():
            y, x = place[is_open & values["best"].str.contains(action).to_numpy(bool)].T
            ax.quiver(x, y, right + 0 * x, down + 0 * y, angles="xy", scale_units="xy", scale=2.6)
    return ax


def draw_pool(ax: Any, platform: Any) -> None:
    """The textbook's pool, of radius 1."""
    ax.add_patch(Circle((0, 0), 1, fill=False, color=GREY))
    ax.add_patch(Circle(platform, 0.05, fill=False, color=ORANGE, zorder=5, lw=1.5))
    ax.set(xlim=(-1.04, 1.04), ylim=(-1.04, 1.04), xticks=[-1, 0, 1], yticks=[-1, 0, 1], aspect=1)
    ax.set(xlabel="x (m)", ylabel="y (m)")


def pool_points(across: int) -> tuple[np.ndarray, np.ndarray]:
    """x and y of a square lattice over a pool of radius 1, with NaN outside it."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, across)] * 2)
    return np.where(np.hypot(x, y) <= 1, x, np.nan), y
