"""Tasks in which the right choice depends on what is shown."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.core.columns import Trial
from kamin.errors import InputError
from kamin.tasks.bandits import MOST_ARMS, check_chances, picked
from kamin.tasks.choice.standard import Columns, Labels, Standard, happens, numbered, one_of
from kamin.tasks.tallies import Trials, binned

CUES = ("go to win", "no-go to win", "go to avoid", "no-go to avoid")


def _mean_outcomes(trials: Trials, stimulus: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """For each stimulus and option, over everyone. It tells what a table's labels stand for."""
    outcomes, shape = trials.outcomes(), (stimulus.max() + 1, max(choice.max() + 1, 2))
    shown = np.isfinite(outcomes)
    cell = (stimulus * shape[1] + choice)[shown]
    sums, counts = (np.bincount(cell, w, np.prod(shape)) for w in (outcomes[shown], None))
    return np.reshape(sums / np.maximum(counts, 1), shape)


class GoNoGo(Standard):
    """Four cues cross going or not with winning or avoiding a loss (Guitart-Masip et al. 2012).

    In order: go to win, no-go to win, go to avoid, no-go to avoid. The right response brings the
    cue's better outcome with probability `reliability`, and the wrong one its worse.
    """

    trials: int = 240
    reliability: float = 0.8
    win: float = 1.0
    loss: float = -1.0

    def labels(self) -> Labels:
        return {"stimulus": numbered(4), "choice": ["go", "nogo"]}

    def start(self, key: Array) -> Array:
        return one_of(key, 4)

    def show(self, state: Array, key: Array) -> Columns:
        return {"stimulus": state}

    def step(self, state: Array, trial: Trial, key: Array) -> tuple[Array, Columns]:
        payment, following = jax.random.split(key)
        correct = picked([0, 1], trial.choice) == state % 2
        better = happens(payment, jnp.where(correct, self.reliability, 1 - self.reliability))
        outcome = jnp.where(state < 2, better * self.win, (1 - better) * self.loss) + 0.0
        return one_of(following, 4), {"outcome": outcome, "correct": 1 * correct}

    def behaviour(self, table: Any) -> dict[str, Any]:
        if "stimulus" not in table:
            return {}
        trials = Trials(table)
        (stimulus, _), (choice, options) = trials.labels("stimulus"), trials.labels("choice")
        withheld = (
            1 * (options != "go" if "go" in options.tolist() else options != options[0])[choice]
        )
        means = _mean_outcomes(trials, stimulus, withheld)
        kind = (2 * (means.sum(axis=1) < 0) + means.argmax(axis=1))[stimulus]
        seen = trials.repetition(stimulus)
        usual = seen < np.bincount(trials.session).max() / len(means)  # few cues come more often
        curve = {"cue": (kind, CUES), "trial_of_the_cue": binned(seen, 10)}
        return {
            "P(correct)": trials.means(withheld == kind % 2, cue=(kind, CUES)),
            "P(go)": trials.means(withheld == 0, usual, **curve),
        }

    def check(self) -> None:
        super().check()
        self.between(0, 1, "reliability")


class Pairs(Standard):
    """Pairs of options take turns, and the outcome of the other option may be shown too.

    The first of a pair wins with its probability, and the second with the rest. `forgone` is what
    the other would have paid, unless feedback="partial".
    """

    trials: int = 180
    probabilities: Any = (0.8, 0.7, 0.6)
    win: float = 1.0
    loss: float = 0.0
    feedback: str = "complete"

    def labels(self) -> Labels:
        return {"stimulus": numbered(len(self.probabilities)), "choice": numbered(2)}

    def start(self, key: Array) -> Array:
        return jnp.array(0)

    def show(self, state: Array, key: Array) -> Columns:
        rounds, pair = jnp.divmod(state, len(self.probabilities))
        return {"stimulus": pair, "iter": rounds + 1}

    def step(self, state: Array, trial: Trial, key: Array) -> tuple[Array, Columns]:
        chance = jnp.asarray(self.probabilities, float)[state % len(self.probabilities)]
        paid = jnp.where(happens(key, jnp.stack([chance, 1 - chance])), self.win, self.loss)
        forgone = picked(paid[::-1], trial.choice) if self.feedback == "complete" else jnp.nan
        return state + 1, {"outcome": picked(paid, trial.choice), "forgone": forgone}

    def behaviour(self, table: Any) -> dict[str, Any]:
        if "stimulus" not in table:
            return {}
        trials = Trials(table)
        pair, choice = trials.labels("stimulus"), trials.labels("choice")[0]
        better = _mean_outcomes(trials, pair[0], choice).argmax(axis=1)[pair[0]]
        curve = {"pair": pair, "trial_of_the_pair": binned(trials.repetition(pair[0]), 5)}
        found = {"P(better option)": trials.means(choice == better, **curve)}
        if "rt" in trials:
            found["response time"] = trials.means(trials.numbers("rt"), **curve)
        return found

    def check(self) -> None:
        super().check()
        check_chances("probabilities", self.probabilities, "[0.8, 0.7, 0.6]")
        self.one_of("feedback", "complete", "partial")


