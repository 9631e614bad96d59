"""The training options, declared once for the library, the HTTP API and the command line."""

from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from typing import Any, Literal, get_args, get_origin

from partwise.errors import OptionError

Preset = Literal["fast", "accurate", "finetuned"]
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


_DETECTORS: tuple[Kind, ...] = "parts", "hough_forest", "sliding_window"
_PARTS: tuple[Kind, ...] = ("parts",)


def _option(
    default: Any, description: str, kinds: tuple[Kind, ...] = get_args(Kind), **bounds: float
) -> Any:
    return field(default=default, metadata={"description": description, "kinds": kinds, **bounds})


@dataclass(frozen=True)
class TrainOptions:
    """The options of `train`, which a model keeps as its `options`.

    A field's metadata has its `description`, the `kinds` that use it and any bounds (`ge`, `le`).
    """

    preset: Preset = _option(
        "fast",
        "`accurate` trains and detects more slowly. `finetuned` also trains a network, and needs"
        " PyTorch for that.",
        _DETECTORS,
    )
    kind: Kind = _option("parts", "The kind of recogniser.")
    angles: Literal["auto", "any", "labelled"] = _option(
        "auto",
        "The angles at which objects are found. `auto` learns all, unless held-out photos show that"
        " this costs accuracy; `labelled` goes as far as the labels lean.",
        _PARTS,
    )
    sizes: Literal["labelled", "any"] = _option(
        "labelled",
        "The sizes that are searched for: the labels', or from the smallest to the whole photo.",
        _PARTS,
    )
    mirror: Literal["auto", "yes", "no"] = _option(
        "auto",
        "Whether a mirror image is the same class. `auto` says so if the labels face both ways, or"
        " pair left and right parts on a symmetric shape.",
        _PARTS,
    )
    symmetry: int = _option(
        0,
        "How many times in a turn an object looks the same: 6 for a hex nut. It holds for each "
        "class whose parts allow it. 0 finds it from the photos, and 1 denies it.",
        _PARTS,
        ge=0,
        le=360,
    )
    origin: tuple[str, ...] = _option(
        (), "The parts whose middle is the x and y of `pose`, as `part` or `class/part`.", _PARTS
    )
    direction: tuple[str, ...] = _option(
        (), "The parts whose middle lies to the right of the origin at 0°.", _PARTS
    )
    basis: tuple[BasisName, ...] = _option(
        ("backbone",), "The image features: one name or several. Only `backbone` needs a download."
    )
    radial: bool = _option(False, "Add radial functions of the basis: the filter's kernel form.")
    filter: Literal["fisher", "shared", "pca"] = _option(
        "fisher",
        "`fisher` gives each output its own coefficients, `shared` gives all outputs of a classical"
        " basis the same ones, and `pca` ignores the labels.",
        _PARTS,
    )
    part_classifier: ClassifierName = _option(
        "kernel_ridge", "Scores filter responses as parts.", _PARTS
    )
    group_classifier: Literal[ClassifierName, "none"] = _option(
        "mvc", "Scores arrangements of parts. `none` accepts every arrangement.", _PARTS
    )
    group_features: Literal["normalised", "raw"] = _option(
        "raw", "Distances within a group: in pixels, or as shares of the group's size.", _PARTS
    )
    group_rating: Literal["means", "extremes"] = _option(
        "means", "Rate a group by its mean scores, or by its worst ones.", _PARTS
    )
    group_rejection: Literal["interval", "both"] = _option(
        "interval", "Reject a group outside its score interval, or also for a small margin.", _PARTS
    )
    grouping: Literal["discriminant", "neighbours"] = _option(
        "discriminant", "Choose groups by their ratings, or keep triples of nearest parts.", _PARTS
    )
    second_look: bool = _option(
        True, "Look again at each candidate, cropped and turned upright.", _PARTS
    )
    search_share: float = _option(
        1.0, "The share of windows that are scored.", _PARTS, ge=0.01, le=1
    )
    finetune_steps: int = _option(
        0,
        "The steps that `finetuned` trains each class's network for. 0 follows the labels.",
        _PARTS,
        ge=0,
        le=1_000_000,
    )
    window_kernel: Literal["linear", "rbf", "intersection"] = _option(
        "linear", "The SVM of a `sliding_window`.", ("sliding_window",)
    )
    method: Method = _option("svm", "The classifier of a `categoriser`.", ("categoriser",))
    subcategories: bool = _option(
        False, "A `categoriser` describes a photo by the types of region in it.", ("categoriser",)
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
        for key in "origin", "direction":
            parts = [given] if isinstance(given := getattr(self, key), str) else given
            if not isinstance(parts, list | tuple) or not all(isinstance(p, str) for p in parts):
                raise OptionError(f"Option '{key}' is {given!r}; give the names of parts.")
            object.__setattr__(self, key, tuple(filter(None, parts)))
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

    @classmethod
    def from_keywords(cls, **options: Any) -> "TrainOptions":
        """The options of a new training. Raises `OptionError` for any that can't take effect.

        An option that the kind doesn't use may be given only at its default. The constructor allows
        any value there, since stored models may hold one.
        """
        known = [option.name for option in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise OptionError(f"There is no option {unknown[0]!r}; use {', '.join(known)}.")
        chosen = cls(**options)
        for option in fields(cls):
            kinds = option.metadata["kinds"]
            if chosen.kind not in kinds and getattr(chosen, option.name) != option.default:
                raise OptionError(
                    f"Option '{option.name}' has no effect on the kind '{chosen.kind}'. Leave it "
                    f"out, or choose a kind that uses it: {', '.join(map(repr, kinds))}."
                )
        if chosen.preset == "finetuned":
            chosen._check_finetuning()
        elif chosen.finetune_steps:
            raise OptionError(
                f"Option 'finetune_steps' has no effect on the preset '{chosen.preset}'. Leave it "
                "out, or choose the preset 'finetuned'."
            )
        if chosen.filter == "shared" and "backbone" in chosen.basis:
            raise OptionError(
                "The 'shared' filter mixes the settings of a classical basis, and the backbone has "
                "none. Choose another basis, such as 'gabor', or the 'fisher' filter."
            )
        return chosen

    def in_effect(self) -> dict[str, Any]:
        """The options that the kind uses, as keywords for `train`."""
        used = (option.name for option in fields(self) if self.kind in option.metadata["kinds"])
        return {name: getattr(self, name) for name in used}

    def _check_finetuning(self) -> None:
        if self.kind != "parts":
            raise OptionError(
                f"The preset 'finetuned' is for the kind 'parts', not '{self.kind}'. Choose that "
                "kind, or the preset 'fast' or 'accurate'."
            )
        if not find_spec("torch"):
            raise OptionError(
                "The preset 'finetuned' needs the extra partwise[finetune], which is PyTorch. Run "
                "`pip install '.[finetune]'` in partwise's folder. For the small CPU build, first "
                "run `pip install torch --index-url https://download.pytorch.org/whl/cpu`."
            )


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise OptionError(f"Option '{name}' is {value!r}; choose from {listed}.")
