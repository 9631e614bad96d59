"""Which object sizes to search a photo for, given the sizes in the training photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from partwise.data.dataset import Label, Photo
from partwise.errors import OptionError, PhotoOptionError

Range = tuple[float, float]  # the least and the greatest length of an object, in pixels

_MARGIN = 1.1  # beyond the sizes that were labelled
_SAME = 1.05  # ranges closer than this are one
_TINY_PX = 16.0  # much looks alike below this, so only labels or the caller send a search there
NEAR = 1.25  # a gap of less than this ratio between two ranges is searched too


@dataclass(frozen=True)
class Sizes:
    """The range of a class's sizes, in pixels and as shares of the photo's longer side."""

    pixels: tuple[float, float]
    shares: tuple[float, float]
    cropped: bool  # the training photos are crops, so a larger photo likely shows more of a scene
    smallest_px: float = 16.0  # no object is searched for below this length

    def __post_init__(self) -> None:
        if not all(1e-6 < low <= high < 1e6 for low, high in (self.pixels, self.shares)):
            raise ValueError("a range of sizes is empty or out of bounds")
        if not 4 <= self.smallest_px <= 256:
            raise ValueError("the smallest size is out of bounds")

    def ranges(
        self, width: int, height: int, asked: tuple[float, float] | None = None
    ) -> list[tuple[float, float]]:
        """The one or two ranges of lengths that the class's objects may have in a photo.

        A photo of another size may be the same scene at another resolution, or more or less of
        the scene. So the training sizes are taken both as shares of the photo and as pixels.
        """
        side = max(width, height)
        scaled = self.shares[0] * side, self.shares[1] * side
        if asked:
            ranges = [asked]
        elif self.cropped:
            ranges = [(min(self.pixels[0], scaled[0]), max(self.pixels[1], scaled[1]))]
        elif scaled[0] <= self.pixels[0] * _SAME and self.pixels[1] <= scaled[1] * _SAME:
            ranges = [scaled]
        else:
            ranges = [scaled, self.pixels]
        least = self.smallest_px if asked else max(self.smallest_px, min(self.pixels[0], _TINY_PX))
        # An object twice as long as the photo shows too little of itself.
        usable = [(max(low, least), min(high, 2 * side)) for low, high in ranges]
        return [(low, max(high, low)) for low, high in usable if low <= 2 * side]


def search_ranges(
    sizes: Sequence[Sizes], width: int, height: int, asked: Range | None = None
) -> list[list[Range]]:
    """For each class, the ranges of sizes to search a photo for, the likeliest first.

    Raises OptionError if no class can be searched for at the size that was `asked` for.
    """
    smallest = min(each.smallest_px for each in sizes)
    if asked and asked[1] < smallest:
        raise OptionError(
            f"object_size is {asked[0]:g} to {asked[1]:g}, and this model finds nothing under "
            f"{smallest:g} pixels long. Give a larger object_size, and enlarge the photo to match."
        )
    if asked and asked[0] > 2 * max(width, height):
        raise PhotoOptionError(
            f"object_size is {asked[0]:g} to {asked[1]:g}, over twice the length of this photo of "
            f"{width}×{height}. Give the objects' length in the photo's own pixels."
        )
    return [each.ranges(width, height, asked) for each in sizes]


def merge_ranges(ranges: Iterable[Range], max_gap: float = 1.0) -> list[Range]:
    """The union of ranges, in order, with gaps up to the ratio `max_gap` closed."""
    merged: list[Range] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] * max_gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return merged


def learn_sizes(examples: Sequence[tuple[Photo, Label]], sizes_px: Sequence[float]) -> Sizes:
    """The sizes of one class, from its labels and the length of each."""
    pixels = np.maximum(sizes_px, 1.0)
    shares = pixels / [max(photo.width, photo.height) for photo, _ in examples]
    filled = [a.box_xywh[2] * a.box_xywh[3] / (photo.width * photo.height) for photo, a in examples]
    follows_photo = np.log(shares).std() < 0.8 * np.log(pixels).std() - 0.01
    return Sizes(
        _range(pixels), _range(shares), bool(np.median(filled) > 0.6 and not follows_photo)
    )


def _range(values: np.ndarray) -> tuple[float, float]:
    # Among many labels, one slip shouldn't multiply the cost of every search.
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    return float(low / _MARGIN), float(high * _MARGIN)
