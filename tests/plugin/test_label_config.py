import pytest

from coldstart_ls.errors import LabelConfigError
from coldstart_ls.reading.label_config import config_for, parse_form
from lab import choices

SINGLE = parse_form(config_for(["a", "b", "c"])).questions[0]
MULTIPLE = parse_form(config_for(["a", "b", "c"]).replace("single-radio", "multiple")).questions[0]


def annotations(*answers, truth=None, skipped=None):
    return [
        {
            "id": at,
            "result": choices(*names),
            "ground_truth": at == truth,
            "was_cancelled": at == skipped,
        }
        for at, names in enumerate(answers)
    ]


@pytest.mark.parametrize(
    ("question", "given", "label"),
    [
        (SINGLE, annotations("a", "a", "b"), "a"),
        (SINGLE, annotations("a", "b"), "b"),
        (SINGLE, annotations("a", "a", "b", truth=2), "b"),
        (SINGLE, annotations("a", "b", skipped=1), "a"),
        (SINGLE, annotations("a", ""), "a"),
        (SINGLE, annotations("z"), None),
        (MULTIPLE, annotations("ab", "ac", "ab"), ("a", "b")),
        (MULTIPLE, annotations("ab", "ac"), ("a", "c")),
        (MULTIPLE, annotations("a", "b", "c"), ("c",)),
    ],
)
def test_ground_truth_wins_then_the_majority_then_the_newest(question, given, label):
    assert question.answer(given) == label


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
