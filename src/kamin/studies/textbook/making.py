"""Running figures, and writing their pictures, numbers and page."""

import inspect
import io
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from kamin.data.options import as_list
from kamin.errors import InputError, unknown, whole_number
from kamin.io.output import Writer, check_folder, save_folder
from kamin.io.run_file import Holds
from kamin.io.write_table import write_table
from kamin.parallel.progress import progress_bar, quiet
from kamin.report.style import GREY
from kamin.studies.textbook.figures import Entry, entries
from kamin.version import __version__

PAGE, NUMBERS = "index.html", "numbers.csv"


def textbook(
    figures: str | Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Compute the textbook's figures, and return each of their numbers beside the expected one.

    Args:
        figures: names such as "acquisition", or the book's numbers such as "9.1". By default all.
        out: a folder for a picture of each, `numbers.csv` and the page `index.html`.
        set: other values, for every figure that has the parameter, or for one: "bees:beta".
            `expected` and `holds` are then empty.
        seed: decides the random draws.
        progress: whether to show a bar on standard error.
    """
    chosen, seed = _chosen(as_list(figures)), whole_number("seed", seed, least=0)
    values = _values(chosen, set or {})
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_folder(folder, Holds.TEXTBOOK, [PAGE, NUMBERS, *(entry.file for entry in chosen)])
    pictures, rows = {}, []
    with progress_bar("Textbook" if progress else None, len(chosen)) as bar, quiet():
        for entry, own in zip(chosen, values, strict=True):
            bar.set_description_str(entry.name)
            with np.errstate(all="ignore"):  # a student may well ask for a rate that diverges
                pictures[entry.file], found = _drawn(entry, seed, own, render=bool(folder))
                rows += [(entry.name, *row) for row in entry.compared(found)]
            bar.update()
    table = pd.DataFrame(rows, columns=["figure", "quantity", "value", "expected", "tolerance"])
    holds = (table["value"] - table["expected"]).abs() <= table["tolerance"]
    table.insert(4, "holds", holds.astype("boolean"))
    if set:
        table = table.assign(expected=np.nan, holds=holds.astype("boolean").mask(True | holds))
        table["tolerance"] = np.nan
    if folder:
        pictures[PAGE] = _page(chosen, values, table, seed).encode()
        files: dict[str, Writer] = {
            n: partial(Path.write_bytes, data=p) for n, p in pictures.items()
        }
        record: dict[str, Any] = {"holds": Holds.TEXTBOOK, "seed": seed}
        record["figures"] = {entry.name: own for entry, own in zip(chosen, values, strict=True)}
        save_folder(folder, files | {NUMBERS: partial(write_table, table)}, record)
    return table


def _chosen(names: Sequence[str]) -> list[Entry]:
    known = entries()
    known |= {entry.book: entry for entry in known.values() if entry.book}
    keys = [name.lower().replace("-", "_") for name in names]
    for key in keys:
        if key not in known:
            raise unknown("figure", key, known)
    return list({known[key].name: known[key] for key in keys or known}.values())


def _values(chosen: Sequence[Entry], given: Mapping[str, Any]) -> list[dict[str, float]]:
    values = [entry.defaults for entry in chosen]
    for key, value in sorted(given.items(), key=lambda item: ":" in item[0]):
        scope, _, name = key.rpartition(":")
        names = [entry.name for entry in (_chosen([scope]) if scope else chosen)]
        meant = [own for entry, own in zip(chosen, values, strict=True) if entry.name in names]
        if not any(name in own for own in meant):
            known = dict.fromkeys(name for own in meant for name in own)
            raise unknown("parameter of these figures named", name, known)
        number = pd.to_numeric(value, errors="coerce")
        if np.ndim(number) or not np.isfinite(number):
            raise InputError(f"{name} must be one number, not {value!r}.")
        for own in meant:
            own.update({name: np.asarray(number).item()} if name in own else {})
    return values


def _drawn(
    entry: Entry, seed: int, values: dict[str, float], render: bool
) -> tuple[bytes, dict[str, Any]]:
    """A picture's file, and the figure's quantities."""
    (down, across), (width, height) = entry.panels, entry.size
    figure = Figure(
        (across * width, down * height + 0.3), 90 if entry.moves else 130, layout="constrained"
    )
    axes = figure.subplots(down, across)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    legend = entry.legend(values)
    each = max(1, int(across * width / 1.9))
    lines = ["      ".join(legend[i : i + each]) for i in range(0, len(legend), each)]
    figure.supxlabel("\n".join(lines), fontsize="small", color=GREY)
    try:
        found = entry.draw(axes, seed, **values)
        if entry.moves:
            return _animation(figure, found) if render else b"", {}
        found = found | entry.more_numbers(seed, values)
    except InputError as error:
        raise InputError(f"In the figure {entry.name}: {error}") from None
    for ax in figure.axes:
        if ax.get_legend_handles_labels()[1] and not ax.get_legend():
            ax.legend(frameon=False, fontsize="small")
        ax.title.set_fontsize("medium")
    file = io.BytesIO()
    if render:
        figure.savefig(file, format="png")
    return file.getvalue(), found


def _animation(figure: Figure, moves: Any) -> bytes:
    """A GIF with a frame for each time that `moves` yields."""
    canvas, frames = FigureCanvasAgg(figure), []
    for _ in moves:
        canvas.draw()  # type: ignore[no-untyped-call]
        figure.set_layout_engine("none")  # so that the axes hold still
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        frames.append(Image.fromarray(pixels[..., :3]).quantize(128))
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=100, loop=0)
    return file.getvalue()


def _page(
    chosen: Sequence[Entry], values: Sequence[dict[str, float]], table: pd.DataFrame, seed: int
) -> str:
    figures = [
        {
            "entry": entry,
            "legend": entry.legend(own),
            "code": inspect.getsource(entry.draw),
            "numbers": table[table["figure"] == entry.name].drop(columns="figure"),
        }
        for entry, own in zip(chosen, values, strict=True)
    ]
    loader = jinja2.PackageLoader("kamin.studies.textbook", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
    return template.render(figures=figures, summary=summary(table), seed=seed, version=__version__)


def summary(table: pd.DataFrame) -> str:
    if table["holds"].isna().all():
        computed = f"{len(table):,} numbers were computed."
        if table.empty:
            return computed
        return f"{computed} Parameters were changed, so none is compared with the book's."
    lines = [f"{table['holds'].sum():,} of {len(table):,} numbers hold."]
    lines += [
        f"{r.figure}: {r.quantity} is {r.value:.6g}, not {r.expected:g} ± {r.tolerance:g}."
        for r in table[~table["holds"]].itertuples()
    ]
    return "\n".join(lines)
