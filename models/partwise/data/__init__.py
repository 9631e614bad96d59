"""Photos and their labels: reading, checking and writing them."""

import lazy_loader

# The names in __init__.pyi are imported on first use,
# so that detection never loads the label readers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
