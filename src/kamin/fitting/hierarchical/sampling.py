"""Running a sampler from EM's fit, and its draws in ArviZ's format."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kamin.fitting.hierarchical import em
from kamin.fitting.hierarchical.effects import Effects
from kamin.fitting.hierarchical.estimates import Found, natural_draws
from kamin.fitting.hierarchical.group import Group
from kamin.fitting.hierarchical.hyperpriors import Hyperpriors
from kamin.fitting.hierarchical.mcmc import GOOD, Sampler, State, Trace, judged
from kamin.fitting.hierarchical.options import Options
from kamin.fitting.search.subjects import Search
from kamin.parallel.checkpoints import Stage
from kamin.parallel.progress import progress_bar
from kamin.parameters.priors import Floats
from kamin.version import __version__

MOST_NUMBERS = 2**26  # in the members' draws, for which a large study is thinned from the start


@dataclass(frozen=True)
class Sampled:
    found: Found
    record: dict[str, Any]
    notes: list[str]


def sample(
    search: Search,
    fitted: tuple[em.EM, em.State],
    plausible: Group,
    priors: Hyperpriors,
    effects: Effects,
    options: Options,
) -> Sampled:
    (method, state), chains = fitted, options.chains

    def quantities(groups: Group) -> Floats:
        return np.array([values for *_, values in effects.named_draws(groups)])

    if options.method == "nuts":
        from kamin.fitting.hierarchical.nuts import sample_with_nuts

        shape, seed = (chains, options.draws), options.seed
        trace, divergences = sample_with_nuts(search, method.layout, priors, state, shape, seed)
        verdict, record = judged(trace, quantities), {"sweeps": options.draws}
        verdict = verdict._replace(converged=verdict.converged and not divergences)
        record["divergences"] = divergences
    else:
        room = max(MOST_NUMBERS // (chains * state.posterior.mean.size), 200)
        thinning = -(-options.draws // room)
        sampler = Sampler(
            method.scorer, method.layout, priors, state, quantities, [options.seed, 1, 1]
        )
        kept, stage = 2 * -(-options.draws // (2 * thinning)), Stage(lambda: priors.record)
        start = stage.once("chains", lambda: sampler.start(plausible, chains, kept, thinning))
        with progress_bar(f"Sampling {search.plan.name}" if options.progress else None, 1) as bar:

            def on_sweep(state: State, total: int) -> None:
                stage.keep("chains", state)
                bar.total = total
                bar.update(state.sweep - bar.n)

            end = sampler.finish(start, on_sweep)
        assert end.verdict is not None
        trace, verdict = end.trace, end.verdict
        record = {"sweeps": end.thinning * trace.z.shape[1]}
    figures = {name: value for name, value in verdict._asdict().items() if name != "good_members"}
    record |= {"chains": chains, "draws": trace.z.shape[1], **figures}
    z = trace.z.reshape(-1, *trace.z.shape[2:])
    draws = natural_draws(search, method.layout, z)
    found = Found(
        group=Group(*(array.mean(axis=0) for array in trace.groups)),
        rows=effects.of_draws(trace.groups, chains),
        mean=z.mean(axis=0, dtype=float),
        draws=draws,
        converged=verdict.good_members,
        posterior=_as_posterior(
            search, effects, trace, draws.reshape(chains, -1, *draws.shape[1:])
        ),
    )
    return Sampled(found, record, [] if verdict.converged else [_warning(record)])


def _warning(record: dict[str, Any]) -> str:
    needs = [f"{most} and {least} for the {who}" for who, (most, least) in GOOD.items()]
    diverged = f" {record['divergences']:,} steps diverged." if record.get("divergences") else ""
    return (
        "The chains have NOT converged, so do not rely on these results. R-hat and the effective "
        f"sample size should be {', and '.join(needs)}.{diverged} Raise --draws, fix a parameter, "
        "or state tighter priors."
    )


def _as_posterior(search: Search, effects: Effects, trace: Trace, values: np.ndarray) -> Any:
    """An xarray Dataset. `values` has the natural parameters (chain, draw, cell, parameter)."""
    import xarray  # slow to import, and only MCMC needs it

    shape, cells = trace.z.shape[:2], search.dataset.cells
    variables: dict[str, Any] = {}
    labels = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    labels["subject"] = np.array([" ".join(row) for row in cells.to_numpy()], object)
    rows = list(effects.named_draws(trace.groups))
    labels["term"] = np.array([f"{name}: {term}" for name, term, _ in rows], object)
    group = np.array([draws for *_, draws in rows]).T.reshape(*shape, -1)
    variables["group"] = ("chain", "draw", "term"), group
    for j, name in enumerate(search.priors):
        own = name.replace("/", "_") + "_" * (name in {*labels, "group"})  # as netCDF needs it
        variables[own] = ("chain", "draw", "subject"), values[..., j]
    attributes = {"inference_library": "kamin", "inference_library_version": __version__}
    return xarray.Dataset(variables, labels, attributes)
