"""The group's distribution: its update from the members' posteriors, and its uncertainty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kamin.core.priors import Floats
from kamin.engine.threads import side_by_side
from kamin.inference.groups.importance import Weighed
from kamin.inference.groups.layout import Layout
from kamin.inference.groups.members import Normals

# A member's reliability is the share of the group's variance that its own data remove. A variance
# that heads to 0 is held where it is this low, which widens errors by 2% at most.
FLOOR = 0.04
LARGEST_GROWTH = 2.5  # of a variance in one step
# The least share of the total variance that a drawn covariance keeps in any direction. As an SD it
# is a hundredth of a member's own error, which is as good as 0 and can still be inverted.
LEAST_DRAWN = 1e-4
_BOTH = (0, 1), (0, 1)  # a sum over members and coordinates


class Group(NamedTuple):
    coefficients: Floats
    covariance: Floats

    def prior(self, layout: Layout) -> Normals:
        return Normals(layout.design @ self.coefficients, self.covariance)


def matched(layout: Layout, posterior: Normals) -> Group:
    """The plain M-step: least squares on the means, and their scatter plus their own variance."""
    rows = layout.design.reshape(posterior.mean.size, len(layout.terms))
    coefficients = np.linalg.lstsq(rows, posterior.mean.ravel())[0].astype(float)
    residuals = posterior.mean - layout.design @ coefficients
    scatter = residuals.T @ residuals / len(residuals) + posterior.covariance.mean(axis=0)
    return Group(coefficients, scatter * layout.free)


class _Evidence:
    """The slope and curvature of each member's log evidence, where the group's covariance is 1."""

    def __init__(self, layout: Layout, group: Group, posterior: Normals | Weighed) -> None:
        self.root = np.linalg.cholesky(group.covariance)
        whiten = np.linalg.inv(self.root)
        self.design = whiten @ layout.design
        self.slope = (posterior.mean - group.prior(layout).mean) @ whiten.T
        self.curvature = np.eye(len(whiten)) - whiten @ posterior.covariance @ whiten.T
        self.reliability = self.curvature.mean(axis=0) * layout.free
        self.scores = np.einsum("nip,ni->np", self.design, self.slope)
        self.information = np.tensordot(self.design, self.curvature @ self.design, _BOTH)

    def inverse_information(self, least: float, uphill: bool = True) -> Floats:
        """Of the coefficients, with at least a share of what known members would give.

        Where the evidence curves upward, a step takes that curvature's size, and an error none.
        """
        complete = np.tensordot(self.design, self.design, _BOTH)
        # A fold of a cross-validation may lack a level.
        complete += np.diag(1e-9 * complete.diagonal() + (complete.diagonal() == 0))
        whiten = np.linalg.inv(np.linalg.cholesky(complete))
        share = whiten @ self.information @ whiten.T
        return (
            whiten.T
            @ of_eigenvalues(share, lambda v: 1 / np.maximum(np.abs(v) if uphill else v, least))
            @ whiten
        )


def improved(
    layout: Layout,
    group: Group,
    posterior: Normals | Weighed,
    widest: Floats,
    pace: float = 1,
    stride: float = 0,
) -> tuple[Group, float, Floats]:
    """An M-step, lengthened by Fisher scoring so that weak data do not take thousands.

    Returns the group, the nats that a whole step promises, and the step in standard errors.
    `widest` limits each coordinate's SD. The mean moves by an SD at most, which sampled points
    can follow, or else by `stride`.
    """
    at = _Evidence(layout, group, posterior)
    count, size = at.slope.shape
    score = at.scores.sum(axis=0)
    reach, least = (
        np.maximum(np.sqrt(group.covariance.diagonal()), stride),
        1e-4 if stride else FLOOR / 2,
    )
    while True:
        move = at.inverse_information(least) @ score
        if not (((layout.design @ move) ** 2).mean(axis=0) > reach**2).any():
            break
        least *= 2
    shift = at.design @ move
    slope = at.slope - (at.curvature @ shift[..., None])[..., 0]

    one, blocks = np.eye(size), at.curvature * layout.free
    up = of_eigenvalues(at.reliability, lambda v: np.maximum(v, FLOOR) ** 0.5)
    down, excess = np.linalg.inv(up), slope.T @ slope / count * layout.free - up @ up
    gain = of_eigenvalues((blocks @ blocks).mean(axis=0), lambda v: np.maximum(v, FLOOR**2) ** -0.5)

    def stepped(length: float) -> Floats:
        """The covariance after a step, within its limits."""
        limits = 1 / LARGEST_GROWTH, LARGEST_GROWTH
        ratio = of_eigenvalues(one + length * gain @ excess @ gain, lambda v: v.clip(*limits))
        ratio = down @ of_eigenvalues(up @ ratio @ up, lambda v: np.maximum(v, FLOOR)) @ down
        covariance = at.root @ ratio @ at.root.T * layout.free
        narrower = np.minimum(1, widest / np.sqrt(covariance.diagonal()))
        return np.asarray((covariance + covariance.T) / 2 * narrower[:, None] * narrower)

    whole, whiten, share = stepped(1), np.linalg.inv(at.root), min(pace, 1)
    change = whiten @ whole @ whiten.T - one
    promise = move @ score / 2 + count / 4 * abs((change * excess).sum())
    step = np.concatenate([shift.mean(axis=0) @ up, (up @ change @ up).ravel() / 2**0.5])
    covariance = stepped(pace) if pace > 1 else share * whole + (1 - share) * group.covariance
    return Group(group.coefficients + share * move, covariance), float(promise), step


def reliabilities(layout: Layout, group: Group, posterior: Normals | Weighed) -> Floats:
    """For each coordinate, the share of the group's variance that a member's data remove."""
    own = np.diagonal(posterior.covariance, axis1=1, axis2=2).mean(axis=0)
    return np.asarray(1 - own / group.covariance.diagonal())


def uncertainty(layout: Layout, group: Group, posterior: Normals | Weighed) -> Floats:
    """The covariance of the coefficients and then of the free entries of the group's covariance.

    It inverts the observed information, with each member's likelihood taken as normal.
    """
    at = _Evidence(layout, group, posterior)
    (p, q), terms, curvature = layout.entries, len(layout.terms), at.curvature
    half, entries = np.where(p == q, 0.5, 1), np.arange(len(p))
    moved = np.zeros((len(at.slope), len(p), len(at.root)))  # each entry's unit matrix @ slope
    moved[:, entries, p] += half * at.slope[:, q]
    moved[:, entries, q] += half * at.slope[:, p]
    pulled = moved @ curvature
    traces = [
        (curvature[:, a, p] * curvature[:, b, q] + curvature[:, a, q] * curvature[:, b, p]).sum(0)
        for a, b in zip(p, q, strict=True)
    ]
    expected = np.reshape(traces, (len(p), len(p))) * half[:, None] * half
    observed = np.tensordot(moved, pulled, ((0, 2), (0, 2))) - expected
    cross = np.tensordot(at.design, pulled, ((0, 1), (0, 2)))

    alone = at.inverse_information(1e-4, uphill=False)
    remainder = observed - cross.T @ alone @ cross
    interior = np.linalg.eigvalsh(at.reliability).min(initial=1) > 1.5 * FLOOR
    if not (interior and np.linalg.eigvalsh(remainder - expected / 10).min(initial=1) > 0):
        # There is no peak, as where a variance is at 0.
        least = len(at.slope) * FLOOR**2 / 8
        cross, remainder = 0 * cross, of_eigenvalues(expected, lambda v: np.maximum(v, least))
    of_entries, lean = np.linalg.inv(remainder), alone @ cross
    joint = np.block(
        [
            [alone + lean @ of_entries @ lean.T, -lean @ of_entries],
            [-of_entries @ lean.T, of_entries],
        ]
    )
    if 1 < layout.subjects < len(layout.subject):
        joint[:terms], joint[:, :terms] = 0, 0
        joint[:terms, :terms] = _jackknife(layout, at, alone)
    unwhiten = np.eye(len(joint))
    unwhiten[terms:, terms:] = half * (
        at.root[np.ix_(p, p)] * at.root[np.ix_(q, q)]
        + at.root[np.ix_(p, q)] * at.root[np.ix_(q, p)]
    )
    return np.asarray(unwhiten @ joint @ unwhiten.T)


def _jackknife(layout: Layout, at: _Evidence, inverse: Floats) -> Floats:
    """The covariance of the coefficients where members are sessions, from leaving out subjects."""
    whole, shifts = np.linalg.inv(inverse), []
    for subject in range(layout.subjects):
        own = layout.subject == subject
        lost = np.tensordot(at.design[own], at.curvature[own] @ at.design[own], _BOTH)
        shifts.append(np.linalg.pinv(whole - lost, 1e-9) @ at.scores[own].sum(axis=0))
    # The intervals widen by subjects / degrees of freedom, which the jackknife already holds.
    return np.asarray(np.array(shifts).T @ shifts * (layout.degrees.min() / layout.subjects) ** 2)


def plausible_groups(
    layout: Layout, group: Group, posterior: Weighed, joint: Floats, count: int, seed: list[int]
) -> Group:
    """Draws (draw, ...) of the group, spread as its estimate is, for what is derived from it."""
    (p, q), terms, generator = layout.entries, len(layout.terms), np.random.default_rng(seed)
    scale = np.sqrt(joint.diagonal())
    root = scale[:, None] * of_eigenvalues(
        joint / scale / scale[:, None], lambda v: np.abs(v) ** 0.5
    )
    half = generator.standard_normal((count // 2, len(joint))) @ root.T
    degrees = layout.degrees.min(initial=layout.independent)
    half[:, :terms] *= np.sqrt(layout.independent / generator.chisquare(degrees, (len(half), 1)))
    errors = np.concatenate([half, -half])
    at = _Evidence(layout, group, posterior)
    change = np.zeros((len(errors), *at.root.shape))
    change[:, p, q] = change[:, q, p] = errors[:, terms:]
    # Errors multiply the total variance, the group's and the measurement's, which skews them.
    total = at.root @ of_eigenvalues(at.reliability, lambda v: np.maximum(v, FLOOR) ** -0.5)
    whiten = np.linalg.inv(total)
    growth = of_eigenvalues(
        whiten @ change @ whiten.T, lambda v: np.exp(v.clip(-9, 9) + 1.5 / degrees) - 1
    )
    within = of_eigenvalues(
        whiten @ group.covariance @ whiten.T + growth, lambda v: np.maximum(v, LEAST_DRAWN)
    )
    return Group(group.coefficients + errors[:, :terms], total @ within @ total.T * layout.free)


def widened(
    layout: Layout, group: Group, posterior: Weighed, plausible: Group, z: np.ndarray
) -> np.ndarray:
    """Draws (draw, member, coordinate) under the fitted group, moved to plausible groups in turn.

    Where members shrink far, most of the doubt about them is doubt about the group. A draw keeps
    its place in the posterior, which moves as it would under a normal likelihood.
    """
    at = _Evidence(layout, group, posterior)
    whiten, one, centre = np.linalg.inv(at.root), np.eye(len(at.root)), group.prior(layout).mean
    precision = of_eigenvalues(one - at.curvature, lambda v: 1 / v.clip(1e-12, 1))
    standardise = np.linalg.cholesky(precision).mT @ whiten
    moved = np.empty_like(z)

    def move(i: int) -> None:
        other = Group(plausible.coefficients[i], plausible.covariance[i])
        shift = (other.prior(layout).mean - centre) @ whiten.T
        # A general inverse would not stay symmetric where a variance is small.
        prior = of_eigenvalues(whiten @ other.covariance @ whiten.T, np.reciprocal)
        root = np.linalg.inv(np.linalg.cholesky(precision - one + prior)).mT
        pull = np.einsum("nij,nj->ni", precision, at.slope - shift) + shift
        mean = centre + (shift + np.einsum("nij,nj->ni", root @ root.mT, pull)) @ at.root.T
        turn = slice(i, None, len(plausible.coefficients))
        offsets = (z[turn] - posterior.mean).transpose(1, 2, 0)
        moved[turn] = mean + (at.root @ root @ standardise @ offsets).transpose(2, 0, 1)

    list(side_by_side(move, range(len(plausible.coefficients))))
    return moved


def of_eigenvalues(matrix: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """A function of a symmetric matrix, through its eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * function(values)[..., None, :]) @ vectors.mT)
