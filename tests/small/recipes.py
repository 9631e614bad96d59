"""The real training at a fifth of its size, for tests that need many models or only a job."""

import os
from dataclasses import replace
from pathlib import Path

from partwise.recognisers.parts import part_calibration, training
from partwise.recognisers.parts.detector import Scoring
from partwise.recognisers.parts.recipe import RECIPES


def shrink_recipes(monkeypatch):
    for name, recipe in RECIPES.items():
        search = replace(recipe.search, crops=110, samples=3000, centres=160)
        look = replace(recipe.look, crops=90, samples=3200, centres=200)
        monkeypatch.setitem(
            RECIPES, name, replace(recipe, search=search, look=look, scoring=Scoring())
        )
    monkeypatch.setattr(part_calibration, "_PROBES", 40)
    monkeypatch.setattr(training, "_DRAWN_TO_LEARN", 6)
    monkeypatch.setattr(training, "_DRAWN_TO_CALIBRATE", 3)


def shrink_recipes_of_new_processes(monkeypatch):
    """By way of the `sitecustomize` beside this file, which Python imports as it starts."""
    folder = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{folder.parents[1]}", prepend=os.pathsep)
