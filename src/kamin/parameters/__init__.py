"""What is said of a model's parameters: values, ties, links, priors and formulas."""
