"""A model whose likelihood is exactly normal, so that group fits have closed forms."""

import numpy as np
import pandas as pd

import kamin as km


class Measured(km.Model):
    """Each response is the subject's `x`, plus noise of a known SD."""

    columns = {"noise": km.Number, "response": km.Response}
    x: float = km.real(0.0, units=0)

    def start(self, trial):
        return ()

    def respond(self, state, trial):
        return km.Normal(self.x, trial.noise)

    def learn(self, state, trial):
        return state, {}


def measurements(y, variance, subject=None, **columns):
    """Four rows for each `y`, which together measure it with that variance."""
    subject = [f"s{i}" for i in range(len(y))] if subject is None else subject
    table = pd.DataFrame(
        {"subject": subject, "response": y, "noise": 2 * np.sqrt(variance), **columns}
    )
    table = table.loc[table.index.repeat(4)].reset_index(drop=True)
    return table.assign(response=table["response"] + np.resize([-0.5, 0.5], len(table)))


def constant(variance):
    """What the four rows add to the log density of `y` alone."""
    return -1.5 * np.log(2 * np.pi * variance) - 4 * np.log(2) - 1 / (8 * variance)


def row(fit, term, parameter="x"):
    (found,) = fit.group.index[(fit.group.term == term) & (fit.group.parameter == parameter)]
    return fit.group.loc[found]


# The worked example of hierarchical EM.
Y = np.array([0.2, 1.4, -0.9, 0.7, 2.6, 1.1, 3.0, 0.9])
V = np.array([0.2, 0.5, 0.3, 1.0, 0.4, 0.25, 0.6, 0.8])
GROUP = np.repeat([0, 1], 4)
EXAMPLE = measurements(Y, V, group=GROUP)
