"""The loop itself: what it costs, what it outlasts, and what it takes over from release 0.1."""

import json
import random

import numpy as np
import pytest

from coldstart.features.table import Table
from coldstart.files import digest
from coldstart_ls.admin.connection import connect
from coldstart_ls.admin.doctor import examine
from coldstart_ls.errors import StartError, StudioDownError
from coldstart_ls.launcher.config import config_for
from coldstart_ls.loop.service import Service
from coldstart_ls.reading import mirror
from coldstart_ls.store import ProjectStore
from coldstart_ls.writing import writer
from fake_backend import Killed
from lab import Project, choices, eventually
from pictures import CLASSES


def listed(backend):
    """The requests for tasks that name neither ids nor a time."""
    queries = [params["query"] for _, path, params in backend.calls if path == "/api/tasks"]
    return [query for query in queries if "included" not in query and "updated_at" not in query]


@pytest.mark.parametrize("labels", [3, 6])
def test_an_idle_project_costs_five_calls_a_minute_at_most(lab, inside, ann, labels):
    project = Project(lab, 20).connect(inside, budget=6)
    inside.wait()
    project.label_stream(ann, most=labels)
    inside.wait(600).calls.clear()
    inside.wait(1200)
    assert 0 < len(inside.calls) <= 5 * 20
    assert {method for method, _, _ in inside.calls} == {"GET"}


def test_without_a_webhook_labels_are_noticed_within_seconds(lab, backend, ann):
    project = Project(lab, 20).connect(backend, budget=6)
    backend.wait(160)
    project.set_webhook(False)
    project.label_stream(ann, most=1)
    assert backend.wait(5).status(project)["used"] == 1


def test_a_label_costs_a_few_calls_and_no_listing(lab, inside, ann):
    project = Project(lab, 400).connect(inside, budget=150)
    inside.wait()
    project.label_stream(ann, most=10)
    inside.wait().calls.clear()
    project.label_stream(ann, most=10)
    assert (len(inside.calls) <= 10 * 8, listed(inside)) == (True, [])


def test_a_restart_follows_labels_before_it_has_checked_every_task(lab, inside, ann, monkeypatch):
    monkeypatch.setattr(mirror, "WORTH_SAVING", 50)
    monkeypatch.setattr(mirror, "SLICE", 20)
    project = Project(lab, 200).connect(inside, budget=10)
    inside.wait().kill()
    project.label_stream(ann, most=3)
    (saved,) = inside.data_dir.glob("projects/*/tasks.json")
    # As after restoring Label Studio from a backup: a change that has no later time on it.
    changed = lab.tasks[next(task for task in range(150, 200) if not lab.rows.where(task=task))]
    changed.update(data={"image": project.address("777.png")}, updated_at="2020-01-01T00:00:00Z")
    seen = []
    inside.before_call = lambda *_: seen.append(
        (inside.status(project)["used"], len(listed(inside)))
    )
    inside.calls.clear()
    inside.start().wait()
    assert next(listings for used, listings in seen if used == 3) <= 2
    assert inside.table(project)[changed["id"], "label"]["image"].endswith("777.png")

    lab.call("DELETE", f"/api/tasks/{changed['id']}")
    inside.wait()
    assert '"id":199,' in saved.read_text()
    assert f'"id":{changed["id"]},"source"' not in saved.read_text()
    lab.call("DELETE", project.path)
    inside.before_call = lambda *_: None
    inside.wait(5)
    assert not list(saved.parent.glob("[tf]*"))


@pytest.mark.parametrize("after", [0, 1, 2, 3])
def test_a_kill_during_an_import_doubles_no_guess(lab, inside, monkeypatch, after):
    monkeypatch.setattr(mirror, "WORTH_SAVING", 50)
    monkeypatch.setattr(mirror, "SLICE", 20)
    monkeypatch.setattr(writer, "IMPORT_BATCH", 50)
    project = Project(lab, 140).connect(inside, budget=6)
    inside.wait().calls.clear()

    def kill_after_imports(*_):
        if sum("import" in path for _, path, _ in inside.calls[:-1]) > after:
            raise Killed

    inside.before_call = kill_after_imports
    project.label_some(6)
    assert not inside.wait(10).service
    inside.before_call = lambda *_: None
    inside.start().wait(10)
    assert [len(rows) for rows in project.pre_annotations().values()] == [1] * 134


