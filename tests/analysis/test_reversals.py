"""Statistics that look several trials back or ahead."""

import numpy as np
import pandas as pd
import pytest
from conftest import _shared

import kamin as km

NAME = "share choosing the new best option"


def around_reversals(data):
    statistics = km.check(km.fit("delta", data, method="mle"), replicates=20).statistics
    curve = statistics[statistics.statistic == NAME]
    return dict(zip(curve.level.astype(int), curve.observed, strict=True))


def test_random_blocks():
    curve = around_reversals(_shared("faults") / "plain" / "random_blocks.csv")
    assert (curve[-1], curve[0]) == pytest.approx((0.287, 0.268), abs=5e-4)


def test_every_lag_takes_every_reversal_of_its_session():
    generator = np.random.default_rng(0)
    first = np.repeat([0.8, 0.2, 0.8, 0.5, 0.8, 0.2, 0.8], [2, 40, 3, 20, 7, 42, 6])
    turns, choice = [2, 42, 65, 72, 114], generator.integers(1, 3, (2, 120))
    sessions = [
        pd.DataFrame({"session": i, "choice": chosen, "p_1": first, "p_2": 1 - first})
        for i, chosen in enumerate(choice)
    ]
    table = pd.concat(sessions, ignore_index=True)
    table["outcome"] = 1 * (generator.random(240) < table.p_1.where(table.choice == 1, table.p_2))
    curve = around_reversals(table)
    for lag in range(-4, 11):
        inside = [turn for turn in turns if 0 <= turn + lag < 120]
        hits = [choice[:, turn + lag] == (1 if first[turn] > 0.5 else 2) for turn in inside]
        assert curve[lag] == pytest.approx(np.mean(hits))


def test_the_last_two_outcomes_are_known_and_of_the_same_session():
    table = pd.DataFrame(
        {
            "subject": [1, 1, 1, 2, 2, 2, 2, 2],
            "choice": [1, 1, 1, 1, 2, 2, 2, 1],
            "outcome": [1, 1, -1, 1, None, 1, -1, -1],
        }
    )
    found = km.tasks.ProbabilisticReversal().behaviour(table)["P(stay) by the last two outcomes"]
    assert found.to_dict() == {("win", "win"): 1, ("loss", "win"): 0}
