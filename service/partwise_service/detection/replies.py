"""A model's answer as an HTTP reply, in each format."""

import base64
from typing import Any, Literal

import cv2
import numpy as np
from fastapi import Response

from partwise import outputs
from partwise.data.images import Picture
from partwise.model import Model
from partwise.recognisers.base import Checkpoint
from partwise.results import Detections
from partwise_service.detection.schemas import HeatMap, HeatMapsReply, ImageSize, ModelRef
from partwise_service.models.catalogue import Served
from partwise_service.schemas import json_response

Format = Literal["json", "coco", "roboflow", "csv", "image"]


def json_reply(served: Served, fields: dict[str, Any]) -> Response:
    return json_response({"model": {"name": served.name, "version": served.version}, **fields})


def converted_reply(
    format: Format,
    model: Model,
    picture: Picture,
    found: Detections,
    photo_id: str | int,
    plane: bool,
) -> Response:
    """The result in a format other than `json`. `photo_id` is what COCO and CSV call the photo."""
    if format == "csv":
        texts = outputs.to_csv([(photo_id, found)], plane=plane, turned=bool(model.turned_classes))
        return Response("".join(texts), media_type="text/csv")
    if format == "image":
        from partwise.drawing import draw_result, encode_jpeg  # loads a font

        return Response(encode_jpeg(draw_result(picture, found, model)), media_type="image/jpeg")
    if format == "coco":
        return json_response(outputs.to_coco(found, model.classes, photo_id))
    return json_response(outputs.to_roboflow(found, model.classes))


def heat_maps_reply(
    model: Model, served: Served, picture: Picture, checkpoint: Checkpoint
) -> HeatMapsReply:
    maps = []
    for (class_name, name), heat in model.heat_maps(picture, checkpoint=checkpoint).items():
        checkpoint()
        grey = np.rint(np.clip(heat, 0, 1) * 255).astype(np.uint8)
        png = base64.b64encode(cv2.imencode(".png", grey)[1].tobytes()).decode()
        height, width = grey.shape
        maps.append(HeatMap(class_name=class_name, name=name, width=width, height=height, png=png))
    return HeatMapsReply(
        model=ModelRef(name=served.name, version=served.version),
        image=ImageSize(width=picture.width, height=picture.height),
        maps=maps,
    )
