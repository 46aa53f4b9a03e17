"""A real Label Studio, and the things that people do in it."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack

import requests

from coldstart_ls.credentials import Secrets
from coldstart_ls.launcher.studio import EMAIL, files_root, running_studio
from coldstart_ls.reading.label_config import config_for
from pictures import CLASSES, QUICK, class_of, write_pictures


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """Retry until `check` gives something true and raises no AssertionError."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := check():
                return found
        except AssertionError:
            pass
        time.sleep(0.2)
    found = check()
    assert found
    return found


class Lab:
    def __init__(self, home):
        self.home, self.port, self._stack = home, free_port(), ExitStack()

    def start(self, **overrides):
        self.studio, _ = self._stack.enter_context(running_studio(self.home, self.port, overrides))
        self.url, self.call = self.studio.url, self.studio.call
        self.login = (EMAIL, Secrets.of(self.home).password)

    def stop(self):
        self._stack.close()

    def sign_up(self, invited=True):
        """A new account, and its logged-in session."""
        login, session = (
            (f"{uuid.uuid4().hex[:8]}@example.com", uuid.uuid4().hex),
            requests.Session(),
        )
        link = self.call("GET", "/api/invite")["invite_url"] if invited else "/user/signup/"
        session.get(self.url + link)
        form = {"email": login[0], "password": login[1], "how_find_us": "Search engine"}
        form["csrfmiddlewaretoken"] = session.cookies["csrftoken"]
        session.post(self.url + link, form).raise_for_status()
        return login, session


class Project:
    def __init__(self, lab, count=30, config=None, field="image", **fields):
        self.lab, self.call, self.field = lab, lab.call, field
        body = {"title": "Test", "label_config": config or config_for(CLASSES), **fields}
        self.id = self.call("POST", "/api/projects", body)["id"]
        self.path = f"/api/projects/{self.id}"
        self.folder = files_root(lab.home) / uuid.uuid4().hex
        self.folder.mkdir()
        self.call(
            "POST", "/api/storages/localfiles/", {"project": self.id, "path": str(self.folder)}
        )
        self.truth = {}
        self.add_pictures(count)

    def add_pictures(self, count):
        start = len(self.truth)
        paths = write_pictures(self.folder, count, start)
        ids = self.add_tasks([self.address(path.name) for path in paths]) if count else []
        self.truth |= {task: class_of(start + at) for at, task in enumerate(ids)}
        return ids

    def address(self, name):
        return f"/data/local-files/?d={self.folder.name}/{name}"

    def add_tasks(self, sources, **data):
        tasks = [{self.field: source, **data} for source in sources]
        return self.call("POST", f"{self.path}/import", tasks, return_task_ids="true")["task_ids"]

    def connect(self, backend, title="Cold Start", **settings):
        body = {"project": self.id, "url": backend.url, "title": title}
        if backend.password:
            body |= {"auth_method": "BASIC_AUTH", "basic_auth_user": "x"}
            body["basic_auth_pass"] = backend.password
        self._model, self._settings = body, QUICK | settings
        body["extra_params"] = json.dumps(self._settings)
        self.model = self.call("POST", "/api/ml/", body)["id"]
        return self

    def change(self, title=None, **settings):
        self._settings |= settings
        self._model |= {"extra_params": json.dumps(self._settings)} | (
            {"title": title} if title else {}
        )
        self.call("PATCH", f"/api/ml/{self.model}", self._model)

    def read(self):
        return self.call("GET", self.path)

    def rows(self):
        return self.call("GET", "/api/predictions", project=self.id)

    def queue(self):
        """Unlabelled tasks by their scores under the project's version, less the stop task."""
        version = self.read()["model_version"]
        tasks = self.lab.studio.tasks(self.id, include="id,overlap,total_annotations")
        usable = {task["id"] for task in tasks if task["overlap"] and not task["total_annotations"]}
        rows = [
            row for row in self.rows() if row["model_version"] == version and row["task"] in usable
        ]
        return [row["task"] for row in sorted(rows, key=lambda row: row["score"])]

    def wait_for_queue(self, length):
        return eventually(lambda: len(found := self.queue()) == length and (found or True))

    def pre_annotations(self):
        """Each task's rows from a head of the backend."""
        found = {}
        for row in self.rows():
            if (
                row["model_version"].startswith("coldstart-")
                and row["model_version"] != "coldstart-unqueued"
            ):
                found.setdefault(row["task"], []).append(row)
        return found

    def version(self):
        return self.call("GET", f"/api/ml/{self.model}")["model_version"]

    def label(self, task, name=None, session=None, **more):
        body = {"result": choices(name or self.truth[task])} | more
        path = f"/api/tasks/{task}/annotations/"
        if session is None:
            return self.call("POST", path, body)
        reply = session.post(self.lab.url + path, json=body)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def label_some(self, count):
        tasks = list(self.truth)[:count]
        for task in tasks:
            self.label(task)
        return tasks

    def next_task(self, session):
        """What Label All Tasks serves, or None for "No more tasks"."""
        query = {"id": "next_task", "project": self.id}
        reply = session.post(f"{self.lab.url}/api/dm/actions", params=query, json={})
        assert reply.status_code in (200, 404), reply.text
        return reply.json() if reply.ok else None


def choices(*names, control="label", image="image"):
    value = {"choices": list(names)}
    return [{"from_name": control, "to_name": image, "type": "choices", "value": value}]


class Backend:
    """`coldstart serve` in a process of its own."""

    def __init__(self, lab, data_dir, password=None):
        self.data_dir, self.password, self.port = data_dir, password, free_port()
        self.url, self.log_file = f"http://127.0.0.1:{self.port}", data_dir.parent / "backend.log"
        self.command = [sys.executable, "-m", "coldstart_ls", "serve"]
        self.process = None
        self.environment = {
            "LABEL_STUDIO_URL": lab.url,
            "LABEL_STUDIO_API_KEY": lab.studio.token,
            "COLDSTART_DATA_DIR": str(data_dir),
            "COLDSTART_PASSWORD": password or "",
            "COLDSTART_URL": self.url,
        }

    @property
    def env(self):
        return os.environ | self.environment

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def login(self):
        return "anyone", self.password or Secrets.of(self.data_dir).password

    def start(self):
        with self.log_file.open("ab") as log:
            line = [*self.command, "--port", str(self.port)]
            self.process = subprocess.Popen(line, env=self.env, stdout=log, stderr=log)
        eventually(self._answers)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def get(self, project, path):
        return requests.get(f"{self.url}/projects/{project.id}/{path}", auth=self.login)

    def post(self, project, path, **body):
        url = f"{self.url}/projects/{project.id}/{path}"
        requests.post(url, json=body, auth=self.login).raise_for_status()

    def status(self, project):
        reply = self.get(project, "status")
        assert reply.ok
        return reply.json()

    def wait_for(self, project, **wanted):
        def reached():
            status = self.status(project)
            assert {key: status.get(key) for key in wanted} == wanted, (status, self.log)
            return status

        return eventually(reached)

    def wait_for_problem(self, project, words):
        return eventually(lambda: any(words in text for text in self.status(project)["problems"]))

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.log)
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
