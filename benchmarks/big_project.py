"""A large project on a real Label Studio: python benchmarks/big_project.py TASKS [NAME=VALUE ...]

NAME=VALUE pairs are Label Studio settings, such as those for PostgreSQL. The first queue is timed
with default settings. Made-up features are then adopted, so that pushes cover every task.
"""

import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import requests
from PIL import Image

from coldstart import Pool
from coldstart.encoders.checkpoint import fingerprint, load_encoder
from coldstart.options import Recipe
from coldstart_ls.admin.connection import connect
from coldstart_ls.client import Studio
from coldstart_ls.context import Context
from coldstart_ls.credentials import Secrets
from coldstart_ls.launcher.config import config_for
from coldstart_ls.launcher.studio import running_studio
from coldstart_ls.loop.service import Service
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.server.app import serving

CLASSES = list("abcde")
BACKEND = "http://127.0.0.1:9091"
LABEL_SECONDS = 3
LONGEST_PHASE = 600
fetches: Counter[str] = Counter()


class Images(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        fetches[self.path] += 1
        noise = np.random.default_rng(int(self.path[1:-4])).integers(0, 255, (8, 8, 3), np.uint8)
        Image.fromarray(noise).resize((224, 224)).save(file := io.BytesIO(), "JPEG")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(file.getvalue())

    def log_message(self, *_: Any) -> None:
        pass


class CountingStudio(Studio):
    calls = 0

    def call(self, method: str, path: str, body: object = None, **params: object) -> Any:
        self.calls += 1
        return super().call(method, path, body, **params)


def wait_for(service: Service, project: int, is_done: Callable[[ProjectView], object]) -> None:
    while not is_done(service.views[project]):
        time.sleep(0.02)


def label(studio: Studio, project: int, looking: float = 0) -> tuple[float, float]:
    """The annotator's waits for a task and for the submit."""
    started = time.monotonic()
    task = studio.call("POST", "/api/dm/actions", {}, id="next_task", project=project)
    served = time.monotonic() - started
    time.sleep(looking)
    value = {"choices": [CLASSES[int(task["data"]["file"][:-4]) % len(CLASSES)]]}
    body = {
        "result": [{"from_name": "label", "to_name": "image", "type": "choices", "value": value}],
        "parent_prediction": next((row["id"] for row in task["predictions"]), None),
    }
    started = time.monotonic()
    studio.call("POST", f"/api/tasks/{task['id']}/annotations/", body)
    return served, time.monotonic() - started


def annotate_until(studio: Studio, project: int, is_done: Callable[[], bool]) -> str:
    """Label at a brisk pace. An error from Label Studio ends the run."""
    started, waits = time.monotonic(), [*label(studio, project)]
    while not is_done() and time.monotonic() - started < LONGEST_PHASE:
        waits += label(studio, project, LABEL_SECONDS)
    return f"{time.monotonic() - started:.0f} s, annotator's longest wait {max(waits):.2f} s"


def make_project(studio: Studio, home: Path, web: str, count: int) -> int:
    names = [f"{number}.jpg" for number in range(count)]
    body = {"title": "Large", "label_config": config_for(CLASSES)}
    project = int(studio.call("POST", "/api/projects", body)["id"])
    tasks = [{"image": f"{web}/{name}", "file": name} for name in names]
    studio.call("POST", f"/api/projects/{project}/import", tasks)
    random = np.random.default_rng(0)
    centres = np.resize(random.normal(size=(len(CLASSES), 256)), (count, 256))
    features = (random.normal(size=(count, 256)) + 0.3 * centres).astype(np.float32)
    encoder = fingerprint(load_encoder(Recipe(encoder="resnet18")))
    Pool(names, features, encoder).save(home / "pool.npz")
    return project


def measure(
    studio: Studio, home: Path, images: ThreadingHTTPServer, project: int, count: int
) -> None:
    threading.Thread(target=images.serve_forever, daemon=True).start()
    counted, plain = CountingStudio(studio.url, studio.token), Context(studio, home)
    with serving(Context(counted, home, models_dir=home), "127.0.0.1", 9091) as service:
        started = time.monotonic()
        connect(plain, project, BACKEND, {})
        wait_for(service, project, lambda view: view.classifier.rows)
        print(f"First queue from features: {time.monotonic() - started:.0f} s")
        adopted = {"encoder": "resnet18", "pretrain": "none", "features": "pool.npz", "budget": 200}
        connect(plain, project, BACKEND, adopted)
        wait_for(service, project, lambda view: len(view.classifier.rows) == count)
        print(f"{len(fetches)} images fetched, each at most {max(fetches.values())} times")
        time.sleep(20)

        calls, delays = counted.calls, []
        for _ in range(20):
            used, submit = service.views[project].tally.used, label(studio, project, 1)[1]
            started = time.monotonic()
            wait_for(service, project, partial(has_more_labels, used))
            delays.append(submit + time.monotonic() - started)
        print(f"A label: {(counted.calls - calls) / 20:.0f} calls, {np.median(delays):.2f} s")

        def rows() -> set[tuple[int, datetime]]:
            guesses = (task.newest("guess") for task in service.views[project].tasks.values())
            return {(row.id, row.changed) for row in guesses if row}

        connect(plain, project, BACKEND, {"budget": 10, "after_budget": "review"})
        path = f"/api/projects/{project}"
        took = annotate_until(
            studio, project, lambda: studio.call("GET", path)["model_version"] == GUESS_VERSION
        )
        print(f"Pushing: {len(before := rows()):,} rows in {took}")

        service.notify(project, "START_TRAINING", ())
        started = time.monotonic()
        took = annotate_until(studio, project, lambda: time.monotonic() - started > 45)
        print(f"Replacing: {len(rows() - before):,} rows in {took}")


def restart(studio: Studio, home: Path, project: int) -> None:
    used = studio.call("GET", f"/api/projects/{project}")["total_annotations_number"]
    environment = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": studio.token}
    command = [sys.executable, "-m", "coldstart_ls", "serve", "--port=9091"]
    command += [f"--data-dir={home}", f"--models-dir={home}"]
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE) as server:
        try:
            took = annotate_until(studio, project, lambda: labels_used(home, project) > used + 1)
            print(f"Restart: {took}")
        finally:
            server.terminate()


def has_more_labels(used: int, view: ProjectView) -> bool:
    return view.tally.used > used


def labels_used(home: Path, project: int) -> int:
    try:
        login = ("", Secrets.of(home).password)
        return int(requests.get(f"{BACKEND}/projects/{project}/status", auth=login).json()["used"])
    except requests.RequestException:
        return 0


if __name__ == "__main__":
    overrides = dict(pair.split("=", 1) for pair in sys.argv[2:])
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadingHTTPServer(("127.0.0.1", 0), Images) as images,
        running_studio(Path(scratch), 8081, overrides) as (label_studio, _),
    ):
        data, web, size = Path(scratch), f"http://127.0.0.1:{images.server_port}", int(sys.argv[1])
        number = make_project(label_studio, data, web, size)
        # In a process of its own, so that the restart finds the port free and nothing in memory.
        first_run = multiprocessing.get_context("fork").Process(
            target=measure, args=(label_studio, data, images, number, size)
        )
        first_run.start()
        first_run.join()
        restart(label_studio, data, number)
