"""The whole recogniser on the demo's scenes: objects found against false ones, as scenes harden."""

from functools import cache
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from partwise.experiments.demo_trials import RankedObjects, demo_model, unseen_scenes
from partwise.experiments.table import Cell, Table
from partwise.model import Model

_SCENES = 20
_FALSE_A_SCENE = 0.1  # where the table reads each curve
# Arguments of `demo_scene`. Each factor changes one of them.
_PLAIN = {"max_turn_deg": 180, "scale_range": (1, 1), "clutter": 1, "cover": 0, "objects": 2}
_FACTORS: dict[str, tuple[str, dict[str, Any]]] = {
    "rotation": ("max_turn_deg", {f"±{turn}°": turn for turn in (0, 45, 180)}),
    "scale": ("scale_range", {f"{each:g}×": (each, each) for each in (0.35, 0.5, 1, 1.6, 2.2)}),
    "clutter": ("clutter", {f"{12 * each} things": each for each in (0, 1, 4, 10)}),
    "cover": ("cover", {f"{chance:.0%}": chance for chance in (0, 0.5, 1)}),
    "objects": ("objects", {str(count): count for count in (2, 6, 12, 20)}),
}


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    return measure(demo_model(seed, quick=quick), figure, seed=seed, scenes=1 if quick else _SCENES)


def measure(model: Model, figure: Figure, *, seed: int, scenes: int = _SCENES) -> Table:
    """Try a model of the demo's classes on `scenes` scenes a setting."""

    @cache
    def tally(**settings: Any) -> RankedObjects:
        photos = unseen_scenes(scenes, seed, **settings)
        return RankedObjects.of(
            photos, [model.detect(photo.read(), min_confidence=0) for photo in photos]
        )

    rows: list[tuple[Cell, ...]] = []
    panels = figure.subplots(1, len(_FACTORS), sharex=True, sharey=True)
    for axes, (factor, (argument, values)) in zip(panels, _FACTORS.items(), strict=True):
        for name, value in values.items():
            result = tally(**_PLAIN | {argument: value})
            false, found = result.roc()
            at_threshold = result.at(model.threshold)
            on_curve = float(found[false <= _FALSE_A_SCENE].max())
            rows.append((factor, name, result.objects, *at_threshold, on_curve))
            [line] = axes.plot(false, found, label=name)
            axes.plot(*reversed(at_threshold), "o", color=line.get_color())
        axes.set(title=factor, xlim=(-0.04, 1), ylim=(0, 1.03))
        axes.legend(loc="lower right", fontsize="small")
    panels[0].set_ylabel("objects found")
    figure.supxlabel("false objects a scene; dots are at the model's threshold", fontsize="medium")
    return Table(
        "Objects found against false objects",
        ("factor", "setting", "objects", "found", "false a scene", f"found at {_FALSE_A_SCENE}"),
        tuple(rows),
        f"One model, and {scenes} new scenes a setting. A plain scene has 2 objects at any turn "
        "and at scale 1, none covered, and 12 other things; each row changes one factor. Cover is "
        "the share of objects with a note stuck on a part. An object is found by a box of its "
        "class with an IoU of 0.5. Found and false are at the model's own threshold; the last "
        f"column is at the threshold that gives at most {_FALSE_A_SCENE} false objects a scene.",
    )
