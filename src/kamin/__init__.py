"""Models of conditioning and reinforcement learning: write one once, then simulate and fit it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # from __init__.pyi
