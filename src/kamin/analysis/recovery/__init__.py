"""Parameter recovery, model recovery and power: fits of studies whose truth is known."""
