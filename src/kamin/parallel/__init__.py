"""Long work on many cores or machines, with its progress and checkpoints."""
