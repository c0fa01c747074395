"""Finding each subject's best parameters, and how well the trials determine them."""
