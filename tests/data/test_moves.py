"""Reading a maze's steps as labs record them."""

import numpy as np
import pandas as pd
import pytest

import kamin as km
from kamin.data.dataset import open_table, read_dataset

# The second trial times out.
STEPS = pd.DataFrame(
    {
        "trial": [1, 1, 1, 1, 2, 2, 3, 3],
        "step": [1, 2, 3, 4, 1, 2, 1, 2],
        "state": list("abcdabad"),
        "action": ["left", "right"] * 4,
        "reward": [0, 0, 0, 1, 0, 0, 0, 1],
        "done": [0, 0, 0, 1, 0, 0, 0, 1],
    }
)


def read(table, **reading):
    """Each step's next state: a dot after an end, and a question mark if it does not teach."""
    model = km.models.QLearning()
    data = read_dataset(open_table(table, [model], reading), model, reading)
    labels = next(column.labels for column in data.columns if column.name == "next_stimulus")
    states = np.array([label[0].lower() for label in labels])[data.values["next_stimulus"]]
    assert len({label.lower() for label in labels}) == len(labels)
    return "".join(np.where(data.learns, np.where(data.values["terminal"], ".", states), "?"))


@pytest.mark.parametrize(
    "table",
    [
        STEPS,
        STEPS[::-1].rename(columns={"trial": "Episode", "step": "Move"}),
        STEPS.drop(columns="step"),
        STEPS.drop(columns="trial"),
        STEPS.assign(step=range(8)),
        STEPS.assign(step=STEPS.step * 10),
        STEPS.assign(done=STEPS.done.replace(0, np.nan)),
        STEPS.assign(next_state=[*"BCDE", "B", None, *"DE"]),
    ],
)
def test_other_ways_to_write_the_same_steps(table):
    assert read(table) == "bcd.b?d."


def test_a_state_may_take_two_columns():
    assert read(STEPS.assign(floor=1), columns={"stimulus": "state,floor"}) == "bcd.b?d."


@pytest.mark.parametrize("numbers", [[], ["step"]])
def test_no_move_is_made_up_across_a_lost_step(numbers):
    assert read(STEPS.drop(columns=numbers), where="state != 'c'") == "b?.b?d."


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (STEPS.assign(done=STEPS.done + 1), "neither true nor false"),
        (STEPS.assign(done=STEPS.trial != 2), "the trial has more moves"),
        (STEPS.assign(action=STEPS.action.mask(STEPS.done == 1)), "no row that ends a trial"),
        (pd.concat([STEPS, STEPS]), "Trial numbers repeat"),
        (pd.concat([STEPS, STEPS]).drop(columns="step"), "Trial numbers repeat"),
    ],
)
def test_ends_that_would_be_misread_are_refused(table, message):
    with pytest.raises(km.InputError, match=message):
        read(table)


def test_a_move_that_never_pays_is_no_miss():
    walks = km.simulate("q_learning", "grid(map='S.#/..G')", trials=8, seed=1)
    own = walks[["trial", "step", "stimulus", "choice", "outcome", "terminal"]]
    assert "?" not in read(own) + read(own.assign(choice=own.choice.cat.codes))


def test_a_table_of_trials_says_how_to_get_its_steps():
    with pytest.raises(km.InputError, match="rows='steps'"):
        read(pd.DataFrame({"trial": [1], "steps": 2, "total_outcome": 5, "terminal": True}))


def test_transitions_may_come_from_a_file(write):
    rows = "State;Action;Next state;Reward;P\nhome;eat;home;0,5;0,75\nHome;eat;;2;0,25\n"
    task = km.tasks.Tabular(transitions=write(rows))
    assert km.evaluate_policy(task)["value"].iloc[0] == pytest.approx(3 * 0.5 + 2)


def test_a_large_mazes_list_of_states_can_be_read(write):
    states = "|".join([*"abcd", *(f"state{i}" for i in range(20_000))])
    table = STEPS.assign(subject=1, stimulus_labels=[states] + [""] * 7)
    assert read(write(table.to_csv(index=False))) == "bcd.b?d."
