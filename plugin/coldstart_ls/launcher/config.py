"""The labeling config of a project that `coldstart up` makes."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, canonicalize, indent, tostring

from coldstart_ls.reading.label_config import parse_xml

# Label Studio shows a queued task's rank, which is negative, in the place of a confidence.
HIDE_RANKS = '[title^="Prediction score = -"] { display: none; }'


def config_for(labels: Sequence[str]) -> str:
    view = Element("View", style="display: flex; gap: 24px; align-items: flex-start")
    picture = SubElement(view, "View", style="flex: 0 1 520px")
    SubElement(picture, "Image", name="image", value="$image", zoomControl="true", width="100%")
    choices = SubElement(view, "Choices", name="label", toName="image", choice="single-radio")
    for label in labels:
        SubElement(choices, "Choice", value=label)
    SubElement(view, "Style").text = HIDE_RANKS
    indent(view)
    return tostring(view, encoding="unicode")


def classes_if_unedited(config: str) -> list[str] | None:
    """None if the admin has changed more than its classes. Release 0.1 wrote no Style."""
    root = parse_xml(config)
    classes = [choice.get("value", "") for choice in root.iter("Choice")]
    if root.find("Style") is None:
        SubElement(root, "Style").text = HIDE_RANKS
    texts = tostring(root, encoding="unicode"), config_for(classes)
    return classes if len({canonicalize(text, strip_text=True) for text in texts}) == 1 else None
