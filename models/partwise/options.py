"""The training options, declared once for the library, the HTTP API and the command line."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

from partwise.errors import OptionError

Preset = Literal["fast", "accurate"]
Kind = Literal["parts", "hough_forest", "sliding_window", "categoriser"]
BasisName = Literal[
    "backbone",
    "auto",
    "eigen",
    "gabor",
    "invariants",
    "derivatives",
    "colour",
    "gradients",
    "sinusoids",
    "polar_fourier",
    "haar",
]
ClassifierName = Literal["kernel_ridge", "neighbours", "gaussian", "mvc", "svm", "forest"]
Method = Literal["svm", "intersection_svm", "forest", "global_metric", "exemplar", "exemplar_em"]


def _option(default: Any, description: str, **bounds: float) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class TrainOptions:
    """How to train. A field's metadata holds its `description` and any bounds (`ge`, `le`)."""

    preset: Preset = _option("fast", "`accurate` trains and detects more slowly.")
    kind: Kind = _option("parts", "The kind of recogniser.")
    basis: tuple[BasisName, ...] = _option(
        ("backbone",), "The image features: one name or several. Only `backbone` needs a download."
    )
    radial: bool = _option(False, "Add radial functions of the basis: the filter's kernel form.")
    filter: Literal["fisher", "shared", "pca"] = _option(
        "fisher",
        "`fisher` gives each output its own coefficients, `shared` gives all outputs of a classical"
        " basis the same ones, and `pca` ignores the labels.",
    )
    part_classifier: ClassifierName = _option("kernel_ridge", "Scores filter responses as parts.")
    group_classifier: Literal[ClassifierName, "none"] = _option(
        "mvc", "Scores arrangements of parts. `none` accepts every arrangement."
    )
    group_features: Literal["normalised", "raw"] = _option(
        "raw", "Distances within a group: in pixels, or as shares of the group's size."
    )
    group_rating: Literal["means", "extremes"] = _option(
        "means", "Rate a group by its mean scores, or by its worst ones."
    )
    group_rejection: Literal["interval", "both"] = _option(
        "interval", "Reject a group outside its score interval, or also for a small margin."
    )
    grouping: Literal["discriminant", "neighbours"] = _option(
        "discriminant", "Choose groups by their ratings, or keep triples of nearest parts."
    )
    second_look: bool = _option(True, "Look again at each candidate, cropped and turned upright.")
    search_share: float = _option(1.0, "The share of windows that are scored.", ge=0.01, le=1)
    window_kernel: Literal["linear", "rbf", "intersection"] = _option(
        "linear", "The SVM of a `sliding_window`."
    )
    method: Method = _option("svm", "The classifier of a `categoriser`.")
    subcategories: bool = _option(
        False, "A `categoriser` describes a photo by the kinds of region in it."
    )
    seed: int = _option(
        0, "The same labels, options and seed give the same model.", ge=0, le=2**32 - 1
    )

    def __post_init__(self) -> None:
        names = self.basis if isinstance(self.basis, list | tuple) else [self.basis]
        for name in names:
            _check_choice("basis", name, get_args(BasisName))
        object.__setattr__(self, "basis", tuple(dict.fromkeys(names)))
        if not self.basis or ("auto" in self.basis and len(self.basis) > 1):
            raise OptionError("Option 'basis' takes 'auto' alone, or one or more other names.")
        for option in fields(self):
            value, bounds = getattr(self, option.name), option.metadata
            if get_origin(option.type) is Literal:
                _check_choice(option.name, value, get_args(option.type))
            elif option.type is bool:
                _check_choice(option.name, value, (True, False))
            elif "ge" in bounds and not (
                type(value) in (int, option.type) and bounds["ge"] <= value <= bounds["le"]
            ):
                raise OptionError(
                    f"Option '{option.name}' is {value!r}; "
                    f"give a number from {bounds['ge']} to {bounds['le']}."
                )
        if self.filter == "shared" and "backbone" in self.basis:
            raise OptionError(
                "The 'shared' filter mixes the settings of a classical basis, and the backbone has "
                "none. Choose another basis, such as 'gabor', or the 'fisher' filter."
            )

    @classmethod
    def from_keywords(cls, **options: Any) -> "TrainOptions":
        """Like the constructor, but an unknown name is an `OptionError` that lists the known."""
        known = [option.name for option in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise OptionError(f"There is no option {unknown[0]!r}; use {', '.join(known)}.")
        return cls(**options)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise OptionError(f"Option '{name}' is {value!r}; choose from {listed}.")
