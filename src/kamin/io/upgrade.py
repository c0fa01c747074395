"""Bringing a stored record up to today's format. Nothing else knows of earlier ones."""

import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kamin.io.write_table import read_written_header, read_written_table
from kamin.version import FORMAT_VERSION

Run = dict[str, Any]


def upgrade(run: Run, file: Callable[[str], Path]) -> Run:
    """A `run.json` as this version would have written it. `file` finds the folder's others."""
    if run.get("format_version", 1) == 1:
        if "settings" in run and "data" in run:
            run = _fit_of_format_1(run, file)
        elif run["holds"] == "recovery":
            for model in run["settings"]["models"].values():
                model["free"] = {n: _free(own, "") for n, own in model["free"].items()}
    return run | {"format_version": FORMAT_VERSION}


def kind_of(run: Run) -> str:
    """What a folder holds. In format 1, only checks, recoveries and events said so."""
    if "holds" in run:
        return str(run["holds"])
    signs = {"scorecard.csv": "scorecard", "numbers.csv": "textbook", "tracks.csv": "tracks"}
    for name, kind in (signs | {"study.csv": "demo"}).items():
        if name in run["files"]:
            return kind
    return "comparison" if "compared" in run["settings"] else "fit"


def _fit_of_format_1(run: Run, file: Callable[[str], Path]) -> Run:
    """A model's record leant on the fit's settings, and on what the tables showed."""
    settings = {"why_method": "", "labels": []} | run["settings"]
    header = read_written_header(file("trials.csv"))
    latents_begin = max(
        i for i, name in enumerate(header) if re.fullmatch(r"model(_replay)*", name)
    )
    subjects = read_written_table(file("subjects.csv"), ["model", "flags"])
    models = {}
    for name, stored in settings["models"].items():
        model = {key: settings[key] for key in ("method", "by", "labels", "reading")} | stored
        flags = subjects["flags"][subjects["model"] == name]
        models[name] = model | {
            "kamin_version": run["kamin_version"],
            "free": {n: _free(own, model["method"]) for n, own in model["free"].items()},
            "reading": _reading(model["reading"], run["data"], header[:latents_begin]),
            "inputs": header[:latents_begin],
            "flags": dict(Counter(flag for text in flags for flag in text.split("; ") if flag)),
        }
    return (
        {"scored_sha256": run["data_sha256"]}
        | run
        | {
            "settings": settings | {"models": models},
            "data": {"carry": settings["reading"].get("carry", False)} | run["data"],
        }
    )


def _reading(stated: Run, data: Run, inputs: list[str]) -> Run:
    """Only the user's options were kept. What the paths of files had said is found from the rest.

    The reading has no `columns`, so they are proposed again when the trials are first read.
    """
    path_columns = {}
    for role in ("subject", "session"):
        if data["roles"].get(role) in ([role], [f"path_{role}"]):
            path_columns[role] = data["roles"][role][0]
    if re.match(r"[\d,]+ files in ", data["source"]):
        path_columns["file"] = "path_file" if "path_file" in inputs else "file"
    present = {name: column for name, column in path_columns.items() if column in inputs}
    return {"stated": stated, "path_columns": present, "carry": stated.get("carry", False)}


def _free(stored: Run, method: str) -> Run:
    """It was not kept which bounds and priors the user had given, so those in force stand in."""
    limits = sum(math.isfinite(float(bound)) for bound in stored["bounds"])
    free = {"link": ("identity", "log", "logit")[limits]} | stored
    stated = ["bounds"] if method != "mle" or free["link"] == "logit" else []
    if method != "mle" and not free["prior"].startswith("scipy"):
        stated.append("prior")
    return free | {"stated": stated}
