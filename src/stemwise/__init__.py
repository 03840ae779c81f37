"""From measured trees to stem taper, heights, volumes, logs and wood quality."""

import lazy_loader

# The public names are in __init__.pyi. They load on first use, so that `stemwise --help` does not pay for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
