"""What a model or task is made of."""
