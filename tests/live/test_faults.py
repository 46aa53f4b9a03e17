"""Things break, and the project still ends up right."""

import json
import random
import re
import shutil
import threading
import time

import numpy as np
import pytest
import requests

from coldstart import Learner
from coldstart_ls.client import Studio
from coldstart_ls.planning.model import Model
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.store import ProjectStore, State
from coldstart_ls.writing import upkeep
from coldstart_ls.writing.writer import CHEAP_IMPORTS, Writer
from lab import Backend, Project, eventually


@pytest.fixture
def proxy(lab, web_server):
    """Label Studio under a path prefix, with a switch for faults that it cannot make itself."""

    class Proxy:
        fault = staticmethod(lambda method, path, body: None)
        calls = 0

    def answer(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        path = request.path.removeprefix("/lab/studio")
        Proxy.calls += 1
        if status := (404 if path == request.path else Proxy.fault(request.command, path, body)):
            return status, {}, b'{"detail": "no"}'
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        reply = requests.request(request.command, lab.url + path, data=body, headers=headers)
        return reply.status_code, {}, reply.content

    with web_server(answer) as url:
        Proxy.url = f"{url}/lab/studio"
        yield Proxy


def calls_to_pre_annotate(lab, data_dir, monkeypatch):
    """How many writes give 110 new tasks a pre-annotation each, in imports of 50 at most."""
    monkeypatch.setattr(upkeep, "IMPORT_BATCH", 50)
    monkeypatch.setattr(upkeep, "QUIET_SECONDS", 0)
    project = Project(lab, 0)
    ids = project.add_tasks([project.address(f"{number}.png") for number in range(110)])
    learner = Learner(np.random.default_rng(0).normal(size=(110, 8)))
    learner.teach({0: "red", 1: "blue"})
    fields, mirror = project.read(), Mirror(lab.studio, project.id)
    form = parse_form(fields["label_config"])
    mirror.refresh(fields, form)
    model = Model("coldstart-1", {form.questions[0]: learner}, {t: at for at, t in enumerate(ids)})
    writer = Writer(lab.studio, ProjectStore.of(data_dir, fields), State())
    calls = [len(list(upkeep.publish(model, mirror, (), writer, "all"))) for _ in range(2)]
    assert sorted(row["task"] for row in project.rows()) == ids
    assert calls[1] == 0
    return calls[0]


def test_cheap_imports_are_made_in_batches(lab, tmp_path, monkeypatch):
    assert calls_to_pre_annotate(lab, tmp_path, monkeypatch) == 3


def test_a_path_prefix_5xx_and_refused_sampling(lab, stopped_backend, proxy):
    backend = stopped_backend
    backend.environment["LABEL_STUDIO_URL"] = proxy.url + "/"
    proxy.fault = lambda method, path, body: 400 if b"Uncertainty" in body else None
    project = Project(lab, 20).connect(backend.start(), budget=6)
    order = project.wait_for_queue(6)
    backend.wait_for_problem(project, "refuses uncertainty sampling")
    tab = eventually(lambda: lab.call("GET", "/api/dm/views/", project=project.id)[1:])[0]
    assert [task["id"] for task in lab.call("GET", "/api/tasks", view=tab["id"])["tasks"]] == order

    proxy.fault = lambda *_: 503
    project.label_some(6)
    backend.wait_for_problem(project, "503")
    chance = random.Random(0)
    proxy.fault = lambda *_: 502 if chance.random() < 0.1 else None
    eventually(lambda: [len(rows) for rows in project.pre_annotations().values()] == [1] * 14)
    proxy.fault = lambda *_: None
    backend.wait_for(project, problems=[], used=6)


def test_the_admin_changes_things_behind_our_back(lab, backend, annotators):
    project, session = Project(lab, 30).connect(backend, budget=8), annotators[0][1]
    order = project.wait_for_queue(8)

    project.change(title="Renamed")
    eventually(lambda: project.read()["model_version"] == "Renamed" and project.queue() == order)

    lab.call("POST", "/api/dm/actions", {}, id="delete_tasks_predictions", project=project.id)
    eventually(lambda: project.queue() == order)

    lab.call("PATCH", project.path, {"show_collab_predictions": False})
    eventually(lambda: project.read()["model_version"] == "Renamed")
    assert project.next_task(session)["id"] == order[0]

    (stop,) = (
        t["id"] for t in lab.studio.tasks(project.id, include="id,overlap") if not t["overlap"]
    )
    for task in (order[1], stop):
        lab.call("DELETE", f"/api/tasks/{task}")
    backend.wait_for(project, images=28)
    project.wait_for_queue(8)

    (hook,) = lab.call("GET", "/api/webhooks/", project=project.id)
    lab.call("DELETE", f"/api/webhooks/{hook['id']}/")
    done = 0
    while task := project.next_task(session):
        project.label(task["id"], session=session)
        done += 1
    assert done == 8
    backend.wait_for(project, used=8)

    lab.call("DELETE", project.path)
    eventually(lambda: not list(backend.data_dir.glob("projects/*/images")))


def test_label_studio_restarts_with_capped_pages_costly_imports_and_private_addresses_refused(
    lab, backend, command, tmp_path, monkeypatch
):
    project = Project(lab, 25).connect(backend, budget=12)
    project.wait_for_queue(12)
    lab.stop()
    try:
        backend.wait_for_problem(project, "does not answer")
    finally:
        lab.start(
            TASK_API_PAGE_SIZE_MAX="7",
            USE_DEFAULT_BANNED_SUBNETS="true",
            **{CHEAP_IMPORTS: "false"},
        )
    try:
        project.label_some(10)
        project.add_pictures(9)
        backend.kill()
        backend.start().wait_for(project, used=10, embedded=34, problems=[])
        project.wait_for_queue(2)
        advice = command("doctor", project.id, env=backend.env, ok=False).stdout
        assert advice.count("address: Label Studio refuses private addresses") == 2, advice
        assert calls_to_pre_annotate(lab, tmp_path / "other", monkeypatch) == 1
    finally:
        lab.stop()
        lab.start()


def test_damaged_caches_a_reused_id_and_a_kill_during_a_push(lab, stopped_backend, proxy):
    backend, pushed = stopped_backend, []
    backend.environment["LABEL_STUDIO_URL"] = proxy.url
    project = Project(lab, 80).connect(backend.start(), budget=6)
    project.wait_for_queue(6)

    def hold_up_the_push(method, path, body):
        if re.search(rb'"coldstart-[0-9a-f]{8}"', body):
            pushed.append(path)
        return 503 if len(pushed) > 20 else None

    proxy.fault = hold_up_the_push
    project.label_some(6)
    backend.wait_for_problem(project, "503")
    version = project.version()
    backend.kill()
    assert len(project.pre_annotations()) == 20
    proxy.fault = lambda *_: None

    (root,) = backend.data_dir.glob("projects/*-*")
    # What an earlier Label Studio left under the same id must not be taken for this project's.
    earlier = shutil.copytree(root, root.with_name(f"{project.id}-20200101000000000000"))
    (earlier / "state.json").write_text(json.dumps({"format": 1, "audit": list(project.truth)}))
    for file in [
        *root.glob("features/*/*.npz"),
        next(root.glob("images/**/*.png")),
        root / "job.json",
    ]:
        file.write_bytes(file.read_bytes()[:40])
    backend.start().wait_for(project, embedded=80, used=6, activity="budget reached")
    assert project.version() == version
    eventually(lambda: [len(rows) for rows in project.pre_annotations().values()] == [1] * 74)


def test_no_weights_and_a_full_disk_are_reported_and_outlasted(lab, stopped_backend, tmp_path):
    backend = stopped_backend
    backend.environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    project = Project(lab, 12).connect(backend.start(), budget=4)
    backend.wait_for_problem(project, "cannot be downloaded")
    backend.kill()
    del backend.environment["HF_HUB_OFFLINE"], backend.environment["HF_HOME"]

    full = tmp_path / "full"
    full.touch()
    (tmp_path / "sitecustomize.py").write_text(
        "import errno, os, tempfile\n"
        "make = tempfile.mkstemp\n"
        "def mkstemp(*a, **k):\n"
        f"    if os.path.exists({str(full)!r}): raise OSError(errno.ENOSPC, 'full')\n"
        "    return make(*a, **k)\n"
        "tempfile.mkstemp = mkstemp\n"
    )
    backend.environment["PYTHONPATH"] = str(tmp_path)
    backend.start().wait_for_problem(project, "disk is full")
    full.unlink()
    project.wait_for_queue(4)
    backend.wait_for(project, problems=[])


def test_a_second_backend_on_the_folder_refuses(backend, command):
    assert "Another backend" in command("serve", "--port", 1, env=backend.env, ok=False).stderr


def test_calls_for_a_label_do_not_grow_with_the_project(lab, stopped_backend, proxy):
    stopped_backend.environment["LABEL_STUDIO_URL"] = proxy.url
    project = Project(lab, 200).connect(stopped_backend.start(), budget=100)
    stopped_backend.wait_for(project, embedded=200, activity="waiting for labels")
    for used in range(1, 6):
        before = proxy.calls
        project.label(project.wait_for_queue(101 - used)[0])
        stopped_backend.wait_for(project, used=used)
        project.wait_for_queue(100 - used)
    assert proxy.calls - before < 40
    assert len(list(Studio(proxy.url, lab.studio.token).tasks(project.id, include="id"))) == 200


def test_labels_that_arrive_during_a_read_cause_no_full_read(lab, proxy):
    project, listings = Project(lab, 6), []
    mirror = Mirror(Studio(proxy.url, lab.studio.token), project.id)
    proxy.fault = lambda _, path, __: listings.append(path) if "include=" in path else None
    for task in project.truth:
        totals = project.read()
        project.label(task)
        mirror.refresh(totals, parse_form(totals["label_config"]))
    assert ["updated_at" in path for path in listings] == [False] + [True] * 5


def test_soak(lab, backend, annotators, tmp_path):
    """Three annotators and 300 labels, with kills and lost events, end as a clean start does."""
    project = Project(lab, 340).connect(backend, budget=300, image_size=128)
    eventually(lambda: backend.status(project)["activity"] == "embedding")
    backend.kill()
    backend.start().wait_for(project, embedded=340)
    project.wait_for_queue(100)
    (hook,) = lab.call("GET", "/api/webhooks/", project=project.id)
    given, deadline = [], time.monotonic() + 400

    # On SQLite, Label Studio itself gives one task to two requests in the same few milliseconds.
    one_at_a_time = threading.Lock()

    def annotate(session):
        while len(given) < 300 and time.monotonic() < deadline:
            with one_at_a_time:
                task = project.next_task(session)
            if task:
                project.label(task["id"], session=session)
                given.append(task["id"])
            else:
                time.sleep(0.3)

    threads = [threading.Thread(target=annotate, args=[session]) for _, session in annotators]
    for thread in threads:
        thread.start()
    chance = random.Random(0)
    while any(thread.is_alive() for thread in threads):
        time.sleep(chance.uniform(2, 8))
        lab.call("PATCH", f"/api/webhooks/{hook['id']}/", {"is_active": chance.random() < 0.5})
        if chance.random() < 0.4:
            backend.kill()
            backend.start()

    def outcome(one):
        one.wait_for(project, used=len(set(given)), embedded=340, activity="budget reached")
        return one.status(project)["version"], one.get(project, "labels.csv").text

    soaked = outcome(backend)
    assert project.read()["total_annotations_number"] == len(set(given)) == 300
    eventually(lambda: all(len(rows) == 1 for rows in project.pre_annotations().values()))
    backend.kill()
    clean = Backend(lab, tmp_path / "clean" / "data")
    clean.port, clean.url = backend.port, backend.url
    clean.data_dir.mkdir(parents=True)
    try:
        clean.start()
        project.version()
        assert outcome(clean) == soaked
    finally:
        clean.kill()
