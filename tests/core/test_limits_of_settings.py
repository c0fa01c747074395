"""No whole-number setting of the catalogue can fill the memory."""

import jax.numpy as jnp
import pytest

import kamin as km

# These count trials or seed draws, and size nothing. The rows of a simulation have their own limit.
COUNTS = {"trials", "steps", "every", "block", "stable", "training", "repeats", "seed"}
CATALOGUE = [*km.models.BUILT_IN.values(), *km.tasks.BUILT_IN.values()]
SETTINGS = [
    (record, name)
    for record in CATALOGUE
    for name, default in record.fields.items()
    if type(default) is int
]


def test_each_setting_that_sizes_an_array_has_a_limit():
    sizing = [(record, name) for record, name in SETTINGS if name not in COUNTS]
    assert {"arms", "cells", "m", "planning", "max_causes"} <= {name for _, name in sizing}
    for record, name in sizing:
        with pytest.raises(km.InputError, match=r"past the limit of|must be|needs"):
            record(**{name: 100_000_000})


def test_no_setting_takes_a_number_that_compiled_code_cannot_hold():
    for record, name in SETTINGS:
        with pytest.raises(km.InputError, match=f"{name} cannot be"):
            record(**{name: 10**30})


def test_a_list_of_arms_has_the_same_limit():
    with pytest.raises(km.InputError, match="1,001 arms, past the limit of 1,000"):
        km.tasks.Bandit(probabilities=[0.5] * 1001)


def test_the_steps_of_a_task_that_never_ends_have_a_limit():
    with pytest.raises(km.InputError, match="steps is 100,000,000, past the limit"):
        km.tasks.Crawler(steps=100_000_000)


class Hoarder(km.Model):
    beta: float = km.positive(1.0)

    def start(self, trial):
        return jnp.zeros((100_000, 100_000))

    def respond(self, state, trial):
        return km.Softmax(self.beta * state[0, :2])

    def learn(self, state, trial):
        return state + trial.outcome, {}


def test_a_huge_state_is_refused():
    table = km.simulate("delta", "reversal", trials=10, seed=1)
    with pytest.raises(km.InputError, match="10,000,000,000 numbers, past the limit"):
        km.fit(Hoarder, table)
    with pytest.raises(km.InputError, match="past the limit"):
        km.replay(Hoarder, table)
    with pytest.raises(km.InputError, match="past the limit"):
        km.simulate(Hoarder, "reversal")
