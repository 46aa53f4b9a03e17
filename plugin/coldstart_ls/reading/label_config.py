"""What a labeling config asks about an image, and how answers are written in results."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from coldstart.heads.labels import Label
from coldstart_ls.client import Json
from coldstart_ls.errors import LabelConfigError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 20
PATH_SEPARATOR = " \u203a "


@dataclass(frozen=True)
class Question:
    """One Choices or Taxonomy control. A class is named by its alias, where it has one."""

    name: str
    image: str
    kind: str
    multiple: bool
    classes: frozenset[str]

    def answer(self, annotations: Sequence[Json]) -> Label | None:
        """Ground truth wins, else the majority, else the newest. None if nobody answered."""
        given = [
            (annotation, names)
            for annotation in sorted(annotations, key=lambda a: -a["id"])
            if not annotation["was_cancelled"] and (names := self.names_in(annotation["result"]))
        ]
        votes = [names for a, names in given if a["ground_truth"]] or [names for _, names in given]
        if not votes:
            return None
        if not self.multiple:
            return Counter(names[0] for names in votes).most_common(1)[0][0]
        tally = Counter(name for names in votes for name in names)
        # The newest answer counts a little more, which breaks ties.
        agreed = [name for name, n in tally.items() if 2 * n + (name in votes[0]) > len(votes)]
        return tuple(sorted(agreed or votes[0]))

    def names_in(self, result: Sequence[Json] | None) -> list[str]:
        values = (
            value
            for region in result or ()
            if region.get("from_name") == self.name
            for value in region.get("value", {}).get(self.kind) or ()
        )
        names = (PATH_SEPARATOR.join(v) if isinstance(v, list) else str(v) for v in values)
        return [name for name in names if name in self.classes]

    def region(self, label: Label, confidence: float) -> Json:
        names = [label] if isinstance(label, str) else list(label)
        values = (
            [name.split(PATH_SEPARATOR) for name in names] if self.kind == "taxonomy" else names
        )
        return {
            "from_name": self.name,
            "to_name": self.image,
            "type": self.kind,
            "value": {self.kind: values},
            "score": round(confidence, 4),
        }


@dataclass(frozen=True)
class Form:
    """The task field that holds the image, and the questions on it. The first steers the queue."""

    field: str
    questions: tuple[Question, ...]

    def image_of(self, data: Json) -> str | None:
        value: Any = data
        for key in self.field.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value.strip() if isinstance(value, str) and value.strip() else None


@lru_cache(maxsize=64)
def parse_form(config: str) -> Form:
    if len(config) > MAX_CHARACTERS:
        raise LabelConfigError(f"the labeling config is over {MAX_CHARACTERS:,} characters")
    try:
        root = fromstring(config, forbid_dtd=True)
    except (ParseError, DefusedXmlException) as error:
        raise LabelConfigError(f"the labeling config is not plain XML ({error})") from None
    fields = {
        tag.get("name", ""): match[1]
        for tag in root.iter()
        if tag.tag.lower() == "image"
        and (match := re.fullmatch(r"\s*\$([\w.-]+)\s*", tag.get("value", "")))
    }
    if not fields:
        raise LabelConfigError(
            "the labeling config needs an Image tag with one image a task, as in value='$image'"
        )
    questions = [q for tag in root.iter() if (q := _question(tag)) and q.image in fields]
    if not questions:
        raise LabelConfigError(
            "the labeling config has nothing to classify; "
            "add Choices or a Taxonomy that lists its classes and points at the Image"
        )
    image = questions[0].image
    return Form(fields[image], tuple(q for q in questions if q.image == image))


def config_for(labels: Sequence[str]) -> str:
    """The labeling config of a project made by `coldstart up`."""
    view = Element("View", style="display: flex; gap: 24px; align-items: flex-start")
    picture = SubElement(view, "View", style="flex: 0 1 520px")
    SubElement(picture, "Image", name="image", value="$image", zoomControl="true", width="100%")
    choices = SubElement(view, "Choices", name="label", toName="image", choice="single-radio")
    for label in labels:
        SubElement(choices, "Choice", value=label)
    indent(view)
    return tostring(view, encoding="unicode")


def _question(tag: Element) -> Question | None:
    kind = tag.tag.lower()
    said = {key.lower(): value for key, value in tag.attrib.items()}
    if kind not in ("choices", "taxonomy") or "true" in (
        said.get("perregion"),
        said.get("labeling"),
    ):
        return None
    nested = kind == "taxonomy" or said.get("allownested") == "true"
    classes = frozenset(PATH_SEPARATOR.join(path if nested else path[-1:]) for path in _paths(tag))
    if (kind == "choices" and nested) or not classes:
        return None
    multiple = (
        said.get("choice") == "multiple" if kind == "choices" else said.get("maxusages") != "1"
    )
    return Question(said.get("name", ""), said.get("toname", ""), kind, multiple, classes)


def _paths(tag: Element, above: tuple[str, ...] = (), depth: int = 0) -> Iterator[tuple[str, ...]]:
    if depth > MAX_DEPTH:
        raise LabelConfigError(f"the labeling config nests classes over {MAX_DEPTH} levels deep")
    for child in tag:
        path = above
        if child.tag.lower() == "choice":
            path = (*above, child.get("alias") or child.get("value", ""))
            yield path
        yield from _paths(child, path, depth + 1)
