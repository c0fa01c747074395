"""Which model shows which phenomenon, at its defaults and over its plausible parameter values."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kamin import models as built_in
from kamin.catalogue import AnyModel, find_models
from kamin.core.columns import Timing
from kamin.core.timing import timing_sizes
from kamin.data.options import as_list
from kamin.designs.script import Script, write_script
from kamin.errors import InputError, unknown, whole_number
from kamin.io.output import Writer, save_folder
from kamin.io.run_file import Holds
from kamin.io.write_table import write_table
from kamin.parallel.progress import progress_bar
from kamin.parameters.assignment import Assignment, assign, per_model
from kamin.simulation.player import LATENT
from kamin.simulation.population import Population
from kamin.simulation.script_player import play_script, state_size
from kamin.studies.phenomena import CATALOGUE, Phenomenon, Probe, read_phenomena

DRAWS = 100
WORK = 4e9  # updates of one number, for one batch: a model with a huge state gets fewer draws
FEWEST_DRAWS = 4
RUNS = 20  # to average over, if a design has shuffles or chance outcomes
MOST_DRAWS = 10_000
FILES = ("scorecard.csv", "scorecard.png")


def phenomena(
    models: AnyModel | Sequence[AnyModel] | None = None,
    *,
    add: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    only: str | Sequence[str] | None = None,
    set: Mapping[str, Any] | None = None,
    draws: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Run conditioning designs on models, and return a row for each model and phenomenon.

    `effect` is the least amount by which the phenomenon's tests hold, and `shown` whether that
    passes its margin; both are empty where it needs a real-time model. `share` is the fraction of
    `draws` from the priors of the model's free parameters at which it is shown.

    Args:
        models: one or several. By default, every built-in conditioning model.
        add: TOML files of further phenomena.
        only: the names or families of the phenomena to run.
        set: values that replace the defaults, and are not drawn.
        draws: how many; 0 for none. By default 100, or fewer where a model is very slow.
        seed: decides the draws, and any shuffles.
        progress: whether long work shows a bar on standard error.
    """
    named = find_models(models or default_models())
    entries = _chosen(
        read_phenomena([CATALOGUE, *([add] if isinstance(add, str | os.PathLike) else add)]), only
    )
    seed = whole_number("seed", seed, least=0)
    if draws is not None and whole_number("draws", draws, least=0) > MOST_DRAWS:
        raise InputError(f"{draws:,} draws are past the limit of {MOST_DRAWS:,}.")
    rows = []
    with progress_bar("Phenomena" if progress else None, len(named)) as bar:
        for model, options in zip(named, per_model(set, named), strict=True):
            assignment = assign(model.model, options, model.freed)
            effects: dict[str, np.ndarray] = {}
            for batch in _batches(assignment, entries):
                effects |= _effects(assignment, model.freed, batch, draws, seed)
            for entry in entries:
                effect = effects.get(entry.name, np.array([np.nan]))
                shown, drawn = effect > entry.margin, len(effect) - 1
                verdict = shown[0] if entry.name in effects else None
                share = shown[1:].mean() if drawn else np.nan
                rows.append(
                    (model.name, entry.name, verdict, effect[0], share, drawn, entry.family)
                )
            bar.update(1)
    columns = ["model", "phenomenon", "shown", "effect", "share", "draws", "family"]
    card = pd.DataFrame(rows, columns=columns).astype({"shown": "boolean"})
    card.attrs = {"seed": seed, "set": {name: str(value) for name, value in (set or {}).items()}}
    return card


def default_models() -> list[str]:
    names = [n for n, m in built_in.BUILT_IN.items() if issubclass(m, built_in.Conditioning)]
    at = names.index("td") + 1
    return [
        *names[:at],
        "td(representation=microstimulus)",
        "td(representation=presence)",
        *names[at:],
    ]


def scorecard_summary(card: pd.DataFrame) -> str:
    """For each model: how many phenomena it shows, and how many on average over the draws."""
    totals = card.groupby("model", sort=False).agg(
        shown=("shown", "sum"),
        of=("shown", "count"),
        mean_over_draws=("share", lambda share: share.sum(min_count=1)),
    )
    return str(totals.rename_axis(None).to_string(float_format="{:.1f}".format, na_rep="-"))


def save_scorecard(card: pd.DataFrame, folder: Path) -> None:
    from kamin.report.scorecard import scorecard_figure  # Matplotlib is slow to import

    writers: list[Writer] = [partial(write_table, card), scorecard_figure(card).savefig]
    record = {"holds": Holds.SCORECARD, "settings": card.attrs}
    save_folder(folder, dict(zip(FILES, writers, strict=True)), record)


