"""Predictive checks: a fitted model's own behaviour, set against the data."""