def test_errors_from_label_studio_are_reported_and_outlasted(lab, inside, ann):
    project, chance = Project(lab, 30).connect(inside, budget=6), random.Random(0)
    inside.wait()

    def fail(share):
        def maybe(*_):
            if chance.random() < share:
                raise StudioDownError("Label Studio answered 503.")

        inside.before_call = maybe

    fail(1)
    assert len(project.label_stream(ann)) == 6
    assert inside.wait().status(project)["problems"] == ["Label Studio answered 503."]
    fail(0.5)
    inside.wait(60)
    fail(0)
    assert inside.wait(5).status(project)["problems"] == []
    assert [len(rows) for rows in project.pre_annotations().values()] == [1] * 24


def test_the_admin_changes_things_behind_our_back(lab, backend, ann):
    project = Project(lab, 30).connect(backend, budget=8)
    backend.wait()
    order = project.queue()
    for change in (
        lambda: project.change(title="Renamed"),
        lambda: project.act("delete_tasks_predictions"),
        lambda: lab.call("PATCH", project.path, {"sampling": "Sequential sampling"}),
        lambda: lab.call("PATCH", project.path, {"show_collab_predictions": False}),
    ):
        change()
        backend.wait(10)
        assert (project.read()["model_version"], project.queue()) == ("Renamed", order)
    for task in (order[1], project.stops()[0]):
        lab.call("DELETE", f"/api/tasks/{task}")
    assert backend.wait().status(project)["images"] == 28
    served = [task["id"] for task in project.label_stream(ann)]
    assert (served[0], len(served)) == (order[0], 8)


def test_a_damaged_state_is_reported_and_kept(lab, backend):
    project = Project(lab, 9).connect(backend)
    backend.wait().kill()
    (file,) = backend.data_dir.glob("projects/*/state.json")
    file.write_text(damaged := file.read_text()[:30])
    assert "state.json is damaged" in backend.start().wait().status(project)["problems"][0]
    assert file.read_text() == damaged


def test_another_model_is_refused_by_connect_and_named_in_the_status(lab, inside):
    lab.servers["http://other"] = lambda *_: (200, {"model_version": "1"})
    project = Project(lab, 9)
    lab.call("POST", "/api/ml/", {"project": project.id, "url": "http://other", "title": "SAM"})
    with pytest.raises(StartError, match="another model, 'SAM'"):
        connect(inside.context, project.id, inside.url, {})
    assert len(lab.models) == 1
    project.connect(inside)
    assert "another model, 'SAM'" in inside.wait().status(project)["problems"][0]


@pytest.mark.parametrize(
    ("release", "is_sound"), [("1.10.0", False), ("1.13.0", True), ("2.0", False)]
)
def test_doctor_checks_the_release(lab, inside, release, is_sound):
    lab.release = release
    finding = next(one for one in examine(inside.context, None, "") if one.link == "release")
    assert (finding.is_sound, release in finding.detail) == (is_sound, True)


def test_a_release_that_keeps_no_settings_is_named(lab, inside):
    project = Project(lab, 3).connect(inside)
    lab.models[1].pop("extra_params")
    lab.servers.clear()
    assert "Use a release from 1.13" in inside.wait().status(project)["problems"][0]


