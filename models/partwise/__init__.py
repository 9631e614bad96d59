"""Discriminant parts-based recognition: learn a thing from about 20 photos, then find it.

>>> model = partwise.train(partwise.load_dataset("mugs.zip"))
>>> model.detect("desk.jpg").objects
"""

import os

import lazy_loader

# Otherwise ONNX Runtime stores a device id and reports to its maker. It reads this when imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi are imported on first use,
# so that the command line starts without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
