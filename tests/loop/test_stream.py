"""Label All Tasks: a task for whoever asks while budget remains, and none after."""

import pytest

from lab import Project

HOLD = 125


def email(annotator):
    return annotator.call("GET", "/api/current-user/whoami")["email"]


def test_the_stream_runs_before_any_image_is_embedded(lab, inside, ann):
    inside.can_embed = False
    project = Project(lab, 30).connect(inside, budget=15)
    first = project.next_task(ann)  # Before the backend has even read the project.
    inside.wait()
    project.submit(first, ann)
    assert len(project.label_stream(ann, most=4)) == 4
    inside.can_embed = True
    inside.wait()
    assert len(project.label_stream(ann)) == 10


def test_skipping_the_last_image_brings_another_at_once(lab, backend, ann):
    project = Project(lab, 20).connect(backend, budget=1)
    backend.wait()
    for _ in range(7):
        project.submit(project.next_task(ann), ann, was_cancelled=True)
    assert len(project.label_stream(ann)) == 1


def test_raising_the_budget_opens_the_stream_at_once(lab, backend, ann):
    project = Project(lab, 20).connect(backend, budget=4)
    backend.wait()
    assert len(project.label_stream(ann)) == 4
    backend.wait()
    project.change(budget=7)
    assert len(project.label_stream(ann)) == 3


def test_the_very_next_image_follows_from_the_label(lab, backend, ann):
    project = Project(lab, 60).connect(backend, budget=30)
    backend.wait()
    planned = project.queue()
    served = [task["id"] for task in project.label_stream(ann, most=12)]
    assert served != planned[:12]
    project.submit(project.next_task(ann), ann)
    front = project.queue()[0]
    backend.wait(HOLD)  # The whole queue is picked anew in a pause.
    assert project.next_task(ann)["id"] == front


@pytest.mark.parametrize("postpones", [False, True])
def test_a_task_that_is_left_open_loses_its_place(lab, backend, ann, bob, postpones):
    project = Project(lab, 30).connect(backend, budget=10)
    backend.wait()
    left = project.next_task(bob)
    if postpones:
        project.postpone(left, bob)
    assert len(project.label_stream(ann)) == 9
    backend.wait(HOLD)
    assert len(project.label_stream(ann)) == 1
    backend.wait()
    status = backend.status(project)
    assert (status["used"], status["activity"]) == (10, "budget reached")
    assert status["holds"] == [
        f"{email(bob)} has had task {left['id']} for 2 min, so it lost its place"
    ]
    assert left["id"] in project.pre_annotations()

    project.change(budget=12)
    assert len(project.label_stream(ann)) == 2
    project.submit(left, bob)
    backend.wait()
    assert (backend.status(project)["used"], backend.status(project)["holds"]) == (13, [])
    assert backend.table(project)[left["id"], "label"]["source"] == "person"


def test_the_status_names_who_holds_what(lab, backend, ann, bob):
    project = Project(lab, 10).connect(backend, budget=5)
    backend.wait()
    held = {email(one): project.next_task(one)["id"] for one in (ann, bob)}
    backend.wait(5)
    said = {f"{who} has task {task} open" for who, task in held.items()}
    assert set(backend.status(project)["holds"]) == said


def test_a_slow_expert_alone_ends_on_the_budget(lab, backend, ann):
    project = Project(lab, 10).connect(backend, budget=1)
    backend.wait()
    task = project.next_task(ann)
    backend.wait(HOLD)
    project.submit(task, ann)
    assert project.next_task(ann) is None


def test_the_pools_last_image_goes_to_a_colleague_when_it_is_left(lab, backend, ann, bob):
    project = Project(lab, 4).connect(backend, budget=100)
    backend.wait()
    left = project.next_task(bob)
    assert len(project.label_stream(ann)) == 3
    backend.wait(HOLD)
    assert [task["id"] for task in project.label_stream(ann)] == [left["id"]]
    backend.wait(400)
    project.submit(left, bob)
    assert {(t["overlap"], t["is_labeled"]) for t in project.tasks().values()} == {(1, True)}


@pytest.mark.parametrize("blinded_by", ["an outage", "no pre-labelling"])
def test_a_task_taken_unseen_loses_its_place_too(lab, backend, ann, bob, blinded_by):
    project = Project(lab, 30).connect(backend, budget=8)
    backend.wait()
    if blinded_by == "an outage":
        backend.kill()
        project.next_task(bob)
        backend.start().wait()
    else:
        lab.call("PATCH", project.path, {"show_collab_predictions": False})
        backend.wait()
        project.next_task(bob)
    assert len(project.label_stream(ann)) == 7
    backend.wait(HOLD)
    assert len(project.label_stream(ann)) == 1


