"""A body that drags itself along with a two-joint arm. Lengths are centimetres."""

import itertools
import math

from kamin.tasks.sequential.finite import Finite, World
from kamin.tasks.sequential.tabular import Tabular

ACTIONS = {"raise": (1, 0), "lower": (-1, 0), "bend": (0, 1), "stretch": (0, -1)}
POSTURES = list(itertools.product(range(5), range(7)))


class Crawler(Finite):
    """The crawling robot: the reward is how far its arm drags it forward. The task has no end.

    In state `i2j3` the upper arm is 15 * 2 degrees above the horizontal, and the elbow is bent down
    by 30 + 15 * 3 degrees. The tip grips wherever it would be below the ground.
    """

    trials: int = 10
    continuing: bool = True
    height: float = 4.0
    link: float = 6.0

    def arm(self, i: float, j: float) -> list[tuple[float, float]]:
        """Where the shoulder, the elbow and the tip are."""
        joints = [(0.0, self.height)]
        for angle in map(math.radians, (15 * i, 15 * i - (30 + 15 * j))):
            x, y = joints[-1]
            joints.append((x + self.link * math.cos(angle), y + self.link * math.sin(angle)))
        return joints

    def advance(self, before: tuple[int, int], after: tuple[int, int]) -> float:
        (x, y), (next_x, next_y) = self.arm(*before)[-1], self.arm(*after)[-1]
        low, high = sorted([y, next_y])
        contact = 1 if high <= 0 else 0 if low > 0 else -low / (high - low)
        return contact * (x - next_x)

    def world(self) -> World:
        rows = []
        for (i, j), (action, (up, bend)) in itertools.product(POSTURES, ACTIONS.items()):
            after = (i + up, j + bend) if (i + up, j + bend) in POSTURES else (i, j)
            rows.append((f"i{i}j{j}", action, "i{}j{}".format(*after), self.advance((i, j), after)))
        return Tabular(transitions=rows, starts="i2j3").world()
