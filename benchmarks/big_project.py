"""A large project on a real Label Studio: python benchmarks/big_project.py TASKS [NAME=VALUE ...]

NAME=VALUE pairs are Label Studio settings, such as those for PostgreSQL. The first queue is timed
with default settings. Made-up features are then adopted, so that pushes cover every task.
"""

import io
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from coldstart_ls.loop.sync import ProjectSync
from PIL import Image

from coldstart import Pool
from coldstart.encoders.checkpoint import fingerprint, load_encoder
from coldstart.options import Recipe
from coldstart_ls.admin.connection import connect
from coldstart_ls.client import Studio
from coldstart_ls.context import Context
from coldstart_ls.launcher.config import config_for
from coldstart_ls.launcher.studio import running_studio
from coldstart_ls.loop.service import Service
from coldstart_ls.server.app import serving

CLASSES = list("abcde")
BACKEND = "http://127.0.0.1:9091"
LABEL_SECONDS = 3
LONGEST_PHASE = 400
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


def wait_for_queue(service: Service, project: int, embedded: int) -> ProjectSync:
    while not (
        (sync := service.workers[project].sync)
        and sync.order
        and len(sync.teacher.snapshot.model.rows) >= embedded
    ):
        time.sleep(0.2)
    return sync


def label(studio: Studio, project: int) -> float:
    """The longer of the annotator's two waits."""
    started = time.monotonic()
    task = studio.call("POST", "/api/dm/actions", {}, id="next_task", project=project)
    served = time.monotonic()
    value = {"choices": [CLASSES[int(task["data"]["file"][:-4]) % len(CLASSES)]]}
    result = [{"from_name": "label", "to_name": "image", "type": "choices", "value": value}]
    studio.call("POST", f"/api/tasks/{task['id']}/annotations/", {"result": result})
    return max(served - started, time.monotonic() - served)


def annotate_until(studio: Studio, project: int, is_done: Callable[[], bool]) -> str:
    """Label at a brisk pace. An error from Label Studio ends the run."""
    started, waits = time.monotonic(), [label(studio, project)]
    while not is_done() and time.monotonic() - started < LONGEST_PHASE:
        time.sleep(LABEL_SECONDS)
        waits.append(label(studio, project))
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


def measure(studio: Studio, home: Path, project: int, count: int) -> None:
    counted, plain = CountingStudio(studio.url, studio.token), Context(studio, home)
    with serving(Context(counted, home, models_dir=home), "127.0.0.1", 9091) as service:
        started = time.monotonic()
        connect(plain, project, BACKEND, {})
        wait_for_queue(service, project, 1)
        print(f"First queue: {time.monotonic() - started:.0f} s")
        adopted = {"encoder": "resnet18", "pretrain": "none", "features": "pool.npz", "budget": 200}
        connect(plain, project, BACKEND, adopted)
        sync = wait_for_queue(service, project, count)
        print(f"{len(fetches)} images fetched, each at most {max(fetches.values())} times")
        time.sleep(12)

        calls, delays = counted.calls, []
        for used in range(1, 21):
            front = sync.order[0]
            label(studio, project)
            started = time.monotonic()
            while sync.teacher.tally.used < used or front in sync.order:
                time.sleep(0.02)
            delays.append(time.monotonic() - started)
            time.sleep(1)
        print(f"A label: {(counted.calls - calls) / 20:.0f} calls, {np.median(delays):.2f} s")

        def versions() -> Counter[str]:
            rows = (row for task in sync.mirror.tasks.values() for row in task.rows)
            return Counter(row.version for row in rows if row.is_pre_annotation)

        connect(plain, project, BACKEND, {"budget": 10, "after_budget": "review"})
        time.sleep(3)
        took = annotate_until(studio, project, lambda: bool(sync.published))
        print(f"Pushing: {(before := versions()).total():,} rows in {took}")

        service.notify(project, "START_TRAINING")
        started = time.monotonic()
        took = annotate_until(studio, project, lambda: time.monotonic() - started > 45)
        print(f"Replacing: {(versions() - before).total():,} rows in {took}")

    with serving(Context(studio, home, models_dir=home), "127.0.0.1", 9092) as service:
        worker = service.workers[project]
        took = annotate_until(studio, project, lambda: bool(worker.sync and worker.sync.order))
        print(f"Restart: {took}")


if __name__ == "__main__":
    overrides = dict(pair.split("=", 1) for pair in sys.argv[2:])
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadingHTTPServer(("127.0.0.1", 0), Images) as images,
        running_studio(Path(scratch), 8081, overrides) as (label_studio, _),
    ):
        threading.Thread(target=images.serve_forever, daemon=True).start()
        data, web, size = Path(scratch), f"http://127.0.0.1:{images.server_port}", int(sys.argv[1])
        measure(label_studio, data, make_project(label_studio, data, web, size), size)
