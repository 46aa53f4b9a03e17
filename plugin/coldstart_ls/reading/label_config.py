"""Reading a labeling config."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from coldstart.heads.conditions import Condition
from coldstart_ls.errors import LabelConfigError
from coldstart_ls.reading.form import PATH_SEPARATOR, Form, Question

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 20
MAX_QUESTIONS = 200

Attributes = Mapping[str, str]


@dataclass(frozen=True)
class _Control:
    question: Question
    attributes: Attributes
    spellings: Mapping[str, set[str]]
    """By class, the value and alias by which a condition can name it."""
    rules: tuple[Attributes, ...]
    """Of this tag and those around it that are shown only in some cases."""


@lru_cache(maxsize=64)
def parse_form(config: str) -> Form:
    root = parse_xml(config)
    fields = {
        tag.get("name", ""): match[1]
        for tag in root.iter()
        if tag.tag.lower() == "image"
        and (match := re.fullmatch(r"\s*\$([\w.\[\]-]+)\s*", tag.get("value", "")))
    }
    if not fields:
        raise LabelConfigError(
            "the labeling config needs an Image tag with one image a task, as in value='$image'"
        )
    controls = {control.question.name: control for control in _controls(root)}
    if len(controls) > MAX_QUESTIONS:
        raise LabelConfigError(f"the labeling config has over {MAX_QUESTIONS} questions")
    reasons = {name: why for name, one in controls.items() if (why := _obstacle(one, fields))}
    always_asked = [name for name, one in controls.items() if name not in reasons and not one.rules]
    if not always_asked:
        raise LabelConfigError(
            "the labeling config has nothing to classify; "
            + "".join(f"'{name}' {reason}; " for name, reason in reasons.items())
            + "add Choices or a Taxonomy that lists its classes and points at one Image"
        )
    first = controls[always_asked[0]].question
    questions = {first.name: first}
    for name, control in controls.items():
        if name in reasons:
            continue
        if control.question.image != first.image:
            reasons[name] = f"is about another image than '{first.image}'"
        else:
            conditions = tuple(_condition(rule, name, controls) for rule in control.rules)
            questions[name] = replace(control.question, conditions=conditions)
    while orphans := [q.name for q in questions.values() if not _can_be_asked(q, questions)]:
        for name in orphans:
            reasons[name] = "is shown only after a choice that is not predicted"
            del questions[name]
    notes = [f"The question '{name}' is not predicted: it {why}." for name, why in reasons.items()]
    return Form(fields[first.image], tuple(questions.values()), tuple(notes))


def parse_xml(config: str) -> Element:
    if len(config) > MAX_CHARACTERS:
        raise LabelConfigError(f"the labeling config is over {MAX_CHARACTERS:,} characters")
    try:
        return fromstring(config, forbid_dtd=True)
    except (ParseError, DefusedXmlException) as error:
        raise LabelConfigError(f"the labeling config is not plain XML ({error})") from None


def _controls(root: Element) -> Iterator[_Control]:
    stack: list[tuple[Element, tuple[Attributes, ...]]] = [(root, ())]
    while stack:
        tag, rules = stack.pop()
        said, kind = {key.lower(): value for key, value in tag.attrib.items()}, tag.tag.lower()
        # No region is selected when a task opens, so that rule hides nothing.
        if said.get("visiblewhen", said.get("whenchoicevalue")) not in (None, "no-region-selected"):
            rules = (*rules, said)
        if len(rules) > MAX_DEPTH:
            raise LabelConfigError(f"the labeling config nests conditions over {MAX_DEPTH} deep")
        if kind in ("choices", "taxonomy"):
            yield _control(tag, said, rules)
        stack += [(child, rules) for child in reversed(tag)]


def _control(tag: Element, said: Attributes, rules: tuple[Attributes, ...]) -> _Control:
    kind = tag.tag.lower()
    spellings = {
        PATH_SEPARATOR.join(path if kind == "taxonomy" else path[-1:]): {path[-1], value}
        for path, value in _choices(tag)
    }
    is_checklist = kind == "choices" and said.get("choice") == "multiple"
    question = Question(
        said.get("name", ""),
        said.get("toname", ""),
        kind,
        multiple=is_checklist or (kind == "taxonomy" and said.get("maxusages") != "1"),
        classes=frozenset(spellings),
        allows_none=is_checklist and said.get("required") != "true",
    )
    return _Control(question, said, spellings, rules)


def _choices(
    tag: Element, above: tuple[str, ...] = (), depth: int = 0
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each choice's path of names, and its value."""
    if depth > MAX_DEPTH:
        raise LabelConfigError(f"the labeling config nests classes over {MAX_DEPTH} levels deep")
    for child in tag:
        path = above
        if child.tag.lower() == "choice":
            path = (*above, child.get("alias") or child.get("value", ""))
            yield path, child.get("value", "")
        yield from _choices(child, path, depth + 1)


def _obstacle(control: _Control, images: Mapping[str, str]) -> str:
    """Why the control cannot be predicted, if it cannot."""
    question, said = control.question, control.attributes
    if len(targets := question.image.split(",")) > 1:
        return f"points at several things at once ({' and '.join(map(str.strip, targets))})"
    if question.image not in images:
        return "does not point at an Image with one picture a task"
    on_region = any(rule.get("visiblewhen") == "region-selected" for rule in control.rules)
    if on_region or "true" in (said.get("perregion"), said.get("labeling")):
        return "is about a region, not the whole image"
    if question.kind == "choices" and said.get("allownested") == "true":
        return "has nested choices"
    return "" if question.classes else "lists no classes"


def _condition(rule: Attributes, own_name: str, controls: Mapping[str, _Control]) -> Condition:
    """A rule that names no control, or no choice, is met by any."""
    tag, values = rule.get("whentagname"), rule.get("whenchoicevalue")
    any_of = [
        (name, answer)
        for name, control in controls.items()
        if name != own_name and tag in (None, name)
        for answer, spellings in control.spellings.items()
        if not values or not spellings.isdisjoint(values.split(","))
    ]
    return Condition(tuple(any_of), rule.get("visiblewhen") == "choice-unselected")


def _can_be_asked(question: Question, predicted: Mapping[str, Question]) -> bool:
    return all(
        condition.any_of and all(name in predicted for name, _ in condition.any_of)
        for condition in question.conditions
    )
