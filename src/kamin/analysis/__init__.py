"""What can be done with a fit, a model or a task: replay, compare, check, recover, solve."""
