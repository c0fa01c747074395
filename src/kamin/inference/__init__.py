"""Estimating parameters, and saying how far the estimates can be trusted."""
