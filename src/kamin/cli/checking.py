"""The commands that check a model by simulating it."""
