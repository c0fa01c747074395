"""The built-in models. They use only the interface that a user's model has."""

from kamin.core.model import Model
from kamin.models.actors import Delta, DirectActor

__all__ = ["BUILT_IN", "Delta", "DirectActor"]

BUILT_IN: dict[str, type[Model]] = {"delta": Delta, "direct_actor": DirectActor}
