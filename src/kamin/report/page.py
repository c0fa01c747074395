"""A fit, a recovery or a predictive check as one self-contained HTML page."""

import base64
import html
import io
import logging
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from kamin.analysis.checks.check import Check, check
from kamin.analysis.recorded import effect_rows, models_of
from kamin.analysis.recovery.result import Recovery
from kamin.catalogue import AnyModel, find_model
from kamin.errors import InputError, listing
from kamin.report import check_plots, methods, plots, words
from kamin.report.series import Trials
from kamin.report.style import COLOURS, Picture, axes
from kamin.results.fit import Fit
from kamin.results.summary import CRITERIA, values_text

MOST_ROWS = 100  # of a table on the page; the CSV files have them all
MOST_PICTURES = 12  # in a section
MOST_CHECKED = 3  # models
SIMULATED_TRIALS = 1_500_000  # for each model, beyond which the check takes only some subjects


def page(result: Fit | Recovery | Check, **checking: Any) -> str:
    """`checking` has keywords for `check`, which the page of a fit runs itself, and `model`."""
    try:
        return _page(result, checking)
    except Exception as error:  # results that took long must not be lost to a picture
        warnings.warn(f"report.html has only the summary: {error!r}", RuntimeWarning, stacklevel=2)
        return f'<!doctype html><meta charset="utf-8"><pre>{html.escape(str(result))}</pre>'


def _page(result: Fit | Recovery | Check, checking: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kamin.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"number": words.number, "listing": listing, "values": values_text}
    templates.globals |= {"picture": _picture, "plots": plots, "check_plots": check_plots}
    templates.globals |= {"most_rows": MOST_ROWS, "most_pictures": MOST_PICTURES}
    if isinstance(result, Fit):
        name, context = "fit", _of_fit(result, checking)
    elif isinstance(result, Recovery):
        name, context = "recovery", _of_recovery(result)
    else:
        name, context = "check", _of_check(result)
    cited = [*context["methods"], *(own["citation"] for own in context.get("about", {}).values())]
    return templates.get_template(f"{name}.html").render(
        context,
        run=result.run,
        settings=result.run["settings"],
        references=methods.references(cited),
    )


def _picture(plot: Callable[..., Any], *arguments: Any, rows: int = 0, **more: Any) -> str:
    """A plot as an SVG image. `rows` asks for a wide one, with that many lines of labels."""
    size = (4.4, 0.75 + 0.3 * rows) if rows else (3.7, 2.9)
    figure, buffer = Picture(size, layout="constrained" if rows else None), io.BytesIO()
    look = {"svg.fonttype": "none", "svg.hashsalt": "kamin", "font.size": 9.5, "text.usetex": False}
    with matplotlib.rc_context(look), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has the fonts
        # Working out the margins would double the time.
        ax = axes(figure.add_subplot() if rows else figure.add_axes((0.18, 0.17, 0.78, 0.67)))
        ax.locator_params(nbins=5)
        plot(*arguments, ax=ax, **more).savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _attempt(work: Callable[[], Any]) -> tuple[Any, str]:
    """A part of the page, or why it is missing."""
    try:
        return work(), ""
    except InputError as error:
        return None, str(error)


def _of_fit(fit: Fit, checking: Mapping[str, Any]) -> dict[str, Any]:
    names, records = list(fit.comparison["model"]), fit.run["settings"]["models"]
    own, checking = checking.get("model"), {k: v for k, v in checking.items() if k != "model"}
    models = dict(zip(names, names, strict=True)) | (models_of(fit, own) if own else {})
    checked, no_check = _attempt(lambda: _quick_check(fit, list(models.values()), checking))
    trials, no_trials = _attempt(lambda: Trials.of(fit, models[names[0]]))
    keys = ["subject", *fit.run["settings"]["by"]]
    subjects = {name: fit.subjects[fit.subjects["model"] == name] for name in names}
    best = subjects[names[0]].set_index("subject")[[*records[names[0]]["free"], "flags"]]
    attention = list(words.fit_attention(fit, checked))
    if no_check and any(checking.values()):
        attention.insert(0, f"The predictive check could not be run. {no_check}")
        logging.getLogger("kamin").warning(attention[0])
    return {
        "fit": fit,
        "answer": list(words.fit_answer(fit, checked)),
        "attention": attention,
        "criterion": CRITERIA[fit.comparison["ranked_by"][0]],
        "effects": effect_rows(fit.group),
        "subjects": {n: _flagged_first(subjects[n], [*keys, *records[n]["free"]]) for n in names},
        "check": checked,
        "no_check": no_check,
        "trials": trials,
        "no_trials": no_trials,
        "viewer": trials and trials.packed() | {"colours": COLOURS, "captions": _captions(best)},
        "about": {name: _about(fit, name, models[name]) for name in names},
        "methods": list(methods.fit_methods(fit, checked)),
    }


def _quick_check(fit: Fit, models: list[AnyModel], checking: Mapping[str, Any]) -> Check:
    data = fit.run["data"]
    rows = data["scored"] + data["missed"] + data["not_scored"]
    replicates = min(max(SIMULATED_TRIALS // rows, 40), 100)
    return check(
        fit,
        models[:MOST_CHECKED],
        replicates=replicates,
        subjects=max(1, SIMULATED_TRIALS * data["subjects"] // (rows * replicates)),
        seed=fit.run["seed"],
        **checking,
    )


def _about(fit: Fit, name: str, given: AnyModel) -> dict[str, Any]:
    """What only the model's own code can say, if that is at hand."""
    found, _ = _attempt(lambda: find_model(models_of(fit, given)[name]))
    if not found:
        return {"citation": "", "equations": "", "meanings": {}}
    model, free = found.model, fit.run["settings"]["models"][name]["free"]
    meanings = {parameter: model.parameter(parameter).doc for parameter in free}
    return {"citation": model.citation, "equations": methods.equations(model), "meanings": meanings}


def _flagged_first(own: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    shown = own[[*columns, "log_lik", "n_trials", "flags"]]
    return shown.sort_values("flags", key=lambda flags: flags == "", kind="stable")


def _captions(own: pd.DataFrame) -> list[list[str]]:
    """Each subject's label and estimates, if it has one set of them."""
    if not own.index.is_unique:
        return []
    names, rows = own.columns[:-1], own.itertuples(name=None)
    return [
        [subject, ", ".join(filter(None, [*map("{} {:.3g}".format, names, values), flags]))]
        for subject, *values, flags in rows
    ][:3000]


def _of_recovery(recovery: Recovery) -> dict[str, Any]:
    return {
        "recovery": recovery,
        "answer": list(words.recovery_answer(recovery)),
        "attention": list(dict.fromkeys(words.recovery_attention(recovery))),
        "methods": list(methods.recovery_methods(recovery)),
    }


def _of_check(checked: Check) -> dict[str, Any]:
    settings = checked.run["settings"]
    return {
        "check": checked,
        "answer": [words.check_answer(checked, m) for m in checked.statistics["model"].unique()],
        "attention": settings["notes"],
        "methods": [methods.check_methods(checked, settings["drawn"])],
    }
