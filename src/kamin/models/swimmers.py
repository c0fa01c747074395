"""Swimmers that do not learn, as rivals for a model of the water maze."""

from kamin.core.model import Model

BUILT_IN: dict[str, type[Model]] = {}
