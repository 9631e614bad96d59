"""The sizes of things, by preset. Each was chosen by its effect on all benchmark sets together."""

from dataclasses import dataclass, replace

from partwise.geometry.shapes import ShapeModel
from partwise.options import Preset
from partwise.recognisers.framework.sizes import Sizes

FOLDS = 5  # with fewer, a fold's fit has so few views that the report is far too low
_MANY_PARTS = 10
_THIN, _SMALL_SHARE, _MOST_ENLARGED = 0.5, 0.12, 1.28
_LARGE_SIDE, _LARGE_OBJECT_PX, _LARGE_CROPS = 192, 144, 800


@dataclass(frozen=True)
class StageRecipe:
    """How one stage's crops are cut and sampled, and how large a filter and classifier it gets."""

    stride: int
    side: int  # of a crop
    object_px: float
    blob: float  # the spread of a part's peak, as a share of the object's size
    crops: int
    samples: int  # a crop
    scale: float  # crops vary in size by up to this logarithm
    shift: float  # the spread of their centres, as a share of the object's size
    any_angle: bool  # objects that turn are shown at every angle, not nearly upright
    pasted: float  # the share of crops that get another background
    covered: float  # the share that get something in front of the object
    outputs: int  # of the filter
    centres: int  # of the classifier's radial functions
    regularisation: float = 0.3  # added to the within-class covariance of standardised features
    gamma: float = 0.7  # of the radial functions, times the number of outputs
    ridge: float = 1e-5  # a sample
    surface_classes: int = 48


@dataclass(frozen=True)
class Recipe:
    search: StageRecipe
    look: StageRecipe
    looks: int
    groups: int
    views: int
    transformer: bool  # whether the second look adds its features

    def for_classes(self, count: int) -> "Recipe":
        """Every class's search runs on every photo, so with several each gets a lighter one."""
        outputs, centres = self.search.outputs * 3 // 4, self.search.centres * 3 // 4
        lighter = replace(self.search, outputs=outputs, centres=centres)
        return self if count == 1 else replace(self, search=lighter)

    def for_shape(self, shape: ShapeModel, sizes: Sizes, breadth: float) -> "Recipe":
        """For one class, whose objects are `breadth` times as broad as they are long."""
        # A thin object is searched for at a larger size, or it would be only two cells across.
        # Not if it is also small in its photos, whose search then takes most of the time already.
        enlarged = max(1, min(_THIN / breadth, sizes.shares[0] / _SMALL_SHARE, _MOST_ENLARGED))
        search, look = replace(self.search, object_px=self.search.object_px * enlarged), self.look
        # Many parts need a larger crop, if the photos have the detail to fill it.
        if shape.labelled >= _MANY_PARTS and shape.size_px >= _LARGE_OBJECT_PX:
            crops = max(look.crops, _LARGE_CROPS)
            look = replace(look, side=_LARGE_SIDE, object_px=_LARGE_OBJECT_PX, crops=crops)
        return replace(self, search=search, look=look)


_FAST = Recipe(
    search=StageRecipe(
        stride=8,
        side=128,
        object_px=56,
        blob=0.09,
        crops=360,
        samples=36,
        scale=0.48,
        shift=0.15,
        any_angle=True,
        pasted=0.25,
        covered=0.2,
        outputs=64,
        centres=448,
        regularisation=0.15,
    ),
    look=StageRecipe(
        stride=4,
        side=128,
        object_px=92,
        blob=0.04,
        crops=560,
        samples=36,
        scale=0.22,
        shift=0.05,
        any_angle=False,
        pasted=0.1,
        covered=0.15,
        outputs=64,
        centres=640,
    ),
    looks=1,
    groups=12,
    views=24,
    transformer=False,
)

RECIPES: dict[Preset, Recipe] = {
    "fast": _FAST,
    "accurate": Recipe(
        search=replace(_FAST.search, object_px=80, side=160, crops=900, centres=1024, outputs=96),
        look=replace(
            _FAST.look,
            side=_LARGE_SIDE,
            object_px=_LARGE_OBJECT_PX,
            crops=900,
            samples=56,
            centres=1280,
            outputs=96,
        ),
        looks=3,
        groups=20,
        views=48,
        transformer=True,
    ),
}
