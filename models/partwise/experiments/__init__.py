"""The source's experiments, rerun from a seed. Each writes a table and a plot.

An experiment is a module with `run(figure, *, data, seed, quick) -> Table`, which draws on the
empty Matplotlib figure that it is given.
"""

from importlib import import_module
from pathlib import Path

from partwise.errors import OptionError
from partwise.experiments.table import Table

__all__ = ["EXPERIMENTS", "Table", "run_experiment"]

# Each name is a module of this package. They load on demand, as they need scikit-learn.
EXPERIMENTS = (
    "filters",
    "groups",
    "mvc",
    "system",
    "sampling",
    "categoriser",
    "intersection",
    "two_modes",
    "cars",
)


def run_experiment(
    name: str, out_dir: str | Path, *, data: Path | None = None, seed: int = 0, quick: bool = False
) -> Table:
    """Run an experiment, write NAME.md and NAME.png in `out_dir`, and return the table.

    `data` is a labelled set, for the experiments that take one. `quick` runs a tiny version, whose
    figures show only that the experiment works.
    """
    if name not in EXPERIMENTS:
        raise OptionError(f"There is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}.")
    if seed < 0:
        raise OptionError(f"The seed is {seed}; give 0 or more.")
    from matplotlib.figure import Figure

    # Made first, so that a folder that can't be written fails before minutes of work.
    folder = Path(out_dir)
    folder.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    table = import_module(f"{__name__}.{name}").run(figure, data=data, seed=seed, quick=quick)
    (folder / f"{name}.md").write_text(table.to_markdown(), encoding="utf-8")
    figure.savefig(folder / f"{name}.png", dpi=120)
    return table
