"""A real Label Studio and backend, and the things that people do in any Label Studio."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack

import requests

from coldstart_ls.client import Studio
from coldstart_ls.credentials import Secrets
from coldstart_ls.errors import NotFoundError
from coldstart_ls.launcher.config import config_for
from coldstart_ls.launcher.studio import EMAIL, files_root, running_studio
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
        self.files = files_root(home)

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

    def annotator(self):
        """A new account's client, which knows its `login` for the browser."""
        login, session = self.sign_up()
        with session:
            client = Studio(
                self.url, session.get(f"{self.url}/api/current-user/token").json()["token"]
            )
        client.login = login
        return client


class Project:
    def __init__(self, lab, count=30, config=None, data=None, **fields):
        self.lab, self.call = lab, lab.call
        self._data = data or (lambda source: {"image": source})
        body = {"title": "Test", "label_config": config or config_for(CLASSES), **fields}
        self.id = self.call("POST", "/api/projects", body)["id"]
        self.path = f"/api/projects/{self.id}"
        self._prefix = uuid.uuid4().hex if lab.files else "pictures"
        if lab.files:
            self.folder = lab.files / self._prefix
            self.folder.mkdir()
            storage = {"project": self.id, "path": str(self.folder)}
            self.call("POST", "/api/storages/localfiles/", storage)
        self.truth = {}
        self.add_pictures(count)

    def add_pictures(self, count):
        start = len(self.truth)
        if self.lab.files:
            write_pictures(self.folder, count, start)
        sources = [self.address(f"{number}.png") for number in range(start, start + count)]
        ids = self.add_tasks(sources) if count else []
        self.truth |= {task: class_of(start + at) for at, task in enumerate(ids)}
        return ids

    def address(self, name):
        return f"/data/local-files/?d={self._prefix}/{name}"

    def add_tasks(self, sources, **data):
        tasks = [self._data(source) | data for source in sources]
        return self.call("POST", f"{self.path}/import", tasks, return_task_ids="true")["task_ids"]

    def upload(self, name, content):
        headers = {"Authorization": f"Token {self.lab.studio.token}"}
        url = f"{self.lab.url}{self.path}/import"
        requests.post(url, files={"f": (name, content)}, headers=headers).raise_for_status()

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

    def tasks(self):
        return {task["id"]: task for task in self.lab.studio.tasks(self.id, fields="all")}

    def queue(self):
        """Unlabelled tasks by their scores under the project's version, less the stop tasks."""
        version = self.read()["model_version"]
        ranked = [
            (row["score"], task["id"])
            for task in self.tasks().values()
            if task["overlap"] and not task["total_annotations"]
            for row in task["predictions"]
            if row["model_version"] == version and row["score"] is not None
        ]
        return [task for _, task in sorted(ranked)]

    def stops(self):
        return [task["id"] for task in self.tasks().values() if not task["overlap"]]

    def wait_for_queue(self, length):
        return eventually(lambda: len(found := self.queue()) == length and (found or True))

    def pre_annotations(self):
        """Each task's rows that hold a guess of the backend."""
        found = {}
        for row in self.rows():
            if row["result"] and row["model_version"].lower().startswith("cold"):
                found.setdefault(row["task"], []).append(row)
        return found

    def version(self):
        return self.call("GET", f"/api/ml/{self.model}")["model_version"]

    def set_webhook(self, is_active):
        (hook,) = self.call("GET", "/api/webhooks/", project=self.id)
        self.call("PATCH", f"/api/webhooks/{hook['id']}/", {"is_active": is_active})

    def act(self, action, **body):
        return self.call("POST", "/api/dm/actions", body, id=action, project=self.id)

    def label(self, task, name=None, by=None, **more):
        body = {"result": choices(name or self.truth[task])} | more
        return (by or self.lab.studio).call("POST", f"/api/tasks/{task}/annotations/", body)

    def submit(self, served, by, **more):
        """As the browser does, which names the row that it showed."""
        parent = next((row["id"] for row in served["predictions"]), None)
        return self.label(served["id"], by=by, parent_prediction=parent, lead_time=1, **more)

    def postpone(self, served, by):
        body = {"result": [], "was_postponed": True}
        by.call("POST", f"/api/tasks/{served['id']}/drafts", body)

    def label_stream(self, by, most=1000):
        """Label until "No more tasks". Returns the tasks as they were served."""
        served = []
        while len(served) < most and (task := self.next_task(by)):
            self.submit(task, by)
            served.append(task)
        return served

    def label_some(self, count):
        tasks = list(self.truth)[:count]
        for task in tasks:
            self.label(task)
        return tasks

    def next_task(self, by):
        """What Label All Tasks serves, or None for "No more tasks"."""
        try:
            return by.call("POST", "/api/dm/actions", {}, id="next_task", project=self.id)
        except NotFoundError:
            return None


def choices(*names, control="label", image="image"):
    value = {"choices": list(names)}
    return [{"from_name": control, "to_name": image, "type": "choices", "value": value}]


class Dashboard:
    def status(self, project):
        reply = self.get(project, "status")
        assert reply.ok
        return reply.json()

    def table(self, project):
        """The exported labels, by task and question."""
        rows = csv.DictReader(self.get(project, "labels.csv").text.splitlines())
        return {(int(row["task"]), row["question"]): row for row in rows}


class Backend(Dashboard):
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

    def wait(self, seconds=0):
        """Let that much time pass, and then the feature job and the writing finish."""
        time.sleep(seconds + 3)
        while re.search(
            "starting|embedding|writing|connecting", requests.get(self.url, auth=self.login).text
        ):
            time.sleep(1)
        time.sleep(3)
        return self

    def get(self, project, path):
        return requests.get(f"{self.url}/projects/{project.id}/{path}", auth=self.login)

    def post(self, project, path, **body):
        url = f"{self.url}/projects/{project.id}/{path}"
        requests.post(url, json=body, auth=self.login).raise_for_status()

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
