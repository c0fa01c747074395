"""The field's standard choice tasks."""

from kamin.core.task import Task

BUILT_IN: dict[str, type[Task]] = {}
