from datetime import datetime

import pytest

from coldstart_ls.errors import LabelConfigError
from coldstart_ls.launcher.config import config_for
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.labels import Labels
from coldstart_ls.reading.tasks import Annotation, Task, Tasks
from lab import choices

SINGLE = parse_form(config_for(["a", "b", "c"]))
MULTIPLE = parse_form(config_for(["a", "b", "c"]).replace("single-radio", "multiple"))
REQUIRED = parse_form(config_for("abc").replace('"single-radio"', '"multiple" required="true"'))


def annotations(*answers, truth=None, skipped=None):
    return tuple(
        Annotation(at, 1, "person", choices(*names), at == skipped, at == truth, None, datetime.min)
        for at, names in enumerate(answers)
    )


@pytest.mark.parametrize(
    ("form", "given", "label"),
    [
        (SINGLE, annotations("a", "a", "b"), "a"),
        (SINGLE, annotations("a", "b"), "b"),
        (SINGLE, annotations("a", "a", "b", truth=2), "b"),
        (SINGLE, annotations("a", "b", skipped=1), "a"),
        (SINGLE, annotations("a", ""), "a"),
        (SINGLE, annotations("z"), "z"),
        (SINGLE, annotations(""), None),
        (REQUIRED, annotations(""), None),
        (MULTIPLE, annotations("", "", "a"), ("(none)",)),
        (MULTIPLE, annotations("a", "", skipped=1), ("a",)),
        (MULTIPLE, annotations("ab", "ac", "ab"), ("a", "b")),
        (MULTIPLE, annotations("ab", "ac"), ("a", "c")),
        (MULTIPLE, annotations("a", "b", "c"), ("c",)),
    ],
)
def test_ground_truth_wins_then_the_majority_then_the_newest(form, given, label):
    tasks = Tasks().updated([Task(1, "", "", "", "", 1, True, None, given, ())])
    assert Labels.of(tasks, form, {}).given[form.questions[0]].get(1) == label


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ('perRegion="true"', "is about a region"),
        ('allowNested="true"', "has nested choices"),
        ('visibleWhen="choice-selected" whenTagName="boxes"', "is shown only after a choice"),
    ],
)
def test_a_question_that_is_not_predicted_is_named(attributes, words):
    more = f'<Choices name="more" toName="image" {attributes}><Choice value="x"/></Choices>'
    form = parse_form(config_for("ab").replace("<Style>", f"{more}<Style>"))
    assert [question.name for question in form.questions] == ["label"]
    assert f"'more' is not predicted: it {words}" in form.passed_over[0]


def test_class_names_stay_text_in_the_config():
    names = ['"/><Choice value="x', "a & b", "<i>"]
    assert parse_form(config_for(names)).questions[0].classes == set(names)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('<View><Text name="t" value="$t"/></View>', "Image tag"),
        (config_for("ab").replace('value="$image"', 'valueList="$images"'), "one image a task"),
        (config_for("ab").replace("<Choices", '<Choices perRegion="true"'), "nothing to classify"),
        (config_for(""), "nothing to classify"),
        ('<!DOCTYPE v [<!ENTITY a "aa">]><View>&a;</View>', "not plain XML"),
        ("<View>" + " " * 2_000_000 + "</View>", "characters"),
        (
            config_for("a").replace('<Choice value="a" />', "<View>" * 5000 + "</View>" * 5000),
            "levels",
        ),
    ],
    ids=range(7),
)
def test_unusable_configs_say_why(config, words):
    with pytest.raises(LabelConfigError, match=words):
        parse_form(config)
