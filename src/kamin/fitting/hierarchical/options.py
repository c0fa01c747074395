"""The options of a fit that say how to fit a group."""

from dataclasses import dataclass

from kamin.errors import InputError, unknown, whole_number

COVARIANCES = ("diagonal", "full")
MOST_CHAINS, MOST_DRAWS = 64, 100_000


@dataclass(frozen=True)
class Options:
    """Each is the keyword of `kamin.fit`."""

    method: str
    covariance: str
    validate: bool
    chains: int
    draws: int
    seed: int
    progress: bool

    def __post_init__(self) -> None:
        if self.covariance not in COVARIANCES:
            raise unknown("covariance", str(self.covariance), COVARIANCES)
        chains, draws = (
            whole_number("chains", self.chains, 2),
            whole_number("draws", self.draws, 100),
        )
        if chains > MOST_CHAINS or draws > MOST_DRAWS:
            raise InputError(f"The limits are {MOST_CHAINS} chains and {MOST_DRAWS:,} draws.")
