"""Comparing models that were fitted in separate runs."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kamin.errors import InputError, listing
from kamin.fitting import tables
from kamin.io.run_file import Holds
from kamin.results.display import call_text
from kamin.results.fit import HIERARCHICAL, AnyFit, Fit, as_fit
from kamin.results.score_table import comparison_table
from kamin.version import FORMAT_VERSION, __version__


def compare(fits: AnyFit | Sequence[AnyFit], *, prior_count: float = 1.0) -> Fit:
    """Join earlier fits of the same trials into one, whose `comparison` has all their models.

    A model that is in several is named after each one's folder or place, as in `delta [2]`.

    Args:
        fits: fits, or their folders.
        prior_count: the Dirichlet prior's count for each model, in random-effects selection.
    """
    command = call_text(compare, locals())
    if not 0 < prior_count < float("inf"):
        raise InputError(f"The prior count must be above 0, not {prior_count!r}.")
    given: list[Any] = list(fits) if isinstance(fits, list | tuple) else [fits]
    opened = [as_fit(fit) for fit in given]
    labels = ["" if isinstance(fit, Fit) else Path(fit).resolve().name for fit in given]
    if not all(labels) or len({*labels}) < len(labels):
        labels = [str(i + 1) for i in range(len(given))]
    everyone = [name for fit in opened for name in fit.run["settings"]["models"]]
    if len(everyone) < 2:
        raise InputError("A comparison needs at least two models. Give another fit.")
    places = [f"fit {i + 1}" if isinstance(f, Fit) else str(f) for i, f in enumerate(given)]
    for fit, place in zip(opened[1:], places[1:], strict=True):
        _check_alike(opened[0], fit, f"{places[0]} and {place}")

    names = [
        {n: f"{n} [{label}]" if everyone.count(n) > 1 else n for n in fit.run["settings"]["models"]}
        for fit, label in zip(opened, labels, strict=True)
    ]
    pairs = list(zip(opened, names, strict=True))

    def joined(table: str) -> list[pd.DataFrame]:
        # In `trials`, the name may have been taken by a column of the input.
        parts = [(getattr(fit, table), own) for fit, own in pairs]
        return [
            part.assign(
                **{(c := "model_replay" if "model_replay" in part else "model"): part[c].map(own)}
            )
            for part, own in parts
        ]

    run = _record(pairs, places, prior_count)
    settings, levels = run["settings"], [fit.run["settings"]["by"] for fit in opened]
    parameters = {name for record in settings["models"].values() for name in record["free"]}
    subjects = tables.stacked(joined("subjects"), parameters)
    if any({*by} != {*levels[0]} for by in levels):  # each level held out its own last trials
        subjects = subjects.drop(columns="cv_later", errors="ignore")
    keys = ["subject", *(name for name in levels[0] if all(name in by for by in levels))]
    return Fit(
        subjects=subjects,
        group=pd.concat(joined("group"), ignore_index=True),
        comparison=comparison_table(
            subjects, settings["models"], settings["method"], keys, prior_count
        ),
        run=run | {"command": command},
        models={own[n]: m for fit, own in pairs for n, m in fit.models.items()},
        make_trials=lambda: pd.concat(joined("trials"), ignore_index=True),
        inputs=[
            *(path for fit in opened for path in fit.inputs),
            *(p for f in given if not isinstance(f, Fit) for p in Path(f).expanduser().iterdir()),
        ],
        distributions={own[n]: d for fit, own in pairs for n, d in fit.distributions.items()},
        posteriors={own[n]: p for fit, own in pairs for n, p in fit.posteriors.items()},
    )


def _check_alike(first: Fit, other: Fit, both: str) -> None:
    runs = first.run, other.run
    methods = [run["settings"]["method"] for run in runs]
    if (methods[0] in HIERARCHICAL) != (methods[1] in HIERARCHICAL):
        raise InputError(
            f"{both} were fitted by {' and '.join(methods)}, whose scores mean different things. "
            "Fit them with the same --method."
        )
    digest = "scored_sha256" if all("scored_sha256" in run for run in runs) else "data_sha256"
    if runs[0][digest] != runs[1][digest]:
        sizes = [
            f"{r['data']['scored']:,} trials of {r['data']['subjects']:,} subjects" for r in runs
        ]
        raise InputError(
            f"{both} score different responses or trials ({listing(dict.fromkeys(sizes))}), so "
            "they cannot be compared. Fit them to the same rows."
        )


def _record(pairs: list[tuple[Fit, dict[str, str]]], places: list[str], prior_count: float) -> Any:
    run = copy.deepcopy({key: value for key, value in pairs[0][0].run.items() if key != "files"})
    each = [fit.run["settings"] for fit, _ in pairs]
    methods = {settings["method"] for settings in each}
    run["settings"] |= {
        "method": methods.pop() if len(methods) == 1 else "map" if "map" in methods else "em",
        "why_method": "",
        "by": list(dict.fromkeys(name for settings in each for name in settings["by"])),
        "labels": list(dict.fromkeys(name for own in each for name in own.get("labels", ()))),
        "compared": places,
        "prior_count": prior_count,
        "models": {
            own[name]: {key: settings[key] for key in ("method", "by", "reading")} | record
            for settings, (_, own) in zip(each, pairs, strict=True)
            for name, record in settings["models"].items()
        },
    }
    return run | {
        "format_version": FORMAT_VERSION,
        "kamin_version": __version__,
        "holds": Holds.COMPARISON,
    }
