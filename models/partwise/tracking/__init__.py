"""From a video to tracks: following each object, and finding the frames that need a person."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
