"""Models of choice for the field's standard tasks."""

from kamin.core.model import Model

BUILT_IN: dict[str, type[Model]] = {}
