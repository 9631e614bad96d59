"""Reads a Label Studio project's labelling config: where its photo is, and which labels it has."""

from dataclasses import dataclass
from typing import get_args

from defusedxml import DefusedXmlException, ElementTree

from partwise.outputs.label_studio import RegionType, Target
from partwise_service.errors import BadRequestError


@dataclass(frozen=True)
class LabelConfig:
    """The project's first image that has labels, and those labels."""

    data_key: str  # of the photo's address in a task's data
    targets: dict[tuple[str, str], Target]  # by region type and name

    def find(self, region_type: RegionType, name: str) -> Target | None:
        """The label of that name or, failing that, of that name in another letter case."""
        exact = self.targets.get((region_type, name))
        return exact or self.targets.get((region_type, _loosely(name)))


def read_label_config(xml: str) -> LabelConfig:
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise BadRequestError(f"The labelling config is not plain XML ({error}).") from None
    images = {tag.get("name"): tag.get("value", "") for tag in root.iter("Image")}
    controls = [
        tag
        for tag in root.iter()
        if tag.tag.lower() in get_args(RegionType) and images.get(tag.get("toName"))
    ]
    if not controls:
        raise BadRequestError(
            'The labelling config needs an <Image name="image" value="$image"/>, and '
            '<RectangleLabels>, <KeyPointLabels> or <Choices> with toName="image".'
        )
    image = controls[0].attrib["toName"]
    labels = [
        # An annotation holds a label's alias, where it has one.
        (control.tag.lower(), name, Target(control.get("name", ""), image, tag.get("alias", name)))
        for control in controls
        if control.get("toName") == image
        for tag in control.iterfind(".//*[@value]")
        if tag.tag in ("Label", "Choice") and (name := tag.attrib["value"])
    ]
    targets: dict[tuple[str, str], Target] = {}
    for spell in (str, _loosely):
        for region_type, name, target in labels:
            for known_as in (name, target.label):
                targets.setdefault((region_type, spell(known_as)), target)
    return LabelConfig(images[image].removeprefix("$"), targets)


def _loosely(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())
