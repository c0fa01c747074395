"""Tasks whose trials take many steps."""

from kamin.core.task import Task
from kamin.tasks.sequential.crawler import Crawler
from kamin.tasks.sequential.environments import Gymnasium
from kamin.tasks.sequential.finite import Finite
from kamin.tasks.sequential.grid import Cliff, Grid
from kamin.tasks.sequential.tabular import Maze, Tabular
from kamin.tasks.sequential.water_maze import MatchingToPlace, WaterMaze

__all__ = [
    "Cliff",
    "Crawler",
    "Finite",
    "Grid",
    "Gymnasium",
    "MatchingToPlace",
    "Maze",
    "Tabular",
    "WaterMaze",
]

BUILT_IN: dict[str, type[Task]] = {
    "maze": Maze,
    "grid": Grid,
    "cliff": Cliff,
    "tabular": Tabular,
    "crawler": Crawler,
    "water_maze": WaterMaze,
    "matching_to_place": MatchingToPlace,
    "gymnasium": Gymnasium,
}
