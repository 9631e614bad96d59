"""What every basis is: a function from images to feature maps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from partwise.arrays import Floats, Pixels


@dataclass(frozen=True)
class Tap:
    """The layout of one feature map. Its cell i is centred on pixel i × stride."""

    stride: int
    channels: int
    window: int = 1  # a location is described by window × window cells around it

    @property
    def size(self) -> int:
        """How many numbers this map gives a location."""
        return self.channels * self.window**2


class Basis(ABC):
    """A feature extractor. Subclasses are frozen dataclasses with a line in `bundle/tags.py`.

    Stored models rely on what `maps` computes, so another computation needs another tag.
    """

    @property
    @abstractmethod
    def taps(self) -> tuple[Tap, ...]:
        """The layout of each map. Strides are powers of two, up to 32."""

    @abstractmethod
    def maps(self, images: Pixels) -> list[Floats]:
        """(N, H, W, 3) RGB to one float32 (N, channels, ⌈H/stride⌉, ⌈W/stride⌉) array a tap."""
