"""Rank-normalised split R-hat and effective sample sizes, for many quantities at once.

They are ArviZ's, which takes one quantity at a time and is too slow to ask about every subject.
"""

from typing import NamedTuple

import numpy as np

from kamin.parameters.priors import Floats

NUMBERS_PER_BATCH = 2**18


class Diagnosis(NamedTuple):
    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats


def diagnose(draws: np.ndarray) -> Diagnosis:
    """For draws of shape (quantity, chain, draw)."""
    half = draws.shape[2] // 2
    parts = []
    for batch in np.array_split(draws, min(len(draws), 1 + draws.size // NUMBERS_PER_BATCH)):
        split = np.concatenate([batch[..., :half], batch[..., -half:]], axis=1)
        low, median, high = np.quantile(split, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
        scores, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
        with np.errstate(divide="ignore", invalid="ignore"):
            tails = np.minimum(_size(1.0 * (split <= low)), _size(1.0 * (split <= high)))
            parts.append((np.fmax(_r_hat(scores), _r_hat(folded)), _size(scores), tails))
    r_hat, bulk, tail = map(np.concatenate, zip(*parts, strict=True))
    # A chain that never moves has no variance to judge by.
    return Diagnosis(
        np.where(np.isnan(r_hat), np.inf, r_hat), np.nan_to_num(bulk), np.nan_to_num(tail)
    )


def _normal_scores(draws: np.ndarray) -> Floats:
    """Ties, which a refused move makes, share their mean rank."""
    from scipy.special import ndtri

    flat = draws.reshape(len(draws), -1)
    order, places = np.argsort(flat, axis=1), np.arange(flat.shape[1])
    rises = np.diff(np.take_along_axis(flat, order, 1), axis=1, prepend=-np.inf, append=np.inf) > 0
    first = np.maximum.accumulate(np.where(rises[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, len(places) - 1)[:, ::-1], axis=1)
    table = ndtri((np.arange(2 * len(places) - 1) / 2 + 5 / 8) / (len(places) + 1 / 4))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, table[first + last[:, ::-1]], 1)
    return scores.reshape(draws.shape)


def _variances(draws: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and of them all."""
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / draws.shape[2]) + draws.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(draws: Floats) -> Floats:
    within, total = _variances(draws)
    return np.sqrt(total / within)


def _size(draws: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    (within, total), length, count = _variances(draws), draws.shape[2], draws[0].size
    spectrum = np.fft.rfft(draws - draws.mean(axis=2, keepdims=True), 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, : length // 2 * 2] / length
    correlation = 1 - (within[:, None] - covariance) / total[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    return np.asarray(count / np.maximum(2 * pairs.clip(0).sum(axis=1) - 1, 1 / np.log10(count)))
