"""Drawn scenes of a valve and a pair of pliers, with exact labels, for the demo and for tests."""

from partwise.data.demo.scenes import DEMO_CLASSES, Plant, demo_dataset, demo_scene

__all__ = ["DEMO_CLASSES", "Plant", "demo_dataset", "demo_scene"]
