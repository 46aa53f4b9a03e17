"""Things break, and the project still ends up right."""

import json
import random
import shutil
import threading
import time

import pytest
import requests

from coldstart_ls.job.downloads import download
from coldstart_ls.planning.classifier import PreAnnotation
from coldstart_ls.planning.edits import AddGuesses
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import Project as Fields
from coldstart_ls.state import StateFile
from coldstart_ls.writing import writer
from lab import Backend, Project, choices, eventually
from pictures import png


@pytest.fixture
def proxy(lab, web_server):
    """Label Studio under a path prefix, with a switch for faults that it cannot make itself."""

    class Proxy:
        fault = staticmethod(lambda method, path, body: None)

    def answer(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        path = request.path.removeprefix("/lab/studio")
        if status := (404 if path == request.path else Proxy.fault(request.command, path, body)):
            return status, {}, b'{"detail": "no"}'
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        reply = requests.request(request.command, lab.url + path, data=body, headers=headers)
        return reply.status_code, {}, reply.content

    with web_server(answer) as url:
        Proxy.url = f"{url}/lab/studio"
        yield Proxy


def writes_to_pre_annotate(lab, tmp_path, monkeypatch):
    """How many writes give 110 new tasks a pre-annotation each, in imports of 50 at most."""
    monkeypatch.setattr(writer, "IMPORT_BATCH", 50)
    project = Project(lab, 0)
    ids = project.add_tasks([project.address(f"{number}.png") for number in range(110)])
    mirror = Mirror(lab.studio, project.id)
    mirror.refresh(Fields.fetch(lab.studio, project.id), Form())
    edit = AddGuesses(dict.fromkeys(ids, PreAnnotation(choices("red"), 0.5)))
    file = StateFile(tmp_path / "state.json")
    writes = len(list(writer.Writer(lab.studio, project.id, mirror, file).apply([edit])))
    assert sorted(row["task"] for row in project.rows()) == ids
    assert mirror.tasks.totals == Fields.fetch(lab.studio, project.id).totals
    return writes


def test_cheap_imports_are_made_in_batches(lab, tmp_path, monkeypatch):
    assert writes_to_pre_annotate(lab, tmp_path, monkeypatch) == 3


def test_a_path_prefix_5xx_and_refused_sampling(lab, stopped_backend, proxy):
    backend = stopped_backend
    backend.environment["LABEL_STUDIO_URL"] = proxy.url + "/"
    proxy.fault = lambda method, path, body: 400 if b"Uncertainty" in body else None
    project = Project(lab, 20).connect(backend.start(), budget=6)
    backend.wait_for(project, embedded=20, activity="waiting for labels")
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


def test_label_studio_restarts_with_capped_pages_costly_imports_s3_and_private_addresses_refused(
    lab, backend, bucket, command, tmp_path, monkeypatch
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
            MINIO_STORAGE_ENDPOINT=bucket["s3_endpoint"],
            MINIO_STORAGE_BUCKET_NAME=bucket["bucket"],
            MINIO_STORAGE_ACCESS_KEY="test",
            MINIO_STORAGE_SECRET_KEY="test",
            **{writer.CHEAP_IMPORTS: "false"},
        )
    try:
        project.label_some(10)
        project.add_pictures(9)
        backend.kill()
        backend.start().wait_for(project, used=10, embedded=34, problems=[])
        project.wait_for_queue(2)
        advice = command("doctor", project.id, env=backend.env, ok=False).stdout
        assert advice.count("address: Label Studio refuses private addresses") == 2, advice
        assert writes_to_pre_annotate(lab, tmp_path / "other", monkeypatch) == 1

        uploaded = Project(lab, 0)
        uploaded.upload("é #1.png", png(1))
        ((task, fields),) = uploaded.tasks().items()
        assert fields["data"]["image"].startswith("upload/")
        assert download(lab.studio, task, fields["data"]["image"]) == png(1)
    finally:
        lab.stop()
        lab.start()


def test_damaged_caches_a_reused_id_and_a_kill_during_a_push(lab, stopped_backend, proxy):
    backend, pushed = stopped_backend, []
    backend.environment["LABEL_STUDIO_URL"] = proxy.url
    project = Project(lab, 80).connect(backend.start(), budget=6)
    backend.wait_for(project, embedded=80, activity="waiting for labels")

    def hold_up_the_push(method, path, body):
        if b"ColdStart guess" in body:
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

    lab.call("DELETE", project.path)
    eventually(lambda: not (root / "images").exists())
    assert (earlier / "images").exists()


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
    backend.wait_for(project, problems=[], embedded=12)
    project.wait_for_queue(4)


def test_a_second_backend_on_the_folder_refuses(backend, command):
    assert "Another backend" in command("serve", "--port", 1, env=backend.env, ok=False).stderr


def test_soak(lab, backend, annotators, tmp_path):
    """Three annotators and 120 labels, with kills and lost events, end as a clean start does."""
    project = Project(lab, 150).connect(backend, budget=120, image_size=128)
    eventually(lambda: backend.status(project)["activity"] == "embedding")
    backend.kill()
    backend.start().wait_for(project, embedded=150)
    project.wait_for_queue(100)
    given, deadline = [], time.monotonic() + 300

    # On SQLite, Label Studio itself gives one task to two requests in the same few milliseconds.
    one_at_a_time = threading.Lock()

    def annotate(session):
        while len(given) < 120 and time.monotonic() < deadline:
            with one_at_a_time:
                task = project.next_task(session)
            if task:
                project.submit(task, session)
                given.append(task["id"])
            else:
                time.sleep(0.3)

    threads = [threading.Thread(target=annotate, args=[session]) for session in annotators]
    for thread in threads:
        thread.start()
    chance = random.Random(0)
    while any(thread.is_alive() for thread in threads):
        time.sleep(chance.uniform(2, 8))
        project.set_webhook(chance.random() < 0.5)
        if chance.random() < 0.4:
            backend.kill()
            backend.start()

    def outcome(one):
        one.wait_for(project, used=len(set(given)), embedded=150, activity="budget reached")
        return one.status(project)["version"], one.get(project, "labels.csv").text

    soaked = outcome(backend)
    assert project.read()["total_annotations_number"] == len(set(given)) == 120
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
