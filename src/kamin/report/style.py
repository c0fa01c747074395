"""One look for every picture. None uses pyplot, so a user's figures and backend are left alone."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = BLUE, ORANGE, *_ = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
GREY = "#777777"


def panels(
    count: int, width: float, height: float, share_y: bool = False
) -> tuple[Figure, list[Any]]:
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure = Figure((width * across, height * down), dpi=150, layout="constrained")
    axes: list[Any] = []
    for i in range(count):
        axes.append(
            figure.add_subplot(down, across, i + 1, sharey=axes[0] if i and share_y else None)
        )
        axes[-1].spines[["top", "right"]].set_visible(False)
    return figure, axes


def line_style(index: int) -> dict[str, Any]:
    dashes = ("-", "--", ":")[index // len(COLOURS) % 3]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes}


def plain(text: object) -> str:
    """A user's label, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")
