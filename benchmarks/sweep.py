"""Random studies, each fitted and then used in some way, to find calls that end badly.

A call must give a result with finite, ordered intervals, or an InputError. A study follows from
its seed alone: `python -m benchmarks.sweep 17 18` repeats study 17.
"""

import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from scipy.special import expit

import kamin as km

STUDIES = 500
BLOCKING = "{each}A+ | {each}AB+/{each}C- | {each}B-"


@dataclass(frozen=True)
class Family:
    """Models that read the same table, and options that suit them all."""

    models: tuple[str, ...]  # the first one is simulated
    task: str | None  # None for the conditioning design
    rate: str  # a free parameter from 0 to 1
    responses: tuple[str, ...] = ("choice",)
    unfreed: str | None = None  # a parameter that is fixed unless freed
    other: str | None = None  # a second free parameter


SMALL = (
    Family(("delta", "delta+stickiness"), "reversal", "alpha", unfreed="initial", other="beta"),
    Family(("rescorla_wagner",), None, "alpha", ("response",), unfreed="initial"),
)
LARGE = (
    Family(("delta+alpha_neg+stickiness+decay", "delta"), "reversal", "alpha", other="beta"),
    Family(("two_step",), "two_step", "alpha", ("choice1", "choice2")),
    Family(("orl",), "iowa", "alpha_gain"),
    Family(("hybrid",), None, "kappa", ("response",)),
)


@dataclass(frozen=True)
class Study:
    family: Family
    table: pd.DataFrame
    models: list[str]
    options: dict  # of km.fit
    then: str  # a key of FOLLOW_UPS

    def __str__(self):
        subjects, sessions = self.table["subject"].nunique(), self.table["session"].nunique()
        size = f"{subjects} subjects, {sessions} sessions, {len(self.table)} rows"
        options = {name: value for name, value in self.options.items() if name != "covariates"}
        return f"{self.models} on {size}, with {options}, then {self.then}"


def make_study(seed, families=(*SMALL, *SMALL, *LARGE)):
    random = Random(seed)
    family = random.choice(families)
    table = simulated(random, family)
    for flaw in (unequal_lengths, misses, lacking_levels, constant_responders, absent_subject):
        if random.random() < 0.25:
            table = flaw(random, family, table)
    models = list(family.models if random.random() < 0.3 else family.models[:1])
    options = parameter_options(random, family) | group_options(random, family, table)
    options |= {"carry": random.random() < 0.15, "validate": random.random() < 0.4, "seed": seed}
    if seed % 10 == 9:
        options["shared"] = family.rate if seed % 20 == 9 or not family.other else family.other
    if "covariates" in options:
        table = table.drop(columns=["group", "age"])
    return Study(family, table, models, options, random.choice(list(FOLLOW_UPS)))


