"""Discriminant parts-based recognition: learn a thing from about 20 photos, then find it.

>>> model = partwise.train(partwise.load_dataset("mugs.zip"))
>>> model.detect("desk.jpg").objects
"""

import lazy_loader

# The names in __init__.pyi are imported on first use,
# so that the command line starts without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
