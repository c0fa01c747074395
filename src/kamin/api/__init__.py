"""The public functions that join the layers: fit, save and load."""
