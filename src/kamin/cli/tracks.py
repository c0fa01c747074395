"""The command for swim tracks."""