@pytest.mark.parametrize("is_running", [True, False])
def test_the_stop_survives_the_loss_of_a_task(lab, backend, ann, is_running):
    project = Project(lab, 50).connect(backend, budget=6)
    backend.wait()
    project.set_webhook(False)
    if not is_running:
        backend.kill()
    lab.call("DELETE", f"/api/tasks/{project.stops()[0]}")
    assert len(project.label_stream(ann)) == 6


def test_a_deletion_is_noticed_while_labels_keep_coming(lab, inside):
    project = Project(lab, 50).connect(inside, budget=40)
    inside.wait()
    project.set_webhook(False)
    lab.call("DELETE", f"/api/tasks/{(stop := project.stops()[0])}")
    waiting = project.queue()
    inside.before_call = lambda _, path: path == "/api/tasks" and project.label(waiting.pop())
    inside.wait(5)
    assert inside.status(project)["images"] == 49
    assert len(set(project.stops()) - {stop}) == 2


@pytest.mark.parametrize("when", [2, 6])
def test_the_stop_survives_a_change_of_overlap(lab, backend, ann, bob, when):
    project = Project(lab, 30).connect(backend, budget=6)
    backend.wait()
    first = project.label_stream(ann, most=when)
    backend.wait()
    project.set_webhook(False)
    lab.call("PATCH", project.path, {"maximum_annotations": 2})
    backend.wait(5)
    project.set_webhook(True)
    first += project.label_stream(ann)
    assert len(first) == 6
    assert {task["id"] for task in project.label_stream(bob)} == {task["id"] for task in first}
    backend.wait()
    assert {task["overlap"] for task in project.tasks().values()} == {2}


def test_with_two_readers_skips_are_not_served_past_the_budget(lab, backend, ann, bob):
    project = Project(lab, 30, maximum_annotations=2).connect(backend, budget=3)
    backend.wait()
    junk = [project.next_task(one) for one in (ann, bob)]
    assert junk[0]["id"] == junk[1]["id"]
    for task, by in zip(junk, (ann, bob), strict=True):
        project.submit(task, by, was_cancelled=True)
    for _ in range(3):
        project.submit(project.next_task(ann), ann, was_cancelled=True)
    read = [{task["id"] for task in project.label_stream(by)} for by in (ann, bob, lab.studio)]
    assert (len(read[0]), read[1], read[2]) == (3, read[0], set())
    backend.wait()
    assert backend.status(project)["used"] == 3
    assert project.next_task(lab.studio) is None


def test_a_second_reader_of_a_label_that_went_unnoticed_can_submit(lab, backend, ann, bob):
    project = Project(lab, 30, maximum_annotations=2).connect(backend, budget=9, prefill="always")
    backend.wait()
    for by in (ann, bob):
        project.label_stream(by, most=4)
    backend.wait()
    project.set_webhook(False)
    unqueued = next(
        task["id"]
        for task in project.tasks().values()
        if not task["predictions"] + task["annotations"]
    )
    project.label(unqueued, by=ann)
    second = project.next_task(bob)
    backend.wait(10)
    assert project.submit(second, bob)["task"] == unqueued


def test_tasks_opened_from_the_data_manager_are_not_held(lab, backend, ann):
    project = Project(lab, 30).connect(backend, budget=0)
    backend.wait()
    opened = list(project.truth)[5:15]
    for task in opened:
        ann.call("GET", f"/api/tasks/{task}")
    backend.wait()
    project.change(budget=5)
    backend.wait()
    assert set(project.queue()) - set(opened)
    assert not backend.status(project).get("holds")


def test_a_budget_above_the_pool_is_the_pool(lab, backend, ann):
    project = Project(lab, 8).connect(backend, budget=100)
    backend.wait()
    assert backend.status(project)["budget"] == 8
    project.submit(skipped := project.next_task(ann), ann, was_cancelled=True)
    assert len(project.label_stream(ann)) == 7
    backend.wait()
    assert backend.status(project)["activity"] == "no image is left to label"
    assert skipped["id"] in project.pre_annotations()
    project.add_pictures(2)
    backend.wait()
    assert len(project.label_stream(ann)) == 2


def test_a_task_served_as_it_leaves_the_queue_keeps_its_place(lab, inside, ann, bob):
    project = Project(lab, 40).connect(inside, budget=9)
    inside.wait()
    project.label_stream(ann, most=5)
    taken = []

    def take_the_rest(method, path):
        if method == "PATCH" and not taken:
            taken.extend(filter(None, (project.next_task(lab.annotator()) for _ in range(4))))

    task = project.next_task(ann)
    inside.before_call = take_the_rest
    project.submit(task, ann)
    assert (len(taken), project.next_task(bob)) == (3, None)
