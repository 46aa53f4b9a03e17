"""What Label Studio shows and exports: guesses with their confidence, and never a rank."""

from collections import Counter

import pytest

from lab import Project, choices

GUESS = "ColdStart guess"


def guesses_for(project, tasks):
    found = project.pre_annotations()
    assert [len(found.get(task, ())) for task in tasks] == [1] * len(tasks)
    return {task: found[task][0] for task in tasks}


def remaining(project):
    return [task["id"] for task in project.tasks().values() if not task["total_annotations"]]


def is_honest(row):
    """A score that could be a confidence is that of the row's guess."""
    if row["result"]:
        return row["score"] == min(region["score"] for region in row["result"])
    return row["score"] is None or row["score"] < -1


def test_no_rank_passes_for_a_confidence(lab, backend, ann):
    project = Project(lab, 40).connect(backend, budget=15)
    backend.wait()
    served = project.label_stream(ann, most=10)
    backend.wait()
    assert all(map(is_honest, project.rows()))
    served += project.label_stream(ann)
    backend.wait()
    shown = {t["id"]: [row for row in t["predictions"] if row["result"]] for t in served}
    assert 0 < sum(map(len, shown.values())) < 15
    for task in lab.call("GET", f"{project.path}/export", exportType="JSON"):
        assert task["annotations"][0]["prediction"] == {}
        kept = project.tasks()[task["id"]]["predictions"]
        assert [(r["id"], r["score"]) for r in kept] == [
            (r["id"], r["score"]) for r in shown[task["id"]]
        ]


def test_a_queued_task_labelled_from_the_data_manager_keeps_no_rank(lab, backend, ann):
    project = Project(lab, 20).connect(backend, budget=10)
    backend.wait()
    first, last = (ann.call("GET", f"/api/tasks/{task}") for task in project.queue()[::9])
    project.submit(first, ann)
    project.change(budget=2)
    backend.wait()
    assert last["id"] not in project.queue()
    project.submit(last, ann)  # Its row outlived its place in the queue.
    backend.wait()
    assert not {first["id"], last["id"]} & {row["task"] for row in project.rows()}


def test_each_image_keeps_one_guess_under_one_version(lab, backend, ann):
    project = Project(lab, 130).connect(backend, budget=9, prefill="always")
    backend.wait()
    for budget in (9, 12, 15):
        project.change(budget=budget)
        project.label_stream(ann)
        backend.wait()
        rows = guesses_for(project, remaining(project))
        assert {row["model_version"] for row in rows.values()} == {GUESS}
    project.act("retrieve_tasks_predictions")
    backend.wait(310)
    assert Counter(row["model_version"] for row in project.rows()).keys() == {GUESS}
    assert max(Counter(row["task"] for row in project.rows()).values()) == 1
    right = [row["result"][0]["value"]["choices"] == [project.truth[t]] for t, row in rows.items()]
    assert sum(right) > 0.9 * len(right)

    lab.call("POST", f"/api/ml/{project.model}/train")
    backend.wait()
    table = backend.table(project)
    for task, row in guesses_for(project, remaining(project)).items():
        assert row["score"] == float(table[task, "label"]["confidence"])


def test_review_goes_by_the_true_confidence(lab, backend, ann):
    project = Project(lab, 60).connect(backend, budget=6, after_budget="review")
    backend.wait()
    assert len(project.label_stream(ann, most=8)) == 8
    for _ in range(3):
        backend.wait()
        rows = guesses_for(project, remaining(project))
        # The Data Manager's score column shows the rows of the project's version.
        assert {row["model_version"] for row in rows.values()} == {project.read()["model_version"]}
        task = project.next_task(ann)
        assert [row["score"] for row in task["predictions"]] == [
            min(r["score"] for r in rows.values())
        ]
        project.submit(task, ann)
    backend.post(project, "promote", tasks=[surest := max(rows, key=lambda t: rows[t]["score"])])
    backend.wait()
    assert project.label_stream(ann, most=1)[0]["id"] == surest
    backend.wait()
    assert project.read()["model_version"] == GUESS


def test_start_training_pre_annotates_before_the_budget(lab, backend, ann):
    project = Project(lab, 20).connect(backend, budget="50%", prefill="never")
    project.label_some(6)
    backend.wait()
    assert (len(project.queue()), project.pre_annotations()) == (4, {})
    lab.call("POST", f"/api/ml/{project.model}/train")
    backend.wait()
    guesses_for(project, remaining(project))
    assert not any(row["result"] for row in project.next_task(ann)["predictions"])


def test_after_the_budget_the_default_accepts_every_guess(lab, backend, ann):
    project = Project(lab, 50).connect(backend, budget=9)
    backend.wait()
    project.label_stream(ann)
    backend.wait()
    before, version = backend.table(project), project.version()
    project.act("predictions_to_annotations", model_version=project.read()["model_version"])
    backend.wait()
    assert project.read()["total_annotations_number"] == 50
    project.act("delete_tasks_predictions")
    backend.wait(10)
    after, status = backend.table(project), backend.status(project)
    assert Counter(row["source"] for row in after.values()) == {"person": 9, "accepted": 41}
    assert [row["label"] for row in after.values()] == [row["label"] for row in before.values()]
    assert (status["used"], status["accepted"], project.version()) == (9, 41, version)

    task = next(task for (task, _), row in after.items() if row["source"] == "accepted")
    (annotation,) = project.tasks()[task]["annotations"]
    ann.call("PATCH", f"/api/annotations/{annotation['id']}", {"result": annotation["result"]})
    backend.wait()
    assert backend.table(project)[task, "label"]["source"] == "person"


def test_before_the_budget_accepted_rows_spend_and_teach_nothing(lab, backend, ann):
    project = Project(lab, 50).connect(backend, budget=20, prefill="always")
    backend.wait()
    project.label_stream(ann, most=8)
    backend.wait()
    version = project.version()
    project.act("predictions_to_annotations", model_version=project.read()["model_version"])
    backend.wait()
    status = backend.status(project)
    assert (status["used"], project.version()) == (8, version)
    assert Counter(row["source"] for row in backend.table(project).values())["person"] == 8
    assert "empty annotations on 14 of the tasks" in status["problems"][0]
    assert len(project.label_stream(ann)) == 12


@pytest.mark.parametrize("is_finished", [False, True])
def test_deleting_the_model_gives_the_project_back(lab, backend, ann, is_finished):
    project = Project(lab, 15, show_overlap_first=True)
    theirs = [
        {"task": t, "model_version": "theirs", "score": 0.5, "result": choices("red")}
        for t in project.truth
    ]
    lab.call("POST", f"{project.path}/import/predictions", theirs)
    lab.call("PATCH", project.path, {"model_version": "theirs"})
    project.connect(backend, budget=6)
    backend.wait()
    project.label_stream(ann, most=6 if is_finished else 3)
    backend.wait()
    lab.call("DELETE", f"/api/ml/{project.model}")
    backend.wait(125 if is_finished else 5)
    fields = [project.read()[name] for name in ("sampling", "model_version", "show_overlap_first")]
    assert fields == ["Sequential sampling", "theirs", True]
    assert {task["overlap"] for task in project.tasks().values()} == {1}
    versions = Counter(row["model_version"] for row in project.rows())
    assert (versions["theirs"], versions.keys() - {"theirs", GUESS}) == (15, set())
    assert (versions[GUESS] >= 9) == is_finished
