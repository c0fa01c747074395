"""The baseline's study of 1,000 subjects x 300 trials, with its model written as a user's."""

import runpy

import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.special import expit

import kamin as km
from benchmarks.measure import SHARED, cpu_seconds, report

PRIOR = "link_normal(0, 2)"


class Sticky(km.Model):
    gain: float = km.unit(prior=PRIOR)
    lose: float = km.unit(prior=PRIOR)
    decay: float = km.unit(prior=PRIOR)
    beta: float = km.positive(prior=PRIOR)
    stick: float = km.real(prior=PRIOR)

    def start(self, trial):
        return jnp.zeros_like(trial.choice), jnp.zeros_like(trial.choice)

    def respond(self, state, trial):
        values, last = state
        return km.Softmax(self.beta * values + self.stick * last)

    def learn(self, state, trial):
        values, chosen = state[0], trial.choice
        error = trial.outcome - (values * chosen).sum()
        rate = jnp.where(error > 0, self.gain, self.lose)
        values += chosen * rate * error - (1 - chosen) * self.decay * values
        return (values, chosen), {"prediction_error": error}


def main():
    baseline = runpy.run_path(str(SHARED / "bench" / "baseline.py"))
    choices, outcomes, x = baseline["make_study"]()
    subject = np.arange(len(choices)).repeat(choices.shape[1])
    table = pd.DataFrame(
        {"subject": subject, "choice": choices.ravel(), "outcome": outcomes.ravel()}
    )
    natural = [*expit(x.T[:3]), np.exp(x.T[3]), x.T[4]]
    starts = {name: values.T for name, values in zip(Sticky.parameters, natural, strict=True)}

    def fit():
        return km.fit(Sticky, table, method="map", starts=starts, progress=False)

    first, _ = cpu_seconds(fit)
    baseline["fit_all"](choices[:1], outcomes[:1], x[:1])
    theirs, their_loss = cpu_seconds(lambda: baseline["fit_all"](choices, outcomes, x), 2)
    ours, fitted = cpu_seconds(fit, 5)
    # The baseline leaves out the constant of its five normal priors.
    loss = -fitted.subjects["log_posterior"] - 5 * np.log(2 * np.sqrt(2 * np.pi))
    report("same four starts", ours, theirs, "Numba and SciPy")
    print(f"  total loss {loss.sum():.3f} against {their_loss.sum():.3f}; ", end="")
    print(f"worst subject {(loss - their_loss).max():+.1e}; with compilation {first:.2f} s")
