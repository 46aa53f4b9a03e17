"""What counts as a label, under labeling configs other than the plainest."""

from collections import Counter

import pytest

from coldstart_ls.errors import RefusedError
from coldstart_ls.launcher.config import config_for
from lab import Project, choices
from pictures import CLASSES

IMAGE = '<Image name="image" value="$image"/>'
BUSY = """<View>
  <Header value="Slides"/><Image name="slide" value="$scan"/>
  <RectangleLabels name="boxes" toName="slide"><Label value="cell"/></RectangleLabels>
  <Choices name="colour" toName="slide">
    <Choice value="Red cell" alias="red"/><Choice value="green"/><Choice value="blue"/>
  </Choices>
  <Choices name="traits" toName="slide" choice="multiple">
    <Choice value="round"/><Choice value="warm"/><Choice value="square"/>
  </Choices>
  <Taxonomy name="family" toName="slide">
    <Choice value="shape"><Choice value="disc" alias="d"/><Choice value="box"/></Choice>
  </Taxonomy>
  <TextArea name="notes" toName="slide"/>
</View>"""
TRAITS = {"red": ["round", "warm"], "green": ["square"], "blue": ["round"]}


def control(name, classes, to="image", **attributes):
    said = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    listed = "".join(f'<Choice value="{one}"/>' for one in classes)
    return f'<Choices name="{name}" toName="{to}" {said}>{listed}</Choices>'


def view(*tags):
    return f"<View>{''.join(tags)}</View>"


def values(project):
    """Each pre-annotation, by task and question."""
    return {
        task: {region["from_name"]: region["value"] for region in row["result"]}
        for task, (row,) in project.pre_annotations().items()
    }


def test_labels_train_the_head_and_nothing_else_does(lab, backend, ann):
    project = Project(lab, 30)
    tasks = list(project.truth)
    for task in (tasks[0], tasks[3]):
        project.label(task)
    project.connect(backend, budget=10, prefill="always")
    backend.wait()
    assert len(project.queue()) == 8  # The labels from before count.
    held = project.next_task(ann)
    assert not any(row["result"] for row in held["predictions"])  # One class only.
    one_class = project.version()

    skipped, empty, drafted = project.queue()[-3:]
    project.label(skipped, "blue", was_cancelled=True)
    project.label(empty, result=[])
    lab.call("POST", f"/api/tasks/{drafted}/drafts", {"result": choices("blue")})
    backend.wait()
    assert (skipped in project.queue(), len(project.queue())) == (False, 7)
    assert (project.version(), backend.status(project)["used"]) == (one_class, 2)

    annotation = project.label(
        next(t for t in tasks[1::3] if t not in (held["id"], skipped, empty))
    )
    two_classes = project.version()
    for _ in range(2):
        again = project.next_task(ann)
        assert (again["id"], len(again["predictions"][0]["result"])) == (held["id"], 1)
    backend.wait(5)
    assert len(project.pre_annotations()[held["id"]]) == 1

    lab.call("PATCH", f"/api/annotations/{annotation['id']}", {"result": choices("blue")})
    assert project.version() not in (one_class, two_classes)
    lab.call("DELETE", f"/api/annotations/{annotation['id']}")
    backend.wait()
    assert project.version() == one_class


def test_aliases_multiple_choice_and_taxonomy_beside_other_controls(lab, backend):
    def right_values(task):
        name = project.truth[task]
        return {
            "colour": {"choices": [name]},
            "traits": {"choices": TRAITS[name]},
            "family": {"taxonomy": [["shape", "box" if name == "green" else "d"]]},
        }

    project = Project(lab, 30, BUSY, data=lambda source: {"scan": source})
    for task in list(project.truth)[:18]:
        result = [
            {"from_name": name, "to_name": "slide", "type": next(iter(value)), "value": value}
            for name, value in right_values(task).items()
        ]
        project.label(task, result=result)
    project.connect(backend, budget=18)
    backend.wait()
    right = [found == right_values(task) for task, found in values(project).items()]
    assert (len(right), sum(right) >= 10) == (12, True)


def test_classes_change_midway(lab, backend):
    def predicted():
        backend.wait()
        return {found["label"]["choices"][0] for found in values(project).values()}

    project = Project(lab, 18, config_for(CLASSES[:2])).connect(backend, budget=4)
    tasks = list(project.truth)
    for task in (tasks[0], tasks[1], tasks[3], tasks[4]):
        project.label(task)
    assert predicted() == {"red", "green"}
    lab.call("PATCH", project.path, {"label_config": config_for(CLASSES)})
    blue = project.label(tasks[2])
    assert predicted() == set(CLASSES)
    lab.call("PATCH", project.path, {"label_config": config_for([*CLASSES, "navy"])})
    lab.call("PATCH", f"/api/annotations/{blue['id']}", {"result": choices("navy")})
    lab.call("PATCH", project.path, {"label_config": config_for(["red", "green", "navy"])})
    assert predicted() == {"red", "green", "navy"}


