"""The same posterior by NumPyro's NUTS on a plain scan, as a check on kamin's own sampler."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kamin.engine.program import flags
from kamin.errors import InputError
from kamin.fitting.hierarchical import em
from kamin.fitting.hierarchical.group import reliabilities
from kamin.fitting.hierarchical.hyperpriors import Hyperpriors
from kamin.fitting.hierarchical.layout import Layout
from kamin.fitting.hierarchical.mcmc import WEAK, Trace
from kamin.fitting.search.axes import PriorAxis
from kamin.fitting.search.subjects import Search
from kamin.fitting.tables import telling

WARM_UP = 500


def sample_with_nuts(
    search: Search,
    layout: Layout,
    priors: Hyperpriors,
    fitted: em.State,
    shape: tuple[int, int],
    seed: int,
) -> tuple[Trace, int]:
    """Draws of a shape (chain, draw), started from EM's fit, and the number of divergences."""
    try:
        import numpyro
        from numpyro import distributions, infer
    except ImportError:
        raise InputError(
            '--method nuts needs NumPyro. In a clone of kamin, run: pip install ".[nuts]"'
        ) from None
    if priors.not_normal:
        raise InputError("--method nuts takes link_normal and probit_normal priors only.")
    log_lik, group = _log_lik(search, layout), fitted.group
    blocks = [np.flatnonzero(row) for row in np.unique(layout.free, axis=0)]
    # A parameter is sampled as it is where data are strong, and else in units of the group's SD.
    centred = layout.free @ (reliabilities(layout, group, fitted.posterior) < WEAK) == 0
    halves = {"half_normal": distributions.HalfNormal, "half_cauchy": distributions.HalfCauchy}
    to_coefficients = np.linalg.inv(priors.contrasts)

    def model() -> None:
        contrasts = numpyro.sample("contrasts", distributions.Normal(priors.centre, priors.sd))
        sd = [
            numpyro.sample(f"sd{j}", halves[p.family](p.scale)) for j, p in enumerate(priors.of_sds)
        ]
        root = jnp.eye(len(sd))
        for i, block in enumerate(blocks):
            if len(block) > 1:
                factor = numpyro.sample(f"factor{i}", distributions.LKJCholesky(len(block)))
                root = root.at[np.ix_(block, block)].set(factor)
        root = jnp.stack(sd)[:, None] * root
        mean = layout.design @ numpyro.deterministic("coefficients", to_coefficients @ contrasts)
        numpyro.deterministic("covariance", root @ root.T)
        own = distributions.MultivariateNormal(
            mean * centred, scale_tril=jnp.where(centred[:, None], root, jnp.eye(len(sd)))
        )
        raw = numpyro.sample("raw", own)
        z = numpyro.deterministic("z", jnp.where(centred, raw, mean + raw @ root.T))
        numpyro.factor("trials", log_lik(z))

    away = fitted.posterior.mean - group.prior(layout).mean
    white = np.linalg.solve(np.linalg.cholesky(group.covariance), away.T).T
    start = {f"sd{j}": variance**0.5 for j, variance in enumerate(group.covariance.diagonal())}
    start |= {f"factor{i}": np.eye(len(block)) for i, block in enumerate(blocks)}
    start["contrasts"] = priors.contrasts @ group.coefficients
    start["raw"] = np.where(centred, fitted.posterior.mean, white)
    with jax.enable_x64(True):
        start = jax.tree.map(jnp.asarray, start)
        kernel = infer.NUTS(
            model, target_accept_prob=0.9, init_strategy=infer.init_to_value(values=start)
        )
        sizes = {"num_warmup": WARM_UP, "num_chains": shape[0], "num_samples": shape[1]}
        run = infer.MCMC(kernel, **sizes, chain_method=_one_after_another, progress_bar=False)
        run.run(jax.random.key(seed))
        draws = run.get_samples(group_by_chain=True)
        divergences = int(run.get_extra_fields()["diverging"].sum())
        return Trace(*(np.array(draws[name]) for name in Trace._fields)), divergences


def _one_after_another(chain: Any) -> Any:
    """Compiles a chain once, and lets none wait for another's long trajectory."""
    return lambda arguments: jax.lax.map(chain, arguments)


def _log_lik(search: Search, layout: Layout) -> Any:
    """The total over all members, as a function that JAX can differentiate."""
    plan, dataset = search.plan, search.dataset
    program = plan.assignment.program(dataset.columns, [*plan.free, *plan.fixed])
    keep = np.flatnonzero(~dataset.missed & (layout.member[dataset.cell] >= 0))
    first = np.flatnonzero(np.diff(dataset.sequence[keep], prepend=-1))
    lengths = np.diff(first, append=len(keep))
    steps = np.arange(lengths.max())[:, None]
    index = keep[first + np.minimum(steps, lengths - 1)]  # (step, sequence)
    rows = {name: values[index] for name, values in dataset.values.items()}
    rows |= flags(learns=(dataset.learns[index], True), slot=(dataset.slot[dataset.cell[index]], 0))
    scored = (dataset.scored & telling(dataset)[dataset.cell])[index] & (steps < lengths)
    unit = dataset.unit[dataset.cell[index[0]]]
    cell_of = np.zeros((dataset.unit.max() + 1, dataset.slot.max() + 1), int)
    cell_of[dataset.unit, dataset.slot] = np.arange(len(dataset.unit))
    to_parameters = np.eye(len(plan.free))[layout.parameter]

    def log_lik(z: Any) -> Any:
        x = (z[layout.member] * layout.loading) @ to_parameters
        values = [_linked(axis, x[:, j]) for j, axis in enumerate(search.priors.values())]
        values += [jnp.full(len(x), value) for value in plan.fixed.values()]
        theta = jnp.stack(values, axis=1)[cell_of[unit]]

        def step(state: Any, row: Any) -> Any:
            return jax.vmap(lambda *lane: program.step(*lane)[::2])(theta, state, row)

        start = jax.vmap(program.start)(theta, {name: column[0] for name, column in rows.items()})
        return jnp.where(scored, jax.lax.scan(step, start, rows)[1], 0).sum()

    return log_lik


def _linked(axis: PriorAxis, x: Any) -> Any:
    low, high = axis.bounds
    if math.isfinite(high - low):
        squash: Any = jax.scipy.special.ndtr if axis.link.name == "probit" else jax.nn.sigmoid
        return low + (high - low) * squash(x)
    if math.isfinite(low):
        return low + jnp.exp(x)
    return high - jnp.exp(-x) if math.isfinite(high) else x * axis.unit
