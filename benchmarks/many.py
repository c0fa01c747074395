"""Many parameters: a gradient beside a value, and 100 levels within a session beside 10.

`many:modes` shows where reverse mode overtakes forward mode, and `many:sizes` times larger fits.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

import kamin as km
from benchmarks.measure import cpu_seconds
from kamin.data.dataset import open_table, read_dataset
from kamin.engine import modes
from kamin.engine.likelihood import Likelihood
from kamin.parameters.assignment import assign

SUBJECTS, TRIALS, POINTS = 8, 2000, 64


def regression(size, subjects=SUBJECTS, trials=TRIALS):
    """A logistic regression with `size` weights, and choices that follow it."""

    class Regression(km.Model):
        columns = {"x": km.Numbers, "choice": km.Choice}
        w = km.real(shape=size)

        def start(self, trial):
            return None

        def respond(self, state, trial):
            return km.Softmax(np.array([0, 1]) * (self.w @ trial.x))

        def learn(self, state, trial):
            return state, {}

    generator = np.random.default_rng(0)
    x = generator.normal(size=(subjects, trials, size))
    weights = generator.normal(0, 2 / np.sqrt(size), (subjects, size, 1))
    choice = generator.binomial(1, expit(x @ weights))
    names = [f"x{i + 1}" for i in range(size)]
    table = pd.DataFrame(x.reshape(-1, size), columns=names)
    table = table.assign(subject=np.arange(subjects).repeat(trials), choice=choice.ravel())
    return Regression(), table, {"columns": {"x": names}}


def in_levels(levels):
    """The same trials of `delta` each time, with each session cut into stretches."""
    table = km.simulate("delta", "drifting", subjects=SUBJECTS, trials=TRIALS, seed=1)
    table = table.assign(level=(table["trial"] - 1) * levels // TRIALS)
    return km.models.Delta(), table[["subject", "level", "choice", "outcome"]], {}


def nanoseconds(model, table, reading, by=()):
    """For one trial: the value, and the value with the gradient."""
    dataset = read_dataset(open_table(table, [model], reading), model, reading, by)
    free = [name for name, parameter in model.parameters.items() if parameter.free]
    likelihood = Likelihood(assign(model, {}).varying(free), dataset)
    values = np.random.default_rng(0).uniform(0.05, 0.3, (likelihood.slots, len(free), POINTS))
    unit = np.arange(POINTS) % SUBJECTS
    kernels = likelihood.without_gradient(), likelihood
    seconds = [cpu_seconds(lambda k=kernel: k(values, unit), 8)[0] for kernel in kernels]
    return [time / POINTS / TRIALS * 1e9 for time in seconds]


def fit_seconds(model, table, reading, repeats=2, **options):
    seconds, fit = cpu_seconds(
        lambda: km.fit(model, table, progress=False, **reading, **options), repeats
    )
    return seconds, fit.subjects["converged"].mean()


def ratios():
    value, gradient = nanoseconds(*regression(100))
    print(
        f"  100 weights: value {value:.0f} ns a trial, with the gradient {gradient:.0f} ns: "
        f"{gradient / value:.1f}x"
    )
    few, many = (nanoseconds(*in_levels(levels), ["level"])[1] for levels in (10, 100))
    print(
        f"  gradient: 10 levels {few:.0f} ns a trial, 100 levels {many:.0f} ns: {many / few:.1f}x"
    )
    for method in ("map", "mle"):
        few, _ = fit_seconds(*in_levels(10), method=method, by="level")
        many, converged = fit_seconds(*in_levels(100), method=method, by="level")
        print(
            f"  {method}: 10 levels {few:.2f} s, 100 levels {many:.2f} s: {many / few:.1f}x; "
            f"{converged:.0%} converged",
            flush=True,
        )


def both_modes():
    for size in (4, 8, 16, 32):
        cases = {"weights": regression(size), "in levels": (*in_levels(size // 2), ["level"])}
        for name, case in cases.items():
            times = []
            for most_forward in (size, 0):
                with patch.object(modes, "MOST_FORWARD", most_forward):
                    times.append(nanoseconds(*case)[1])
            print(f"  {size} {name}: forward {times[0]:.0f} ns, reverse {times[1]:.0f} ns")


def sizes():
    for size in (100, 300, 1000):
        case = regression(size, subjects=1, trials=10 * size)
        for method in ("map", "mle"):
            seconds, converged = fit_seconds(*case, repeats=1, method=method)
            print(
                f"  {method}, {size:,} weights, {10 * size:,} trials: {seconds:.1f} s with "
                f"compiling; {converged:.0%} converged",
                flush=True,
            )


def main(part="ratios"):
    {"ratios": ratios, "modes": both_modes, "sizes": sizes}[part]()
