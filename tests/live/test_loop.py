"""The live loop: labels in, queue and pre-annotations out."""

import pytest
import requests

from coldstart import embed
from coldstart.files import digest
from coldstart_ls.client import Studio
from coldstart_ls.errors import RefusedError
from coldstart_ls.features.tables import Tables
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import ProjectStore
from lab import Project, choices, eventually
from pictures import QUICK, QUICK_OPTIONS


def is_pre_annotated(project, labelled):
    found = project.pre_annotations()
    rest = [task for task in project.truth if task not in labelled]
    assert [len(found.get(task, ())) for task in rest] == [1] * len(rest)
    return {task: found[task][0] for task in rest}


def test_labels_train_the_head_and_nothing_else_does(lab, backend, annotators):
    project, session = Project(lab, 30), annotators[0][1]
    tasks = list(project.truth)
    for task in (tasks[0], tasks[3]):
        project.label(task)
    project.connect(backend, budget=10, prefill="always")
    project.wait_for_queue(8)  # The labels from before count.
    held = project.next_task(session)
    assert held["predictions"] == []  # One class only.
    one_class = project.version()

    skipped, empty, drafted = (task for task in project.queue()[-3:])
    project.label(skipped, "blue", was_cancelled=True)
    project.label(empty, result=[])
    lab.call("POST", f"/api/tasks/{drafted}/drafts", {"result": choices("blue")})
    eventually(lambda: skipped not in project.queue() and len(project.queue()) == 8)
    assert (project.version(), backend.status(project)["used"]) == (one_class, 2)

    other = next(t for t in tasks[1::3] if t not in (held["id"], skipped, empty))
    annotation = project.label(other)
    backend.wait_for(project, used=3)
    two_classes = project.version()
    again = project.next_task(session)
    assert again["id"] == held["id"]
    assert [row["model_version"] for row in again["predictions"]] == [two_classes] != [one_class]

    lab.call("PATCH", f"/api/annotations/{annotation['id']}", {"result": choices("blue")})
    eventually(lambda: project.version() not in (one_class, two_classes))
    project.next_task(session)
    eventually(lambda: len(project.pre_annotations()[held["id"]]) == 1)
    lab.call("DELETE", f"/api/annotations/{annotation['id']}")
    eventually(lambda: project.version() == one_class)


def test_the_rest_is_pre_annotated_at_the_budget_and_rows_do_not_pile_up(lab, backend, annotators):
    project = Project(lab, 130).connect(backend, budget=12)
    project.wait_for_queue(12)
    labelled = project.label_some(12)
    first = eventually(lambda: is_pre_annotated(project, labelled))
    right = [row["result"][0]["value"]["choices"] == [project.truth[t]] for t, row in first.items()]
    assert sum(right) > 0.9 * len(right)
    assert all(1 / 3 < row["score"] <= 1 for row in first.values())
    assert project.next_task(annotators[0][1]) is None

    project.change(budget=15)
    for task in project.wait_for_queue(3):
        project.label(task)
        labelled.append(task)
    backend.wait_for(project, used=15)
    lab.call("POST", f"/api/ml/{project.model}/train")
    eventually(
        lambda: (
            {row["model_version"] for row in is_pre_annotated(project, labelled).values()}
            == {project.version()}
        )
    )

    project.change(after_budget="review")
    order = project.wait_for_queue(100)
    confidence = [is_pre_annotated(project, labelled)[task]["score"] for task in order[:2]]
    assert confidence[0] == min(
        row["score"] for row in is_pre_annotated(project, labelled).values()
    )
    served = project.next_task(annotators[0][1])
    assert (served["id"], len(served["predictions"])) == (order[0], 1)


def test_start_training_pre_annotates_before_the_budget(lab, backend, annotators):
    project = Project(lab, 20).connect(backend, budget="50%", prefill="never")
    labelled = project.label_some(6)
    project.wait_for_queue(4)
    assert not project.pre_annotations()
    lab.call("POST", f"/api/ml/{project.model}/train")
    eventually(lambda: is_pre_annotated(project, labelled))
    assert project.next_task(annotators[0][1])["predictions"] == []


def test_a_held_task_keeps_its_place_in_the_budget(lab, backend, annotators):
    project = Project(lab, 40).connect(backend, budget=12)
    project.wait_for_queue(12)
    slow, quick = annotators[0][1], annotators[1][1]
    held, done = project.next_task(slow), 0
    while task := project.next_task(quick):
        project.label(task["id"], session=quick)
        done += 1
        backend.wait_for(project, used=done)
    project.label(held["id"], session=slow)
    assert (done, project.next_task(slow)) == (11, None)


def test_a_row_on_screen_outlives_its_place_in_the_queue(lab, backend):
    project = Project(lab, 20).connect(backend, budget=10)
    last = project.wait_for_queue(10)[-1]
    (shown,) = lab.call("GET", f"/api/tasks/{last}")["predictions"]
    project.change(budget=1)
    assert last not in project.wait_for_queue(1)
    assert project.label(last, parent_prediction=shown["id"])["parent_prediction"] == shown["id"]


