"""Swim tracks: reading them, measuring them, and turning them into a model's steps."""
