"""Recovery: a loop over pieces, each of which simulates one study and fits it."""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kamin.analysis.recorded import effect_rows, models_of
from kamin.analysis.recovery import statistics
from kamin.analysis.recovery.of_fit import OfFit
from kamin.analysis.recovery.of_task import OfTask
from kamin.analysis.recovery.result import Recovery
from kamin.analysis.recovery.studies import (
    TREATED,
    Effect,
    Source,
    Study,
    link_of,
    of_free,
)
from kamin.api.fit import FEWEST_FOR_A_GROUP, fit as fit_models
from kamin.catalogue import AnyModel, AnyTask, find_models, find_task
from kamin.data.options import as_list
from kamin.designs.reading import AnyDesign, read_design
from kamin.errors import InputError, counted, whole_number
from kamin.parallel.checkpoints import Stage
from kamin.parallel.pieces import pieces
from kamin.parallel.progress import progress_bar
from kamin.parameters.formulas import split_formulas
from kamin.results.display import call_text
from kamin.results.fit import HIERARCHICAL, AnyFit, Fit, as_fit
from kamin.results.score_table import NATS
from kamin.version import FORMAT_VERSION, __version__

STUDIES, STUDIES_FOR_POWER = 5, 100
MOST_SUBJECTS = 10_000_000  # simulated, in all


