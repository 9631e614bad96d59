"""The sizes of things, by preset. Each was chosen by its effect on all benchmark sets together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partwise.arrays import Floats
from partwise.options import Preset
from partwise.recognisers.parts.detector import Scoring

FOLDS = 5  # with fewer, a fold's fit has so few views that the report is far too low
MOST_EXAMPLES = 2400  # of a class; each gets a crop, and crops take memory
PHOTOS_AT_ONCE = 4  # that training decodes side by side, which bounds memory
_USUAL_EXAMPLES, _GROWTH, _MOST_GROWTH = 20, 0.3, 2.2
_SEARCH_PX = 36, 96  # the range of an object's length in the search
_THINNEST_PX = 80  # that thinness alone can bring
_CHEAP_PHOTO_PX = 224  # a photo that is searched at this length takes about a millisecond
_MOST_ENLARGED = 2.0  # for the search, of the smaller objects
_GROWTH_BY_PARTS = 0.16  # the power of their number that the second look's size goes with
_PEAK_PX = 4.3  # the spread of a peak in the second look, at most: about a cell
_CROP_SIDES = 96, 192
_LEAST_NETWORK_SIDE = 64


@dataclass(frozen=True)
class StageRecipe:
    """How one stage's crops are cut and sampled, and how large a filter and classifier it gets."""

    stride: int
    vote_step: int  # cells from one voter to the next
    side: int  # of a crop
    object_px: float
    crops: int
    samples: int  # in all crops together

    # How crops vary.
    upright: bool  # objects that can be aligned are, in place of being shown at every angle
    scale: float  # they vary in size by up to this logarithm
    shift: float  # the spread of their centres, as a share of the object's size
    pasted: float  # the share of crops that get another background
    crowded: float  # that get touching neighbours
    covered: float  # that get something in front of the object
    erased: float  # that lose a part

    # What is learned from them.
    blob: float  # the spread of a part's peak, as a share of the object's size
    ring: float  # in blobs: to the filter, locations this near to a part are classes of their own
    sectors: int  # that the ring is cut into, around the part itself
    orientations: int  # or else, that a part's class is split into by the way its object points
    learned_parts: float  # the samples that a learned part gets, against a labelled one
    visibility: bool  # it also learns which parts show, and where the object is covered

    outputs: int  # of the filter
    centres: int  # of the classifier's radial functions
    regularisation: float = 0.3  # added to the within-class covariance of standardised features
    gamma: float = 0.7  # of the radial functions, times the number of outputs
    ridge: float = 1e-5  # a sample
    surface_classes: int = 48
    stand_in_samples: int = 10_000  # about as many teach a fit that holds out a fold

    def plain(self, crops: int) -> "StageRecipe":
        """For fewer crops, with as many samples each, in which nothing is pasted or covered."""
        samples = self.samples * crops // self.crops
        return replace(self, crops=crops, samples=samples, pasted=0, crowded=0, covered=0, erased=0)

    def for_examples(self, count: int) -> "StageRecipe":
        """More labels get more samples and a larger classifier, and each gets a crop."""
        growth = float(np.clip((count / _USUAL_EXAMPLES) ** _GROWTH, 1, _MOST_GROWTH))
        return replace(
            self,
            crops=max(round(self.crops * growth), count),
            samples=round(self.samples * growth),
            centres=round(self.centres * growth**0.5),
        )


