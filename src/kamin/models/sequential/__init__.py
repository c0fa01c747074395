"""Learners of tasks in which an outcome can come many steps after the action that earned it."""

from kamin.core.model import Model
from kamin.models.sequential.action_values import ActionValues, QLearning, Sarsa
from kamin.models.sequential.critics import ActorCritic, Critic
from kamin.models.sequential.linear import Linear
from kamin.models.sequential.place_cells import Navigator, PlaceActorCritic, PlaceCells
from kamin.models.sequential.planners import DynaQ, Successor

__all__ = [
    "ActionValues", "ActorCritic", "Critic", "DynaQ", "Linear", "Navigator", "PlaceActorCritic",
    "PlaceCells", "QLearning", "Sarsa", "Successor",
]  # fmt: skip

BUILT_IN: dict[str, type[Model]] = {
    "td_critic": Critic,
    "actor_critic": ActorCritic,
    "q_learning": QLearning,
    "sarsa": Sarsa,
    "dyna_q": DynaQ,
    "successor": Successor,
    "place_actor_critic": PlaceActorCritic,
    "navigator": Navigator,
}
