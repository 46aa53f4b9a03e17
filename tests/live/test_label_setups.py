"""Labeling configs and project settings other than the plainest."""

import pytest

from coldstart_ls.errors import RefusedError
from coldstart_ls.reading.label_config import config_for
from lab import Project, choices, eventually
from pictures import CLASSES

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


def busy_values(name):
    family = [["shape", "box" if name == "green" else "d"]]
    return {
        "colour": {"choices": [name]},
        "traits": {"choices": TRAITS[name]},
        "family": {"taxonomy": family},
    }


def test_aliases_multiple_choice_and_taxonomy_beside_other_controls(lab, backend):
    project = Project(lab, 30, BUSY, field="scan")
    for task in list(project.truth)[:18]:
        result = [
            {"from_name": name, "to_name": "slide", "type": next(iter(value)), "value": value}
            for name, value in busy_values(project.truth[task]).items()
        ]
        project.label(task, result=result)
    project.connect(backend, budget=18)
    found = eventually(lambda: len(rows := project.pre_annotations()) == 12 and rows)
    right = [
        {region["from_name"]: region["value"] for region in row["result"]}
        == busy_values(project.truth[task])
        for task, (row,) in found.items()
    ]
    assert sum(right) >= 10


def test_classes_change_midway(lab, backend):
    project = Project(lab, 18, config_for(CLASSES[:2])).connect(backend, budget=4)
    tasks = list(project.truth)

    def predicted():
        rows = project.pre_annotations().values()
        return {row[0]["result"][0]["value"]["choices"][0] for row in rows}

    for task in (tasks[0], tasks[1], tasks[3], tasks[4]):
        project.label(task)
    eventually(lambda: predicted() == {"red", "green"})
    lab.call("PATCH", project.path, {"label_config": config_for(CLASSES)})
    blue = project.label(tasks[2])
    eventually(lambda: predicted() == set(CLASSES))
    lab.call("PATCH", project.path, {"label_config": config_for([*CLASSES, "navy"])})
    lab.call("PATCH", f"/api/annotations/{blue['id']}", {"result": choices("navy")})
    lab.call("PATCH", project.path, {"label_config": config_for(["red", "green", "navy"])})
    eventually(lambda: predicted() == {"red", "green", "navy"})


def test_two_annotations_a_task_count_once_against_the_budget(lab, backend, annotators):
    project = Project(lab, 15, maximum_annotations=2).connect(backend, budget=3)
    project.wait_for_queue(3)
    seen = []
    for _, session in annotators:
        seen.append(set())
        while task := project.next_task(session):
            project.label(task["id"], session=session)
            seen[-1].add(task["id"])
            backend.wait_for(project, used=len(seen[0]))
    assert (len(seen[0]), seen[1], seen[2]) == (3, seen[0], set())


def test_disconnect_leaves_the_project_and_another_models_rows_as_they_were(lab, backend, command):
    project = Project(lab, 15)
    theirs = [
        {"task": t, "model_version": "theirs", "score": 0.5, "result": choices("red")}
        for t in project.truth
    ]
    lab.call("POST", f"{project.path}/import/predictions", theirs)
    lab.call("PATCH", project.path, {"model_version": "theirs"})

    def state():
        fields = {
            name: project.read()[name] for name in ("sampling", "model_version", "label_config")
        }
        tasks = list(lab.studio.tasks(project.id, include="id,data,overlap"))
        lists = [
            lab.call("GET", path, project=project.id) for path in ("/api/webhooks/", "/api/ml/")
        ]
        tabs = [
            tab["data"]["title"] for tab in lab.call("GET", "/api/dm/views/", project=project.id)
        ]
        rows = sorted((row["id"], row["model_version"], row["score"]) for row in project.rows())
        return fields, tasks, lists, [title for title in tabs if title != "Default"], rows

    before = state()
    project.connect(backend, budget=6).wait_for_queue(6)
    project.label_some(6)
    eventually(lambda: len(project.pre_annotations()) == 9)
    assert "FIX" not in command("doctor", project.id, env=backend.env).stdout
    command("disconnect", project.id, env=backend.env)
    assert state() == before
    assert project.read()["total_annotations_number"] == 6

    assert list(backend.data_dir.glob("projects/*/images/**/*.png"))
    command("purge", project.id, env=backend.env)
    assert not list(backend.data_dir.glob("projects/*/*/"))


def test_a_config_with_nothing_to_classify_is_refused(lab, backend):
    config = '<View><Image name="i" value="$image"/><TextArea name="t" toName="i"/></View>'
    with pytest.raises(RefusedError, match="nothing to classify"):
        Project(lab, 0, config).connect(backend)