def test_pretraining_runs_behind_the_queue_and_survives_a_kill_and_a_restart(lab, backend):
    project = Project(lab, 70)
    (project.folder / "broken.png").write_bytes(b"not an image")
    (broken,) = project.add_tasks([project.address("broken.png")])
    project.connect(backend, budget=10, pretrain="simclr", pretrain_steps=25)
    project.wait_for_queue(10)
    eventually(lambda: backend.status(project)["activity"].startswith("pretraining"))
    assert backend.status(project)["features"] == "frozen"
    backend.kill()
    backend.start()
    status = backend.wait_for(
        project, features="adapted", activity="waiting for labels", embedded=70
    )
    assert [task for task, _, _ in status["left_out"]] == [broken]
    assert len(status["curves"]["loss"]) == 25
    eventually(lambda: "left out /data/local-files" in backend.log)

    def made():
        files = backend.data_dir.glob("projects/*/features/**/*.*")
        return {file: file.stat().st_mtime_ns for file in files}

    before, version = made(), project.version()
    backend.kill()
    backend.start()
    backend.wait_for(project, activity="waiting for labels", embedded=70)
    assert (made(), project.version()) == (before, version)

    added = project.add_pictures(3)
    backend.wait_for(project, embedded=73, features="adapted")
    assert before.items() < made().items()
    project.change(budget=100)
    queue = project.wait_for_queue(73)
    assert set(added) <= set(queue)
    assert broken not in queue


def test_pt4al_in_the_live_queue(lab, backend):
    project = Project(lab, 40).connect(
        backend, budget=8, strategy="pt4al", cycle=4, pretrain_steps=3
    )
    eventually(lambda: list(backend.data_dir.glob("projects/*/features/*/rotation/ready")))
    settings = ProjectSettings.of(QUICK | {"strategy": "pt4al", "pretrain_steps": 3})
    tables = Tables(ProjectStore.all(backend.data_dir)[0], settings)
    tables.refresh()
    keys = [digest(project.address(f"{number}.png")) for number in range(40)]
    hardest = [list(project.truth)[row] for row in (-tables.losses_of(keys)[:, 0]).argsort()]
    eventually(lambda: project.queue() == hardest[::5])


def test_features_made_elsewhere_are_adopted(lab, stopped_backend, tmp_path):
    project = Project(lab, 12)
    embed(project.folder, **QUICK).save(tmp_path / "pool.npz")
    project.add_pictures(2)
    stopped_backend.environment["COLDSTART_MODELS_DIR"] = str(tmp_path)
    project.connect(stopped_backend.start(), features="pool.npz", image_size=64)
    stopped_backend.wait_for_problem(project, "made with another encoder")
    project.change(image_size=48)
    stopped_backend.wait_for(project, embedded=14, problems=[])
    assert len(list(stopped_backend.data_dir.glob("projects/*/images/48/*/*.png"))) == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"budgte": 5}, "did you mean 'budget'"), ({"encoder": "/etc/passwd"}, "models folder")],
)
def test_a_bad_setting_is_refused_with_its_reason(lab, backend, settings, words):
    with pytest.raises(RefusedError, match=words):
        Project(lab, 0).connect(backend, **settings)


def test_a_personal_token_and_a_password_serve_two_projects(lab, stopped_backend, command):
    backend, (_, session) = stopped_backend, lab.sign_up()
    backend.password = "a password"
    backend.environment["COLDSTART_PASSWORD"] = backend.password
    backend.environment["LABEL_STUDIO_API_KEY"] = session.post(f"{lab.url}/api/token/").json()[
        "token"
    ]
    backend.start()
    first, second = Project(lab, 10).connect(backend, budget=3), Project(lab, 10)
    said = command("connect", second.id, "--budget", 4, *QUICK_OPTIONS, env=backend.env).stdout
    assert f"{backend.url}/projects/{second.id}" in said
    first.wait_for_queue(3)
    second.wait_for_queue(4)

    (hook,) = lab.call("GET", "/api/webhooks/", project=first.id)
    assert backend.password not in str(hook)
    assert requests.post(hook["url"], json={}, headers=hook["headers"]).status_code == 200
    assert requests.get(f"{backend.url}/health", headers=hook["headers"]).status_code == 401

    token = backend.environment["LABEL_STUDIO_API_KEY"]
    studio = Studio(lab.url, token)
    studio._access = ("an access token that has expired", float("inf"))
    assert studio.call("GET", first.path)["id"] == first.id
    session.post(f"{lab.url}/api/token/blacklist/", json={"refresh": token}).raise_for_status()
    assert "does not accept the token" in command("doctor", env=backend.env, ok=False).stdout
