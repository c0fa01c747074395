"""Simulating designs, against Numba loops that return the same table; and the scorecard."""

import sys
import tempfile

import numba
import numpy as np
import pandas as pd

import kamin as km
from benchmarks.measure import cpu_seconds, report, run_process

DELAY_LINE = "200A[21:51]+2[41] {steps=51}"
BOOK = "td(alpha=0.4, gamma=1, trace_decay=0, alignment=departure)"


@numba.njit
def rescorla_wagner(cues, outcomes, subjects, generator):
    trials, count = cues.shape
    out = np.empty((4 + count, subjects * trials))
    for subject in range(subjects):
        strength = np.zeros(count)
        for t in range(trials):
            row, prediction, noise = subject * trials + t, 0.0, generator.normal()
            for i in range(count):
                prediction += strength[i] * cues[t, i]
            error = outcomes[t] - prediction
            out[0, row], out[1, row], out[2, row] = prediction + 0.1 * noise, prediction, error
            out[3, row] = 1.3836465597893728 - noise**2 / 2
            for i in range(count):
                out[4 + i, row] = strength[i]
                strength[i] += 0.4 * error * cues[t, i]
    return out


@numba.njit
def delay_line(subjects, trials, generator):
    out = np.zeros((subjects * trials, 6 + 2 * 51))
    for subject in range(subjects):
        value = np.zeros(52)
        for t in range(trials):
            row, noise, leaky = out[subject * trials + t], generator.normal(), 0.0
            row[1], half = value[20:51].mean(), value.max() / 2
            for step in range(51):
                leaky = 0.9 * leaky + 0.1 * max(value[step] - 0.25, 0)
                row[4] = max(row[4], leaky)
                row[5] += value[step] >= half and value[step] > 0
                error = 2.0 * (step == 40) + value[step + 1] - value[step]
                row[6 + step], row[57 + step] = value[step], error
                value[step] += 0.4 * error * (step >= 20)
            row[0], row[2], row[3] = (
                row[1] + 0.1 * noise,
                row[97],
                1.3836465597893728 - noise**2 / 2,
            )
    return out.T


def as_table(like, subjects, names, numbers):
    """The loop's numbers, with the design's columns repeated for each subject."""
    one = like[: len(like) // subjects]
    table = dict(zip(names, numbers, strict=True))
    table["subject"] = pd.Categorical(np.arange(1, subjects + 1).astype(str)).repeat(len(one))
    for name in like.columns.difference(list(table)):
        column = one[name].array
        if isinstance(column, pd.Categorical):
            table[name] = pd.Categorical.from_codes(
                np.tile(column.codes, subjects), dtype=column.dtype
            )
        else:
            table[name] = np.tile(column.to_numpy(), subjects)
    return pd.DataFrame({name: table[name] for name in like}, copy=False)


def compare(what, model, design, subjects, more, loop):
    def simulate():
        return km.simulate(model, design=design, subjects=subjects, seed=0, progress=False)

    like = simulate()
    names = ["response", "prediction", "prediction_error", "log_lik", *like.filter(regex=more)]

    def by_hand():
        return as_table(like, subjects, names, loop(np.random.default_rng(0)))

    exact = [name for name in names if name not in ("response", "log_lik", "width")]
    np.testing.assert_allclose(by_hand()[exact], like[exact], atol=1e-9)
    report(what, cpu_seconds(simulate, 7)[0], cpu_seconds(by_hand, 7)[0], "Numba")


def main():
    cues = np.array([[1.0, 0, 0]] * 200 + [[1, 1, 0], [0, 0, 1]] * 100)
    outcomes = cues[:, 0].copy()
    compare(
        "400,000 Rescorla-Wagner trials",
        "rescorla_wagner",
        "200A+ | 100AB+/100C-",
        1000,
        "^strength",
        lambda generator: rescorla_wagner(cues, outcomes, 1000, generator),
    )
    series = r"^(cr|width|value_t|error_t)"
    compare("1,000 delay lines", BOOK, DELAY_LINE, 1000, series, lambda g: delay_line(1000, 200, g))
    for draws in ([], ["--draws", 0]):
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                sys.executable,
                "-m",
                "kamin",
                "phenomena",
                *draws,
                "--out",
                f"{scratch}/card",
            ]
            seconds, memory = run_process(command, KAMIN_CACHE=scratch)
        shares = "without" if draws else "with"
        print(f"  scorecard from a cold cache, {shares} shares: {seconds:.1f} s, {memory:.0f} MiB")
