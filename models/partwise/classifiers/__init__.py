"""Classifiers with scikit-learn's interface, one a file.

A fitted one holds a `scorer_`: plain arrays that a bundle can store and score with, without
scikit-learn. The estimators are imported on first use, so that detection never pays for them.
"""

import lazy_loader

# The names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
