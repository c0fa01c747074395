"""Every feature, in Python and as a command, cold and warm, on small, large and awkward inputs.

Python: CPU seconds on one core, of a first call with an empty cache and of a second one.
Command: wall seconds of the whole process on all cores, with an empty cache and then a full one.
Memory: the peak of each process. Peer: CPU seconds on one core, after any compilation.
"""

import compileall
import contextlib
import runpy
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import kamin as km
from benchmarks.measure import DATA, SHARED, cpu_seconds, run_process, two_calls
from kamin.api.report import fit_page
from kamin.catalogue import find_model
from kamin.data.dataset import open_table, read_dataset
from kamin.report.page import page

SMALL, LARGE = "23 x 170", "2,700 x 370"
MIDDLE, LONG, MANY = "270 x 370", "1 x 200,000", "20,000 x 40"
UNEQUAL, OPTIONS, TWELVE = "300 of 10 to 10,000 trials", "200 x 370, 20 options", "12 parameters"
STUDIES = {  # subjects, trials and options
    SMALL: (23, 170, 2),
    MIDDLE: (270, 370, 2),
    LARGE: (2700, 370, 2),
    LONG: (1, 200_000, 2),
    MANY: (20_000, 40, 2),
    UNEQUAL: (300, 10_000, 2),
    OPTIONS: (200, 370, 20),
}
TRUTH = {"alpha": "link_normal(-0.5, 0.7)", "beta": "link_normal(1.3, 0.4)"}
BASELINE = f"{Path(__file__).with_name('study.py')}:Sticky"  # the baseline's model, as a user's
MANY_PARAMETERS = f"{Path(__file__).with_name('twelve.py')}:Twelve"
SWIMS = DATA / "watermaze-gehring2015" / "set1"
ARENA = "type = mwm\ntime.units = s\narena.bounds = circle 100 100 135\ngoal = circle 46 113 8\n"
QUIET = {"progress": False}


class Case(NamedTuple):
    feature: str
    input: str
    call: Callable  # takes what `given` returns
    command: str = ""
    given: Callable = lambda: None  # is not timed
    peer: Callable | None = None  # returns its name and seconds


def name_of(study):
    return f"study_{list(STUDIES).index(study)}"


def file_of(study):
    """A study's CSV file, in the working folder."""
    path = Path(f"{name_of(study)}.csv")
    if not path.exists():
        table = simulated(study).filter(regex=r"^(subject|trial|choice|outcome|probability_\d+)$")
        if study == UNEQUAL:
            lengths = np.random.default_rng(0).permutation(np.geomspace(10, 10_000, 300))
            table = table[table["trial"] <= lengths[table["subject"].cat.codes]]
        km.save(table, path)
    return path


def simulated(study):
    subjects, trials, options = STUDIES[study]
    task = f"drifting(arms={options})"
    return km.simulate("delta", task, subjects=subjects, trials=trials, set=TRUTH, seed=3, **QUIET)


def table_of(study):
    return pd.read_csv(file_of(study))


def folder_of(study, model="delta"):
    path = Path(f"{name_of(study)}_{model}")
    if not path.exists():
        km.save(km.fit(model, file_of(study), method="map", **QUIET), path, report=False)
    return path


def with_pandas(files, **options):
    return "pandas.read_csv", cpu_seconds(lambda: [pd.read_csv(f, **options) for f in files], 2)[0]


@cache
def baseline():
    return runpy.run_path(str(SHARED / "bench" / "baseline.py"))