def test_a_project_of_release_0_1_is_taken_over_whole(lab, inside, ann, bob):
    project = Project(lab, 20).connect(inside, budget=8)
    inside.wait().kill()
    project.act("delete_tasks_predictions")
    tasks = list(project.truth)
    for task in tasks:
        lab.call("PATCH", f"/api/tasks/{task}", {"overlap": int(task != tasks[19])})

    def row(task, version, score, mark=None):
        body = {"task": task, "model_version": version, "score": score, "neighbors": mark}
        result = [choices(project.truth[task])[0] | {"score": 0.8}]
        return lab.call("POST", "/api/predictions", body | {"result": result})["id"]

    for task in tasks[:5]:
        rank = row(task, "Cold Start", 0.001, ["coldstart-rank"])
        shown = row(task, "coldstart-0a1b2c3d-confident", 0.8)
        project.label(task, parent_prediction=shown if task % 2 else rank)
    for task in tasks[5:9]:
        row(task, "Cold Start", 0.001 - task * 1e-12, ["coldstart-rank"])
    row(tasks[9], "coldstart-unqueued", 0.8)
    row(tasks[19], "Cold Start", 0.002, ["coldstart-rank"])
    for task in tasks[5:]:
        row(task, f"coldstart-{task % 3:08}", 0.8)
    held = project.next_task(bob)["id"]
    (file,) = inside.data_dir.glob("projects/*/state.json")
    state = {"format": 1, "model_id": project.model, "model_url": inside.url, "settings": "8"}
    state |= {"original_fields": {"sampling": "Uniform sampling"}, "tab_id": 2, "publish": False}
    state |= {
        "original_overlaps": {tasks[19]: 1},
        "in_hand": [held],
        "promoted": [],
        "audit": tasks[:1],
    }
    file.write_text(json.dumps(state))

    assert inside.start().wait().status(project)["used"] == 4
    assert len(project.label_stream(ann)) == 3
    project.label(held, by=bob)
    inside.wait(310)
    assert {one["model_version"] for one in project.rows()} == {"ColdStart guess"}
    assert len(project.rows()) == len(project.pre_annotations())
    lab.call("DELETE", f"/api/ml/{project.model}")
    inside.wait(160)
    assert project.read()["sampling"] == "Uniform sampling"
    assert (project.stops(), len(lab.tabs)) == ([], 1)


def test_the_worker_runs_in_a_thread_of_its_own(lab, inside):
    project = Project(lab, 9).connect(inside, budget=3)
    inside.wait().kill()
    service = Service(inside.context)
    try:
        service.resume()
        eventually(lambda: service.views[project.id].is_ready, 20)
        task = project.label(project.queue()[0])["task"]
        service.notify(project.id, "ANNOTATION_CREATED", [task])
        eventually(lambda: service.views[project.id].tally.used == 1, 3)
    finally:
        service.close()
    assert not service.views


def test_only_the_server_that_had_a_project_can_have_it_purged(lab, inside, caplog):
    project = Project(lab, 9).connect(inside)
    inside.wait().kill()
    (features,) = inside.data_dir.glob("projects/*/features")
    lab.call("DELETE", project.path)
    founded, lab.founded = lab.founded, "2029-06-06T00:00:00Z"
    inside.start().wait().kill()
    assert list(features.glob("*/*.npz"))
    assert "not on this Label Studio" in caplog.text
    lab.founded = founded
    inside.start().wait()
    assert not features.exists()


def test_deleted_tasks_lose_their_pictures_and_features(lab, inside):
    project = Project(lab, 9).connect(inside)
    inside.wait()
    (store,), keys = ProjectStore.all(inside.data_dir), {}
    for task in project.tasks().values():
        keys[task["id"]] = key = digest(task["data"]["image"])
        store.picture(key, 48).parent.mkdir(parents=True, exist_ok=True)
        store.picture(key, 48).touch()
    Table(store.features / "of-earlier-settings").add(dict.fromkeys(keys.values(), np.ones(3)))

    def stored():
        tables = (Table(folder).refresh() for folder in store.features.glob("*-*[ps]"))
        return [set(table.keys) for table in tables], {p.stem for p in store.root.rglob("*.png")}

    lab.call("PATCH", project.path, {"label_config": config_for(CLASSES).replace("$image", "$ima")})
    inside.wait(10)
    lab.call("PATCH", project.path, {"label_config": config_for(CLASSES)})
    assert stored() == ([set(keys.values())] * 2, set(keys.values()))
    for doomed in (list(keys)[:2], list(keys)[2:]):
        for task in doomed:
            lab.call("DELETE", f"/api/tasks/{task}")
            del keys[task]
        inside.wait(10)
        assert stored() == ([set(keys.values())] * 2, set(keys.values()))