@dataclass(frozen=True)
class Recipe:
    """Both stages, and what joins them."""

    search: StageRecipe
    look: StageRecipe
    scoring: Scoring
    groups: int  # that are kept
    views: int  # training shapes that are laid on a group
    transformer: bool  # whether the second look adds its features
    network: StageRecipe | None = None  # for the crops of a fine-tuned network, if there is one

    def for_classes(self, count: int) -> "Recipe":
        """Every class's search runs on every photo, so with several each gets a lighter one."""
        outputs, centres = self.search.outputs * 3 // 4, self.search.centres * 3 // 4
        lighter = replace(self.search, outputs=outputs, centres=centres)
        return self if count == 1 else replace(self, search=lighter)

    def for_class(self, parts: int, sizes_px: Floats, shares: Floats, breadth: float) -> "Recipe":
        """For N objects: their lengths, in pixels and as shares of a photo's, and their breadth.

        The search gives every object about the same area, so that a thin one is more than two cells
        across, and more where it fills its photo, so that this costs little. The second look gives
        it more pixels the more parts it has. Neither goes far beyond the photos' own detail.
        """
        small, usual = np.quantile(sizes_px, [0.1, 0.5]).tolist()
        search_px = min(self.search.object_px / math.sqrt(breadth), _THINNEST_PX)
        search_px = max(search_px, _CHEAP_PHOTO_PX * float(np.quantile(shares, 0.1)))
        search_px = float(np.clip(min(search_px, _MOST_ENLARGED * small), *_SEARCH_PX))
        search = replace(self.search, object_px=search_px, side=_crop_side(1.75 * search_px))
        wanted = self.look.object_px * max(parts, 1) ** _GROWTH_BY_PARTS
        fill = self.look.object_px / self.look.side
        side = _crop_side(min(wanted, max(usual, min(2 * usual, self.look.object_px))) / fill)
        side = self.look.side if self.transformer else side  # its positions are for one size
        blob = min(self.look.blob, _PEAK_PX / (fill * side))
        look = replace(self.look, side=side, object_px=fill * side, blob=blob)
        if network := self.network:
            fill = network.object_px / network.side
            side = int(
                np.clip(32 * math.ceil(usual / fill / 32), _LEAST_NETWORK_SIDE, network.side)
            )
            network = replace(network, side=side, object_px=fill * side)
        search, look = search.for_examples(len(shares)), look.for_examples(len(shares))
        return replace(self, search=search, look=look, network=network)


def _crop_side(pixels: float) -> int:
    """The nearest size that the bases take."""
    return int(np.clip(32 * round(pixels / 32), *_CROP_SIDES))


_FAST = Recipe(
    search=StageRecipe(
        stride=8,
        vote_step=1,
        side=128,
        object_px=56,
        crops=560,
        samples=15_000,
        upright=False,
        scale=0.48,
        shift=0.15,
        pasted=0.25,
        crowded=0.35,
        covered=0.2,
        erased=0,
        blob=0.09,
        ring=1.2,
        sectors=0,
        orientations=6,
        learned_parts=1,
        visibility=False,
        outputs=80,
        centres=448,
        regularisation=0.15,
    ),
    look=StageRecipe(
        stride=4,
        vote_step=2,
        side=128,
        object_px=92,
        crops=700,
        samples=32_000,
        upright=True,
        scale=0.19,
        shift=0.045,
        pasted=0.1,
        crowded=0.2,
        covered=0.2,
        erased=0.12,
        blob=0.04,
        ring=2.8,
        sectors=4,
        orientations=0,
        learned_parts=0.3,
        visibility=True,
        outputs=88,
        centres=900,
        gamma=1.0,
        ridge=4e-6,
    ),
    scoring=Scoring(),
    groups=12,
    views=24,
    transformer=False,
)

RECIPES: dict[Preset, Recipe] = {
    "fast": _FAST,
    "accurate": Recipe(
        search=replace(
            _FAST.search,
            object_px=80,
            side=160,
            crops=1200,
            samples=32_000,
            centres=1024,
            outputs=96,
            stand_in_samples=18_000,
        ),
        look=replace(
            _FAST.look,
            side=192,
            object_px=144,
            crops=900,
            samples=50_000,
            centres=1280,
            outputs=96,
            stand_in_samples=18_000,
        ),
        scoring=Scoring(repeats=2),
        groups=20,
        views=48,
        transformer=True,
    ),
    "finetuned": replace(
        _FAST, network=replace(_FAST.look, side=160, object_px=134, shift=0.035, erased=0)
    ),
}