def simulated(random, family):
    """A study with two or three groups, ages, and a mood, drug and dose within subjects."""
    subjects = random.choice([1, 2, 3, 4, 6, 10, 12, 12, 16, 20])
    sessions = random.choice([1, 1, 1, 2, 2, 3, 4, 4, 6, 8])
    trials = random.choice([4, 20, 20, 60, 60] if sessions < 6 else [4, 20])
    if family.task:
        where = {"task": family.task, "trials": trials}
    else:
        where = {"design": BLOCKING.format(each=trials // 4)}
    spread = random.choice([0, 0.6, 3])
    rates = [expit(random.gauss(-0.8, spread)) for _ in range(subjects)]
    # Each session is simulated as a subject, since a design has no sessions.
    truth = pd.DataFrame({family.rate: np.repeat(rates, sessions)})
    seed = random.randrange(2**31)
    table = km.simulate(family.models[0], set=truth, seed=seed, progress=False, **where)
    # A lab's table has no true values, and none of these models reads the timing within a trial.
    table = table.drop(columns=table.filter(regex="^true_|^timing").columns)
    subject, session = np.divmod(pd.factorize(table["subject"])[0], sessions)
    groups = np.array(["control", "patient", "relative"][: random.choice([2, 2, 3])])
    ages = np.array([random.randrange(18, 70) for _ in range(subjects)])
    # The mood goes with the session, or changes in the middle of one while learning goes on.
    half = table.groupby([subject, session]).cumcount() >= trials // 2
    is_second = session % 2 == 1 if sessions > 1 and random.random() < 0.7 else half
    return table.assign(
        subject=subject,
        session=session + 1,
        group=groups[subject % len(groups)],
        age=ages[subject],
        mood=np.where(is_second, "stress", "calm"),
        drug=np.where(session // 2 % 2, "placebo", "active"),
        dose=2.5 * session,
    )


def unequal_lengths(random, family, table):
    sessions = table.groupby(["subject", "session"])
    shares = np.array([random.uniform(0.05, 1) for _ in range(sessions.ngroups)])
    return table[sessions.cumcount() < shares[sessions.ngroup()] * sessions.transform("size")]


def misses(random, family, table):
    return blanked(family, table, np.array([random.random() < 0.1 for _ in range(len(table))]))


def absent_subject(random, family, table):
    return blanked(family, table, table["subject"] == random.choice(table["subject"].tolist()))


def blanked(family, table, rows):
    return table.assign(**{name: table[name].mask(rows) for name in family.responses})


def lacking_levels(random, family, table):
    """Some subjects did not come to one session, or to half of their only one."""
    column = "session" if table["session"].nunique() > 1 else "mood"
    lacking = {subject: random.choice(table[column].tolist()) for subject in range(0, 20, 3)}
    rest = table[table[column] != table["subject"].map(lacking)]
    return rest if len(rest) else table


def constant_responders(random, family, table):
    """Every fourth subject, or all of them, always respond alike."""
    rows = table["subject"] % random.choice([1, 4, 4, 4]) == 0
    name = family.responses[0]
    usual = table[name].dropna().head(1).tolist()
    return table.assign(**{name: table[name].mask(rows, usual[0])}) if usual else table


def parameter_options(random, family):
    choices = [
        {"set": {family.rate: 0.3}},
        {"bounds": {family.rate: (0.1, 0.6)}},
        {"priors": {family.rate: random.choice(["beta(2, 2)", "probit_normal(0, 1)"])}},
        {"free": family.unfreed},
    ]
    return random.choice(choices) if random.random() < 0.4 else {}


def group_options(random, family, table):
    method = random.choices([None, "em", "map", "mle", "mcmc"], weights=[4, 5, 2, 2, 1])[0]
    options = {"method": method}
    if method == "mcmc":
        options |= {"chains": 2, "draws": 100}
    if random.random() < 0.2:
        options["by"] = random.choice(["session", "mood"])
    if method in ("map", "mle"):
        return options
    formulas = ["group", "age", "group + sqrt(age)", "mood", "group * mood"]
    if table["session"].nunique() > 1:
        formulas += ["session", "session", "group * session", "dose"]
    if table["drug"].nunique() > 1:
        formulas += ["mood * drug", "mood * drug"]
    if random.random() < 0.6:
        options["formula"] = f"{family.rate} ~ {random.choice(formulas)}"
        if random.random() < 0.2:
            options["covariates"] = table[["subject", "group", "age"]].drop_duplicates()
    if random.random() < 0.25:
        options["covariance"] = "full"
    return options


def check_fit(fit):
    """An interval is absent as a whole, or else finite and in order."""
    intervals = [(fit.group, "low", "high"), (fit.group, "natural_low", "natural_high")]
    for low in fit.subjects.filter(regex="_low$"):
        intervals.append((fit.subjects, low, low.removesuffix("low") + "high"))
    for table, low, high in intervals:
        if low in table:
            ends = table[[low, high]].dropna(how="all").astype(float)
            assert np.isfinite(ends).all(axis=None), f"{low} or {high} is not finite"
            assert (ends[low] <= ends[high]).all(), f"{low} is above {high}"
    assert not np.isinf(fit.group[["estimate", "se"]].astype(float)).any(axis=None), "infinite"
    assert str(fit)


def save_and_load(study, fit, folder):
    km.save(fit, folder, report=False)
    loaded = km.load(folder)
    check_fit(loaded)
    assert len(loaded.subjects) == len(fit.subjects)


def save_with_report(study, fit, folder):
    km.save(fit, folder)
    assert (folder / "report.html").stat().st_size


def replay(study, fit, folder):
    replayed = km.replay(study.models[0], study.table, fit=fit, progress=False)
    assert len(replayed) == len(study.table)


def check(study, fit, folder):
    assert str(km.check(fit, task=study.family.task, replicates=20, progress=False))


def recover(study, fit, folder):
    assert str(km.recover(fit=fit, task=study.family.task, studies=1, progress=False))


def compare(study, fit, folder):
    km.save(fit, folder, report=False)
    both = km.compare([fit, folder])
    check_fit(both)
    assert len(both.comparison) == 2 * len(study.models)


FOLLOW_UPS = {
    step.__name__: step
    for step in (save_and_load, save_with_report, replay, check, recover, compare)
}


def run(study):
    """How far the study got before an InputError, if any. Any other exception is a fault."""
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("error", RuntimeWarning)
        try:
            fit = km.fit(study.models, study.table, progress=False, **study.options)
        except km.InputError:
            return "fit refused"
        check_fit(fit)
        try:
            FOLLOW_UPS[study.then](study, fit, Path(folder) / "fit")
        except km.InputError:
            return "follow-up refused"
        return "complete"


def main(first=0, end=STUDIES):
    endings, start = Counter(), time.process_time()
    for seed in range(first, end):
        study = make_study(seed)
        try:
            endings[run(study)] += 1
        except Exception:
            endings["FAULT"] += 1
            print(f"  study {seed}: {study}\n{traceback.format_exc()}", flush=True)
    counts = ", ".join(f"{count} {ending}" for ending, count in endings.most_common())
    print(f"  {end - first} studies: {counts}; {time.process_time() - start:.0f} CPU s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
