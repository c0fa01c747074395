"""Telling an option that is seldom chosen from a code for a miss, by what precedes it."""

import math

import numpy as np

from kamin.data.draft import Draft

_MOST_TRIALS = 50_000  # more would add nothing to the verdict
_RATE = 0.3  # any middling learning rate ranks the options much alike
_MARGIN = 1.0  # nats, so that a tie leads to a question
_BETAS = (1, 1.5, 2, 3, 4, 6, 8, 12)  # for outcomes that span 1


def is_chosen_for_its_value(draft: Draft, codes: np.ndarray, label: int) -> bool:
    """Whether a simple learner tells when a label comes better than its overall rate does.

    A poor option is still tried at the start, and again after it has paid. A miss comes regardless.
    """
    order = draft.timeline.order
    rows = order[codes[order] >= 0][:_MOST_TRIALS]
    chosen = codes[rows] == label
    if not draft.outcomes or chosen.all() or not chosen.any():
        return False
    outcomes = draft.encoded.values[draft.outcomes[-1]][rows]
    known = outcomes[np.isfinite(outcomes)]
    if not len(known) or not np.ptp(known):
        return False
    outcomes = (outcomes - known.min()) / np.ptp(known)

    def log_lik(chance: np.ndarray) -> float:
        return float(np.log(np.where(chosen, chance, 1 - chance)).sum())

    as_miss = log_lik(chosen.mean())
    for start in (0.0, float(np.nanmean(outcomes))):
        values = _running_values(draft, rows, codes, outcomes, start)
        for beta in _BETAS:
            weights = np.exp(beta * values)
            if log_lik(weights[:, label] / weights.sum(axis=1)) > as_miss + _MARGIN:
                return True
    return False


def _running_values(
    draft: Draft, rows: np.ndarray, codes: np.ndarray, outcomes: np.ndarray, start: float
) -> np.ndarray:
    """Row x label: the delta rule's values before each of the rows."""
    first = [start] * (int(codes.max()) + 1)
    stimuli = draft.encoded.values.get("stimulus", np.zeros_like(codes))[rows]
    contexts = zip(draft.timeline.session[rows].tolist(), stimuli.tolist(), strict=True)
    learned: dict[tuple[int, int], list[float]] = {}
    history = []
    for context, choice, outcome in zip(contexts, codes[rows], outcomes.tolist(), strict=True):
        values = learned.setdefault(context, first.copy())
        history.append(values.copy())
        if not math.isnan(outcome):
            values[choice] += _RATE * (outcome - values[choice])
    return np.array(history)
