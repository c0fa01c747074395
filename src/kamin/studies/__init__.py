"""Whole studies that run from one call."""