def test_labels_of_a_removed_class_are_kept_and_reported(lab, backend):
    project = Project(lab, 30).connect(backend, budget=9)
    labelled = project.label_some(9)
    lab.call("PATCH", project.path, {"label_config": config_for(["red", "green", "navy"])})
    backend.wait()
    table, status = backend.table(project), backend.status(project)
    given = {
        task: (table[task, "label"]["label"], table[task, "label"]["source"]) for task in labelled
    }
    assert given == {task: (project.truth[task], "person") for task in labelled}
    assert (
        "'blue' is no longer in the labeling config, and 3 of the labels" in status["problems"][0]
    )
    assert status["used"] == 9
    assert {found["label"]["choices"][0] for found in values(project).values()} == {"red", "green"}
    assert not values(project).keys() & set(labelled)


def test_nothing_ticked_in_a_checklist_means_none_of_these(lab, backend):
    def ticks(task):
        return {"red": [], "green": ["green"], "blue": ["blue", "green"]}[project.truth[task]]

    project = Project(lab, 45, view(IMAGE, control("label", ["green", "blue"], choice="multiple")))
    project.connect(backend, budget=15)
    for task in list(project.truth)[:15]:
        project.label(task, result=choices(*ticks(task)) if ticks(task) else [])
    backend.wait()
    assert backend.status(project)["used"] == 15
    right = [found["label"]["choices"] == ticks(task) for task, found in values(project).items()]
    assert (len(right), sum(right) >= 27) == (30, True)
    none = Counter(r["source"] for r in backend.table(project).values() if r["label"] == "(none)")
    assert (none["person"], none["model"] >= 9) == (5, True)


def test_a_checklist_that_is_added_later_was_not_left_empty(lab, backend):
    project = Project(lab, 12, view(IMAGE, control("label", CLASSES))).connect(backend)
    (before,) = project.label_some(1)
    backend.wait()
    both = view(IMAGE, control("label", CLASSES), control("flaws", "ab", choice="multiple"))
    lab.call("PATCH", project.path, {"label_config": both})
    backend.wait()
    project.label(after := before + 1)
    table = backend.table(project)
    assert [table[task, "flaws"]["label"] for task in (before, after)] == ["", "(none)"]


@pytest.mark.parametrize("is_on_view", [False, True])
def test_a_conditional_question_is_predicted_only_where_it_is_asked(lab, backend, is_on_view):
    rule = {"visibleWhen": "choice-selected", "whenTagName": "finding", "whenChoiceValue": "ill"}
    kind = control("kind", ["green", "blue"], **{} if is_on_view else rule)
    if is_on_view:
        kind = "<View {}>{}</View>".format(" ".join(f'{k}="{v}"' for k, v in rule.items()), kind)
    project = Project(lab, 36, view(IMAGE, kind, control("finding", ["well", "ill"])))
    for task, name in list(project.truth.items())[:12]:
        result = choices("well" if name == "red" else "ill", control="finding")
        project.label(task, result=result + choices(name, control="kind") * (name != "red"))
    project.connect(backend, budget=12)
    backend.wait()
    found = Counter(
        (one["finding"]["choices"][0], "kind" in one) for one in values(project).values()
    )
    assert (found.keys(), found.total()) == ({("well", False), ("ill", True)}, 24)
    table = backend.table(project)
    for task in project.truth:
        assert (table[task, "finding"]["label"] == "well") == (table[task, "kind"]["label"] == "")


def test_a_question_on_a_second_image_is_named(lab, backend):
    images = '<Image name="image" value="$images[0]"/><Image name="other" value="$images[1]"/>'
    config = view(images, control("label", CLASSES), control("second", CLASSES, to="other"))
    project = Project(lab, 9, config, data=lambda source: {"images": [source, "/other.png"]})
    project.connect(backend)
    status = backend.wait().status(project)
    assert status["embedded"] == 9
    assert status["problems"] == [
        "The question 'second' is not predicted: it is about another image than 'image'."
    ]


def test_a_list_in_the_image_field_is_named_as_one(lab, backend):
    project = Project(lab, 2, data=lambda source: {"image": [source]}).connect(backend)
    assert "'image' field is a list" in backend.wait().status(project)["left_out"][0][2]


@pytest.mark.parametrize(
    ("config", "settings", "words"),
    [
        (view(IMAGE, '<TextArea name="t" toName="image"/>'), {}, "nothing to classify"),
        (
            view(IMAGE, '<Image name="b" value="$b"/>', control("c", "ab", to="image,b")),
            {},
            "image and b",
        ),
        (None, {"budgte": 5}, "did you mean .*budget"),
        (None, {"encoder": "/etc/passwd"}, "models folder"),
    ],
    ids=range(4),
)
def test_an_unusable_config_or_setting_is_refused_with_its_reason(
    lab, backend, config, settings, words
):
    with pytest.raises(RefusedError, match=words):
        Project(lab, 0, config).connect(backend, **settings)
