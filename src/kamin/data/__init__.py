"""From a table to the arrays that a model reads."""