def _chosen(entries: dict[str, Phenomenon], only: str | Sequence[str] | None) -> list[Phenomenon]:
    known = dict.fromkeys([*(entry.family for entry in entries.values()), *entries])
    for name in (wanted := as_list(only)):
        if name not in known:
            raise unknown("phenomenon or family", name, known)
    return [e for e in entries.values() if not wanted or e.name in wanted or e.family in wanted]


def _batches(assignment: Assignment, entries: Sequence[Phenomenon]) -> list[list[Phenomenon]]:
    """Designs that are close enough in size to share a kernel."""
    model = assignment.model
    timed = any(isinstance(kind, Timing) for kind in model.kinds.values())
    # A model may notice a cue that only pads a design. The built-in ones are known not to.
    pads = type(model) in built_in.BUILT_IN.values()
    batches: dict[Any, list[Phenomenon]] = {}
    for entry in entries:
        if timed or not entry.needs_time:
            sizes = timing_sizes([p.schedule(trial) for p in entry.phases for trial in p.trials])
            cues, long = len(entry.design.cues), timed and sizes["steps"] > 32
            shape = (long, long and (cues > 1, sizes["ages"] > 50), timed and sizes["ages"] > 10)
            key = shape, cues > 8 if pads else cues, _is_random(entry)
            batches.setdefault(key, []).append(entry)
    return list(batches.values())


def _is_random(entry: Phenomenon) -> bool:
    outcomes = [trial.outcome for phase in entry.phases for trial in phase.trials if trial.outcome]
    chancy = any(us.probability < 1 or len({*(us.steps or ())}) > 1 for us in outcomes)
    return chancy or any(phase.shuffled for phase in entry.phases)


def _effects(
    assignment: Assignment,
    freed: Sequence[str],
    batch: list[Phenomenon],
    draws: int | None,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each phenomenon's effect at the defaults, and then at each draw."""
    owner = {id(group): entry for entry in batch for group in entry.design.groups}
    groups = [group for entry in batch for group in entry.design.groups if group.length]
    runs = RUNS if _is_random(batch[0]) else 1
    script = write_script(groups, runs, seed)
    design_cues = {entry.name: entry.design.cues for entry in batch}
    cues = [design_cues[owner[id(event.group)].name] for event in script.events]
    if draws is None:
        work = state_size(assignment, script, cues) * len(script.index)
        draws = int(np.clip(WORK // work, FEWEST_DRAWS, DRAWS))

    points = _points(assignment, freed, draws, seed)
    values = {name: value.repeat(len(script.lengths)) for name, value in points.items()}
    every = Script(
        script.events, np.tile(script.index, 1 + draws), np.tile(script.lengths, 1 + draws)
    )
    keep = {probe.latent for entry in batch for probe in entry.probes}
    records, _ = play_script(assignment, every, cues, values, seed, keep=keep)

    def reading(entry: Phenomenon, probe: Probe) -> np.ndarray:
        record = records.get(LATENT + probe.latent)
        if record is None or record.ndim != 1 + bool(probe.step):
            raise InputError(
                f"{entry.name} reads {probe.latent!r}, which {type(assignment.model).__name__} "
                "does not record as one number on each trial."
            )
        record = record[:, probe.step - 1] if probe.step else record
        meant = [
            e.trial is probe.trial and owner[id(e.group)] is entry and e.phase == probe.phase
            for e in script.events
        ]
        last_of_each_run = np.flatnonzero(np.take(meant, script.index)).reshape(runs, -1)[:, -1]
        return np.asarray(record.reshape(1 + draws, -1)[:, last_of_each_run].mean(axis=1))

    return {e.name: e.effect([reading(e, probe) for probe in e.probes]) for e in batch}


def _points(
    assignment: Assignment, freed: Sequence[str], draws: int, seed: int
) -> dict[str, np.ndarray]:
    """The values at the defaults, followed by draws from the priors of the free parameters."""
    given, defaults = assignment.numbers(), assignment.defaults()
    if any("[" in name for name in given):
        raise InputError("The phenomena have different cues, so none can have a value of its own.")
    free = [name for name in defaults if assignment.model.parameters[name].free or name in freed]
    plausible = Assignment(assignment.model, given | dict.fromkeys(free, "prior"), assignment.tied)
    drawn = Population(plausible, max(draws, 1)).values(seed)
    return {n: np.r_[(defaults | given)[n], drawn[n][:draws]] for n in (*free, *given)}
