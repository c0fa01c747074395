"""A fit as one self-contained HTML page."""

import base64
import io

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from kamin.inference.result import Fit
from kamin.report.plots import estimates_figure

MOST_ROWS = 200  # of a table on the page; the CSV files have them all


def page(fit: Fit) -> str:
    sections = []
    for name, model in fit.run["settings"]["models"].items():
        own = fit.subjects[fit.subjects["model"] == name].dropna(axis=1, how="all")
        free = [parameter for parameter in model["free"] if parameter in own]
        shown = ["subject", *fit.run["settings"]["by"], *free, "log_lik", "n_trials", "flags"]
        picture = _embedded(estimates_figure(own, free)) if free and len(own) > 1 else None
        rows = own.reindex(columns=shown).sort_values("flags", key=lambda f: f == "", kind="stable")
        table = _html(rows[:MOST_ROWS])
        sections.append(
            {"name": name, "picture": picture, "table": table, "count": len(own), **model}
        )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kamin.report", "."), autoescape=True
    )
    return templates.get_template("page.html").render(
        summary=str(fit), run=fit.run, sections=sections, most=MOST_ROWS
    )


def _html(table: pd.DataFrame) -> str:
    return str(
        table.to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format, escape=True)
    )


def _embedded(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return base64.b64encode(buffer.getvalue()).decode()
