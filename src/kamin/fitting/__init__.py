"""Estimating one model's parameters from a dataset."""
