"""The backend as a process beside the real Label Studio: its feature job and its commands."""

import requests

from coldstart import embed
from coldstart.features.store import FeatureStore
from coldstart.files import digest
from coldstart_ls.client import Studio
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import ProjectStore
from lab import Project, choices, eventually
from pictures import QUICK, QUICK_OPTIONS, png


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
    backend.wait_for(project, activity="budget reached")
    assert len(project.pre_annotations()) == 9
    findings = command("doctor", project.id, env=backend.env).stdout
    assert ("FIX" in findings, "loads, and runs on" in findings) == (False, True)
    command("disconnect", project.id, env=backend.env)
    assert state() == before
    assert project.read()["total_annotations_number"] == 6

    assert list(backend.data_dir.glob("projects/*/images/**/*.png"))
    command("purge", project.id, env=backend.env)
    assert not list(backend.data_dir.glob("projects/*/*/"))


def test_another_model_is_named_by_connect_and_doctor(lab, backend, command, web_server):
    project = Project(lab, 3)
    with web_server(lambda _: (200, {}, b'{"model_version": "1"}')) as url:
        lab.call("POST", "/api/ml/", {"project": project.id, "url": url, "title": "SAM"})
        for name in ("connect", "doctor"):
            said = command(name, project.id, env=backend.env, ok=False)
            assert "another model, 'SAM'" in said.stdout + said.stderr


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
        return {file: file.stat().st_mtime_ns for file in files if file.is_file()}

    before, version = made(), project.version()
    backend.kill()
    backend.start()
    backend.wait_for(project, activity="waiting for labels", embedded=70)
    assert (made(), project.version()) == (before, version)

    added = project.add_pictures(3)
    backend.wait_for(project, embedded=73, features="adapted")
    assert {one for one in before.items() if one[0].suffix != ".npz"} < made().items()
    project.change(budget=100)
    queue = project.wait_for_queue(73)
    assert set(added) <= set(queue)
    assert broken not in queue


def test_pt4al_in_the_live_queue(lab, backend):
    project = Project(lab, 40).connect(
        backend, budget=8, strategy="pt4al", cycle=4, pretrain_steps=3
    )
    backend.wait_for(project, embedded=40, activity="waiting for labels")
    settings = ProjectSettings.of(QUICK | {"strategy": "pt4al", "pretrain_steps": 3})
    features = FeatureStore(ProjectStore.all(backend.data_dir)[0].features, settings).refresh()
    keys = [digest(project.address(f"{number}.png")) for number in range(40)]
    hardest = [list(project.truth)[row] for row in (-features.losses(keys)[:, 0]).argsort()]
    eventually(lambda: project.queue() == hardest[::5])


def test_features_made_elsewhere_are_adopted(lab, stopped_backend, tmp_path):
    project = Project(lab, 12)
    embed(project.folder, **QUICK).save(tmp_path / "pool.npz")
    project.add_pictures(2)
    project.upload("renamed.png", png(3))
    stopped_backend.environment["COLDSTART_MODELS_DIR"] = str(tmp_path)
    project.connect(stopped_backend.start(), features="pool.npz", image_size=64)
    stopped_backend.wait_for_problem(project, "made with another encoder")
    project.change(image_size=48)
    stopped_backend.wait_for(project, embedded=15, activity="waiting for labels")
    (problem,) = stopped_backend.status(project)["problems"]
    assert "pool.npz has no row for 2 of the images" in problem
    assert len(list(stopped_backend.data_dir.glob("projects/*/images/48/*/*.png"))) == 2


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