class Selection(Standard):
    """Probabilistic selection: train on three pairs, then choose in all pairs without feedback.

    Options 1 and 2 are A and B, 3 and 4 are C and D, and so on. The transfer phase follows
    `training` trials, as probes.
    """

    trials: int = 450
    training: int = 360
    probabilities: Any = (0.8, 0.2, 0.7, 0.3, 0.6, 0.4)

    def labels(self) -> Labels:
        return {"choice": numbered(len(self.probabilities))}

    def start(self, key: Array) -> Array:
        return jnp.array(0)

    def show(self, state: Array, key: Array) -> Columns:
        count, transfer = len(self.probabilities), state >= self.training
        every = [np.isin(range(count), pair) for pair in itertools.combinations(range(count), 2)]
        trained = np.arange(count) // 2 == state % (count // 2)
        tested = jnp.asarray(every)[(state - self.training) % len(every)]
        return {"offered": jnp.where(transfer, tested, trained), "probe": transfer}

    def step(self, state: Array, trial: Trial, key: Array) -> tuple[Array, Columns]:
        outcome = happens(key, picked(self.probabilities, trial.choice))
        return state + 1, {"outcome": jnp.where(state < self.training, outcome, jnp.nan)}

    def behaviour(self, table: Any) -> dict[str, Any]:
        trials = Trials(table)
        (choice, options), (offer, offers) = trials.labels("choice"), trials.labels("offered")
        shown = np.array([np.isin(options.astype(str), text.split("|")) for text in offers])
        chances = np.resize(self.probabilities, len(options))
        correct = choice == np.where(shown, chances, -1).argmax(axis=1)[offer]
        transfer = trials.numbers("probe") > 0
        rounds = binned(trials.repetition(offer), 10)
        curves = trials.means(correct, ~transfer, pair=(offer, offers), trial_of_the_pair=rounds)
        best, worst = shown[offer, chances.argmax()], shown[offer, chances.argmin()]
        test = worst, ["choose A", "avoid B"]
        tested = trials.means(correct, transfer & (best != worst), transfer=test)
        return {"P(better option)": curves.sort_index()} | (
            {"accuracy": tested} if len(tested) else {}
        )

    def check(self) -> None:
        super().check()
        check_chances("probabilities", self.probabilities, "[0.8, 0.2, 0.7, 0.3]")
        if len(self.probabilities) % 2:
            raise InputError("probabilities needs two numbers for each pair.")


class Mapping(NamedTuple):
    block: Array  # its place in the cycle of set sizes
    played: Array
    stimulus: Array
    actions: Array  # the right one for each stimulus


class SetSizes(Standard):
    """The RLWM task: in each block, learn the one right action for each of a few new stimuli.

    Blocks take the set sizes in turn, and have `repeats` trials for each stimulus.
    """

    trials: int = 480
    smallest: int = 2
    largest: int = 6
    repeats: int = 12
    actions: int = 3

    def labels(self) -> Labels:
        return {"stimulus": numbered(self.largest), "choice": numbered(self.actions)}

    def start(self, key: Array) -> Mapping:
        first, rest = jax.random.split(key)
        return self._new_block(one_of(first, self.largest), rest)

    def show(self, state: Mapping, key: Array) -> Columns:
        size = self._size(state.block)
        return {"restart": state.played == 0, "set_size": size, "stimulus": state.stimulus}

    def step(self, state: Mapping, trial: Trial, key: Array) -> tuple[Mapping, Columns]:
        chosen, size = picked(np.arange(self.actions), trial.choice), self._size(state.block)
        outcome = 1.0 * (chosen == state.actions[state.stimulus])
        onward = state._replace(played=state.played + 1, stimulus=one_of(key, size))
        renewed, is_over = (
            self._new_block(state.block + 1, key),
            onward.played == size * self.repeats,
        )
        following = jax.tree.map(lambda a, b: jnp.where(is_over, a, b), renewed, onward)
        return following, {"outcome": outcome}

    def _size(self, block: Array) -> Array:
        return self.smallest + block % (self.largest - self.smallest + 1)

    def _new_block(self, block: Array, key: Array) -> Mapping:
        actions = (jax.random.uniform(key, (self.largest,)) * self.actions).astype(int)
        return Mapping(block, jnp.array(0), jnp.array(0), actions)

    def behaviour(self, table: Any) -> dict[str, Any]:
        if "set_size" not in table or "stimulus" not in table:
            return {}
        trials = Trials(table)
        sizes, size = np.unique(trials.numbers("set_size"), return_inverse=True)
        seen = trials.repetition(trials.labels("stimulus")[0], size)
        curve = {"set_size": (size, sizes.astype(int)), "trial_of_the_stimulus": binned(seen)}
        return {"P(correct)": trials.means(trials.outcomes(), seen < self.repeats, **curve)}

    def check(self) -> None:
        super().check()
        self.at_most("largest", MOST_ARMS)
        self.at_most("actions", MOST_ARMS)
        self.between(self.smallest, MOST_ARMS, "largest")
        self.between(2, MOST_ARMS, "actions")