def with_numba(study):
    """The baseline's fit of up to 100 subjects, spread over the lengths, and scaled to all."""
    each = sorted((own for _, own in table_of(study).groupby("subject")), key=len)
    step = -(-len(each) // 100)
    some = each[step // 2 :: step]
    choices = [own["choice"].to_numpy(np.int32) - 1 for own in some]
    outcomes = [own["outcome"].to_numpy(float, copy=True) for own in some]
    starts = np.random.default_rng(0).normal(0, 1, (len(some), 4, 5))
    baseline()["loss"](starts[0, 0], choices[0], outcomes[0])
    seconds, _ = cpu_seconds(lambda: baseline()["fit_all"](choices, outcomes, starts))
    return "Numba and SciPy", seconds * len(each) / len(some)


def with_cpm(study):
    from benchmarks.em import MOST_ROUNDS, empirical_bayes

    table = table_of(study)
    empirical_bayes(table[table["subject"] <= 3], 10, 1)
    return "cpm", cpu_seconds(lambda: empirical_bayes(table, 10, MOST_ROUNDS))[0]


def reading(study):
    def read(path):
        model = find_model("delta").model
        return read_dataset(open_table(path, [model], {}), model, {})

    return Case(
        "read", study, read, "", partial(file_of, study), lambda: with_pandas([file_of(study)])
    )


def simulating(study):
    subjects, trials, options = STUDIES[study]
    command = f"simulate --model delta --task drifting(arms={options}) --subjects {subjects} "
    command += f"--trials {trials} " + " ".join(f"--set '{n}={v}'" for n, v in TRUTH.items())
    return Case("simulate", study, lambda _: simulated(study), command)


def replaying(study):
    replay = partial(km.replay, "delta", **QUIET)
    command = f"replay {name_of(study)}.csv --model delta"
    return Case("replay", study, replay, command, partial(table_of, study))


def fitting(method, study, model="delta", peer=None):
    starts = 4 if model == BASELINE else None
    command = f"fit {name_of(study)}.csv --model {shlex.quote(model)} --method {method}"
    return Case(
        method,
        f"{study}, {TWELVE}" if model == MANY_PARAMETERS else study,
        partial(km.fit, model, method=method, starts=starts, **QUIET),
        command + " --no-report" + " --starts 4" * bool(starts),
        partial(table_of, study),
        peer and partial(peer, study),
    )


def comparing(study):
    models = "delta", "delta+decay"
    command = f"compare {' '.join(f'{name_of(study)}_{model}' for model in models)} --no-report"
    return Case(
        "compare",
        study,
        km.compare,
        command,
        lambda: [km.load(folder_of(study, m)) for m in models],
    )


def checking(study):
    command = f"check --fit {name_of(study)}_delta --no-report"
    check = partial(km.check, **QUIET)
    return Case("check", study, check, command, lambda: km.load(folder_of(study)))


def reporting(study):
    """In Python the page alone, and as a command the fit with its page."""
    command = f"fit {name_of(study)}.csv --model delta --method map"
    return Case(
        "report", study, lambda fit: page(fit_page(fit)), command, lambda: km.load(folder_of(study))
    )


def recovering(subjects, *models):
    command = f"recover --task drifting --subjects {subjects} --studies 2 --no-report"
    return Case(
        "recover",
        f"{' and '.join(models)}, 2 studies of {subjects} x 200",
        lambda _: km.recover(list(models), "drifting", subjects=subjects, studies=2, **QUIET),
        command + "".join(f" --model {model}" for model in models),
    )


def scoring(*models):
    command = "phenomena" + "".join(f" --model {model}" for model in models)
    return Case("phenomena", ", ".join(models), lambda _: km.phenomena(models, **QUIET), command)


def drawing(*figures):
    command = f"textbook {' '.join(figures)}"
    return Case("textbook", ", ".join(figures), lambda _: km.textbook(figures, **QUIET), command)


def tracking(count):
    folder = Path(f"swims_{count}")

    def given():
        if not folder.exists():
            folder.mkdir()
            Path("arena.txt").write_text(f"{ARENA}arena.diameter = 270 cm\n")
            for i, file in enumerate(np.resize(sorted(SWIMS.iterdir()), count)):
                shutil.copy(file, folder / f"{i}_{file.name}")

    return Case(
        "tracks",
        f"{count} EthoVision files",
        lambda _: km.measure_tracks(km.read_tracks(folder, "arena.txt")),
        f"tracks {folder} --arena arena.txt --no-report",
        given,
        lambda: with_pandas(list(folder.iterdir()), skiprows=6, encoding="latin-1", na_values="-"),
    )


CASES = [
    *map(reading, (SMALL, LARGE)),
    *map(simulating, (SMALL, LARGE, LONG)),
    *map(replaying, (SMALL, LARGE, LONG)),
    *(fitting("mle", study) for study in (SMALL, LARGE)),
    *(fitting("map", study, BASELINE, with_numba) for study in (SMALL, LARGE, LONG, MANY, UNEQUAL)),
    fitting("map", OPTIONS),
    fitting("map", MIDDLE, MANY_PARAMETERS),
    fitting("em", SMALL, peer=with_cpm),
    *(fitting("em", study) for study in (MIDDLE, MANY)),
    *(fitting("mcmc", study) for study in (SMALL, MIDDLE)),
    *map(comparing, (SMALL, LARGE)),
    recovering(23, "delta"),
    recovering(130, "delta", "delta+decay"),
    *map(checking, (SMALL, MIDDLE)),
    scoring("rescorla_wagner"),
    scoring("pearce_hall", "kalman", "td"),
    drawing("acquisition"),
    drawing("dopamine", "bees", "maze_actor"),
    *map(tracking, (12, 700)),
    *map(reporting, (SMALL, LARGE)),
]


def prepare(index):
    case = CASES[index]
    return partial(case.call, case.given())


def as_command(case):
    """The cells for a first and a second run of a case's command."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.csv" if case.feature in ("simulate", "replay") else "out")
        command = [sys.executable, "-m", "kamin", *shlex.split(case.command), "--out", out]
        (cold, peak), (warm, _) = (run_process(command, KAMIN_CACHE=scratch) for _ in range(2))
    return [f"{cold:.2f}", f"{warm:.2f}", f"{peak:.0f}"]


def main(*features):
    compileall.compile_dir(Path(km.__file__).parent, quiet=1)  # as pip does for any install
    print("\n| Feature | Input | Python, cold | warm | MiB | Command, cold | warm | MiB | Peer |")
    print("|---|---|--:|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for index, case in enumerate(CASES):
            if features and case.feature not in features:
                continue
            case.given()  # so that the files are not made by a process that is measured
            cold, warm, peak = two_calls(prepare, index)
            cells = [case.feature, case.input, f"{cold:.2f}", f"{warm:.3f}", f"{peak:.0f}"]
            cells += as_command(case) if case.command else [""] * 3
            name, seconds = case.peer() if case.peer else ("", 0)
            cells.append(name and f"{name}: {seconds:.3f} s, {seconds / warm:.2g} x kamin's")
            print(f"| {' | '.join(cells)} |", flush=True)
