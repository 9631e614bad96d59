"""Draws the pictures of the README and of method.md from the demo set: `python docs/figures.py`.

Give the path of a demo model's bundle to use that, instead of training one.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

import partwise
from partwise.arrays import Pixels
from partwise.data.demo import Plant, demo_dataset, demo_scene
from partwise.data.images import Picture, open_picture
from partwise.drawing import draw_result, encode_jpeg
from partwise.model import Model
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.parts.recogniser import PartsRecogniser

IMAGES = Path(__file__).parent / "images"


def draw_objects(model: Model) -> None:
    plants = [
        Plant("valve", 190, 200, -18, 1.6),
        Plant("pliers", 490, 310, 38, 1.7),
        Plant("valve", 810, 250, 115, 1.45, covered=(model.classes[0].parts[-1],)),
    ]
    picture = open_picture(demo_scene(4, size=(1000, 500), objects=plants, clutter=0.8).read())
    result = model.detect(picture, object_size=(180, 300))
    (IMAGES / "result.jpg").write_bytes(encode_jpeg(draw_result(picture, result, model)))


def draw_stages(model: Model) -> None:
    plants = [Plant("valve", 150, 170, 20, 1.1), Plant("pliers", 350, 190, -50, 1.1)]
    picture = open_picture(demo_scene(1, size=(480, 360), objects=plants, clutter=1.5).read())
    result = model.detect(picture, object_size=(130, 210))
    panels = {
        "1. The scene": picture.pixels(),
        "2. Filter responses": responses(model, picture),
        "3. Part maps": draw_result(picture, result, model, ["heat"]),
        "4. Part hypotheses": draw_result(picture, result, model, ["parts"]),
        "5. Groups": draw_result(picture, result, model, ["groups", "parts"]),
        "6. Objects": draw_result(picture, result, model, ["objects"]),
    }
    figure = Figure(figsize=(12, 6.5), dpi=120, layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        axes.imshow(pixels)
        axes.set_title(title, loc="left")
        axes.set_axis_off()
    figure.savefig(IMAGES / "stages.png")


def responses(model: Model, picture: Picture) -> Pixels:
    """The first class's filter: the three main components of its outputs, as red, green, blue."""
    parts = model.recogniser
    assert isinstance(parts, PartsRecogniser)
    search = parts.detectors[0].search
    zoom = search.object_px / 175  # the length of the scene's objects
    [tile] = Canvas(picture, zoom).tiles(parts.basis, zoom)
    outputs = search.stage.responses(tile.maps)[0]
    centred = outputs - outputs.mean(axis=(0, 1))
    main = np.linalg.svd(centred.reshape(-1, centred.shape[2]), full_matrices=False)[2][:3]
    colours = centred @ main.T
    colours = (128 + 128 * colours / np.quantile(abs(colours), 0.99, axis=(0, 1))).clip(0, 255)
    step = search.stage.stride / zoom
    matrix = np.array([[step, 0, tile.origin.real], [0, step, tile.origin.imag]])
    size, edges = (picture.width, picture.height), cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(colours, matrix, size, None, cv2.INTER_NEAREST, edges), "u1")


if __name__ == "__main__":
    demo = partwise.load_model(sys.argv[1]) if sys.argv[1:] else partwise.train(demo_dataset())
    draw_objects(demo)
    draw_stages(demo)
