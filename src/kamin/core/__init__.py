"""What a model or task is made of."""

import lazy_loader

# So that `kamin.rules` and `kamin.features` load on first use.
__getattr__, _, _ = lazy_loader.attach(__name__, ["features", "rules"])