def recover(
    model: AnyModel | Sequence[AnyModel] | None = None,
    task: AnyTask | None = None,
    *,
    design: AnyDesign | None = None,
    fit: AnyFit | None = None,
    subjects: int | str | Sequence[int] | None = None,
    studies: int | None = None,
    effect: Mapping[str, Any] | None = None,
    method: str | None = None,
    trials: int | None = None,
    sessions: int = 1,
    set: Mapping[str, Any] | None = None,
    free: str | Sequence[str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    payoffs: str | Sequence[str] | None = None,
    probabilities: str | Sequence[str] | None = None,
    data: Any = None,
    seed: int = 0,
    progress: bool = True,
) -> Recovery:
    """Simulate studies from each model, fit every model to each, and compare with the truth.

    Args:
        model: one or several. With `fit`, all of its models by default.
        task: what they play; by default the first model's usual task. With `fit`, what answers
            the choices, unless the data have columns for that.
        design: in place of a task, a conditioning design.
        fit: a fit or its folder, whose sessions, group, formulas and options are taken.
        subjects: in a study; a list tries several sizes. By default 50, or as many as were fitted.
        studies: for each model and size. By default 5, or 100 for power.
        effect: `{"alpha": 0.5}` splits each study into two groups that differ by that much on the
            scale of the link, and gives the power to find it.
        method: as in `kamin.fit`. With `fit`, its own, but "em" in place of MCMC.
        trials, sessions: as in `kamin.simulate`.
        set: a number to hold fixed, or a distribution for the true values: "uniform(0.1, 0.7)".
            Other true values come from the prior, with half its spread.
        free, bounds, priors: as in `kamin.fit`.
        payoffs, probabilities, data: with `fit`, as in `kamin.check`.
        seed: decides every draw.
        progress: whether long work shows a bar on standard error.
    """
    command = call_text(recover, locals())
    seed = whole_number("seed", seed, least=0)
    # A worker on another machine gets what files hold, rather than their names.
    model, design = find_models(model) if model else None, read_design(design) if design else None
    task = find_task(task) if isinstance(task, str) and ".py:" in task.lower() else task
    source: Source
    if fit is not None:
        if design or trials or sessions != 1 or set or free or bounds or priors:
            raise InputError(
                "With --fit, the trials and the parameters are that fit's. Leave out --design, "
                "--trials, --sessions, --set, --free, --bound and --prior."
            )
        fit = as_fit(fit)
        columns = {"payoffs": payoffs, "probabilities": probabilities}
        source = OfFit(fit, models_of(fit, model), task, columns, data, method)
    elif not model or payoffs or probabilities or data is not None:
        raise InputError("Give a --model and its --task, or the --fit of a study.")
    else:
        models = models_of(None, model)
        task = task or (None if design else find_models(model)[0].model.task or None)
        where = {"task": task, "design": design, "trials": trials, "sessions": sessions}
        options = {"set": set, "free": free, "bounds": bounds, "priors": priors, "method": method}
        source = OfTask(models, where, options)
    sizes = _sizes(subjects, source.subjects)
    job = _Job.of(source, effect or {}, min(sizes))
    for_power = bool(effect or (len(sizes) > 1 and job.options.get("formula")))
    studies = (STUDIES_FOR_POWER if for_power else STUDIES) if studies is None else studies
    if whole_number("studies", studies) * sum(sizes) * len(source.models) > MOST_SUBJECTS:
        raise InputError(f"A recovery simulates at most {MOST_SUBJECTS:,} subjects. Take fewer.")

    each = itertools.product(source.models, sizes, range(1, studies + 1), [seed])
    parts, done = list(itertools.starmap(Piece, each)), []
    stage = Stage(lambda: [command, job.samples(sizes[0])])
    with progress_bar("Recovering" if progress else None, sum(p.subjects for p in parts)) as bar:
        for piece, found in zip(parts, pieces(job.run, parts, stage), strict=True):
            done.append(found)
            if len(done) == min(studies, 3) and all(isinstance(one, str) for one in done):
                raise InputError(f"The simulated studies cannot be fitted. {done[0]}")
            bar.update(piece.subjects)
    return _gathered(done, job, {"subjects": sizes, "studies": studies}, seed, command)


def _sizes(given: Any, usual: int) -> list[int]:
    texts = as_list(usual if given is None else given)
    sizes = [whole_number("subjects", int(n) if n.isdecimal() else n) for n in texts]
    return sorted({*sizes}) or [usual]


class Piece(NamedTuple):
    model: str
    subjects: int
    study: int
    seed: int


@dataclass(frozen=True)
class _Job:
    """What all pieces share. A piece's result depends on nothing else."""

    source: Source
    effects: Mapping[str, Effect]
    options: dict[str, Any]

    @classmethod
    def of(cls, source: Source, effect: Mapping[str, Any], fewest: int) -> "_Job":
        options = dict(source.options)
        effects = of_free({name: _size(size) for name, size in effect.items()}, source)
        alone = not effect and (fewest < FEWEST_FOR_A_GROUP or options["priors"])
        options["method"] = options["method"] or ("map" if alone else "em")
        if effect:
            if options["method"] not in HIERARCHICAL:
                raise InputError("A group effect is tested in a fit of the group. Add --method em.")
            sides = split_formulas(options.get("formula"))
            keys = [
                f"{m}:{name}" for m, record in source.records.items() for name in record["free"]
            ]
            options["formula"] = [f"{k} ~ {sides.get(k, 1)} + {TREATED}" for k in keys]
        # Only under map does validating bear on which model is best.
        return cls(source, effects, options | {"validate": options["method"] == "map"})

    def samples(self, subjects: int) -> list[pd.DataFrame]:
        """A study of each model, which changes with its code, its task or a fit's data."""
        return [self.source.study(name, subjects, {}, [0]).table for name in self.source.models]

    def run(self, piece: Piece) -> dict[str, pd.DataFrame] | str:
        """The piece's rows of each table, or why its study could not be fitted."""
        source, effect = self.source, self.effects[piece.model]
        seed = [piece.seed, list(source.models).index(piece.model), piece.subjects, piece.study]
        study = source.study(piece.model, piece.subjects, effect, seed)
        options: Any = self.options | study.reading | {"seed": piece.study, "progress": False}
        try:
            fitted = fit_models(list(source.models.values()), study.table, **options)
        except (InputError, np.linalg.LinAlgError) as error:
            return str(error)
        true = source.true_effects(piece.model) | {(n, TREATED): v for n, v in effect.items()}
        found = effect_rows(fitted.group[fitted.group["model"] == piece.model])
        found = found.reindex(columns=["parameter", "term", "estimate", "low", "high"])
        terms = zip(found["parameter"], found["term"], strict=True)
        place = {"model": piece.model, "subjects": piece.subjects, "study": piece.study}
        return {
            "estimates": _estimates(fitted, study, place, source.records[piece.model]["free"]),
            "effects": found.assign(**place, true=[true.get(term, 0.0) for term in terms]),
            "criteria": fitted.comparison["ranked_by"],
            "wins": _wins(fitted, piece, list(source.models)),
        }


def _size(given: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(size := float(given)):
            return size
    raise InputError(f"An effect is one number, as in --effect alpha=0.5, and not {given!r}.")


def _estimates(
    fitted: Fit, study: Study, place: Mapping[str, Any], free: Mapping[str, Any]
) -> pd.DataFrame:
    keys = [name for name in study.truth if name not in free]
    own = study.truth[keys].merge(
        fitted.subjects[fitted.subjects["model"] == place["model"]], "left"
    )
    parts = []
    for name, record in free.items():
        if f"{name}_low" in own:
            ends = own[f"{name}_low"], own[f"{name}_high"]
        else:
            link = link_of(record)
            with np.errstate(all="ignore"):  # an estimate on its bound has no interval
                x = link.inverse(own[name].to_numpy())
                reach = 1.96 * own[f"{name}_se"].to_numpy() / link.value(x)[1]
                ends = link.value(x - reach)[0], link.value(x + reach)[0]
        columns = {
            "subject": own["subject"],
            "parameter": name,
            "true": study.truth[name],
            "recovered": own[name],
            "low": ends[0],
            "high": ends[1],
            "at_bound": [f"{name} at bound" in str(flags).split("; ") for flags in own["flags"]],
            "converged": own["converged"].isin([True]),
        }
        parts.append(pd.DataFrame({**place, **columns}))
    return (
        pd.concat(parts)
        if parts
        else pd.DataFrame(columns=[*place, "parameter", "true", "recovered"])
    )


def _wins(fitted: Fit, piece: Piece, models: list[str]) -> pd.DataFrame:
    """By the criterion that ranks the models. Subjects share a group's penalty evenly."""
    totals = fitted.comparison.set_index("model").loc[models]
    ranked = totals["ranked_by"].iloc[0]
    score = "log_evidence" if ranked == "ibic" else ranked
    each = fitted.subjects.groupby(["subject", "model"])[score].sum(min_count=1).unstack()[models]
    whole, each = totals[ranked].to_numpy() * NATS.get(ranked, 1), each * NATS.get(score, 1)
    penalty = (totals[score].to_numpy() * NATS.get(score, 1) - whole) / len(each)
    levels = {"subject": each.to_numpy() - penalty, "study": whole[None]}
    rows = [
        (level, piece.subjects, piece.model, selected, count)
        for level, nats in levels.items()
        for selected, count in zip(models, statistics.wins(nats), strict=True)
    ]
    return pd.DataFrame(rows, columns=["level", "subjects", "generated", "selected", "wins"])


def _gathered(
    done: Sequence[Any], job: _Job, settings: dict[str, Any], seed: int, command: str
) -> Recovery:
    failed, notes = [one for one in done if isinstance(one, str)], []
    if failed:
        notes.append(
            f"{counted(len(failed), 'fit')} of a study stopped, and count nowhere: {failed[0]}"
        )
    estimates, effects, criteria, wins = (
        pd.concat([one[name] for one in done if not isinstance(one, str)], ignore_index=True)
        for name in ("estimates", "effects", "criteria", "wins")
    )
    source = job.source
    records = {name: {"free": record["free"]} for name, record in source.records.items()}
    settings |= {"method": job.options["method"], "effect": job.effects, "models": records}
    settings["ranked_by"] = criteria.mode()[0]
    return Recovery(
        parameters=statistics.parameter_table(estimates),
        estimates=estimates,
        correlations=statistics.correlation_table(estimates),
        confusion=statistics.confusion_table(wins) if len(source.models) > 1 else pd.DataFrame(),
        power=statistics.power_table(effects),
        run={
            "format_version": FORMAT_VERSION,
            "kamin_version": __version__,
            "holds": "recovery",
            "command": command,
            "seed": seed,
            "settings": settings | source.description() | {"notes": notes},
        },
    )
