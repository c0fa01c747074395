"""Hierarchical fits: each subject is a draw from a group, whose mean follows a formula."""
