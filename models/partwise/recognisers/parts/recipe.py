"""The sizes of things, by preset. Each was chosen by its effect on all benchmark sets together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partwise.options import Preset
from partwise.recognisers.parts.detector import Scoring

FOLDS = 5  # with fewer, a fold's fit has so few views that the report is far too low
MOST_EXAMPLES = 2400  # of a class; each gets a crop, and crops take memory
_USUAL_EXAMPLES, _GROWTH, _MOST_GROWTH = 20, 0.3, 2.2
_LARGEST_SEARCH_PX = 80
# The second look's crop grows by a step each time that the number of parts grows by this factor.
_PARTS_A_STEP, _SIDE_STEP, _LARGEST_SIDE = 3.2, 32, 192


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
    search: StageRecipe
    look: StageRecipe
    scoring: Scoring
    groups: int
    views: int
    transformer: bool  # whether the second look adds its features

    def for_classes(self, count: int) -> "Recipe":
        """Every class's search runs on every photo, so with several each gets a lighter one."""
        outputs, centres = self.search.outputs * 3 // 4, self.search.centres * 3 // 4
        lighter = replace(self.search, outputs=outputs, centres=centres)
        return self if count == 1 else replace(self, search=lighter)

    def for_class(self, examples: int, parts: int, size_px: float, breadth: float) -> "Recipe":
        """For `examples` objects, usually `size_px` long and `breadth` times as broad.

        The search gives every object about the same area, so that a thin one is more than two cells
        across. The second look gives it more pixels the more parts it has, if the photos have them.
        """
        search_px = min(self.search.object_px / math.sqrt(breadth), _LARGEST_SEARCH_PX)
        search = replace(self.search, object_px=max(search_px, self.search.object_px))
        larger = min(
            math.log(parts + 1, _PARTS_A_STEP), (size_px / self.look.object_px - 1) * 4 + 0.5
        )
        side = min(self.look.side + _SIDE_STEP * max(int(larger), 0), _LARGEST_SIDE)
        look = replace(self.look, side=side, object_px=self.look.object_px * side / self.look.side)
        return replace(self, search=search.for_examples(examples), look=look.for_examples(examples))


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
        crowded=0.25,
        covered=0.2,
        erased=0,
        blob=0.09,
        ring=1.2,
        sectors=0,
        orientations=6,
        learned_parts=1,
        visibility=False,
        outputs=64,
        centres=448,
        regularisation=0.15,
    ),
    look=StageRecipe(
        stride=4,
        vote_step=2,
        side=128,
        object_px=92,
        crops=700,
        samples=25_000,
        upright=True,
        scale=0.22,
        shift=0.05,
        pasted=0.1,
        crowded=0.2,
        covered=0.2,
        erased=0.12,
        blob=0.04,
        ring=2.5,
        sectors=4,
        orientations=0,
        learned_parts=0.3,
        visibility=True,
        outputs=64,
        centres=640,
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
        ),
        look=replace(
            _FAST.look,
            side=_LARGEST_SIDE,
            object_px=144,
            crops=900,
            samples=50_000,
            centres=1280,
            outputs=96,
        ),
        scoring=Scoring(settled=0.15, repeats=2),
        groups=20,
        views=48,
        transformer=True,
    ),
}
