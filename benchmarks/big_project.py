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
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from coldstart import Pool
from coldstart.encoders.checkpoint import fingerprint, load_encoder
from coldstart.options import Recipe
from coldstart_ls.client import Studio
from coldstart_ls.connection import connect
from coldstart_ls.context import Context
from coldstart_ls.label_config import config_for
from coldstart_ls.launcher.studio import running_studio
from coldstart_ls.server import serving
from coldstart_ls.service import Service
from coldstart_ls.sync import ProjectSync

CLASSES = list("abcde")
BACKEND = "http://127.0.0.1:9091"
PUSH_SECONDS = 45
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
        and len(sync.snapshot.model.rows) >= embedded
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


def measure(studio: Studio, home: Path, web: str, count: int) -> None:
    names = [f"{number}.jpg" for number in range(count)]
    project = studio.call(
        "POST", "/api/projects", {"title": "Large", "label_config": config_for(CLASSES)}
    )["id"]
    studio.call(
        "POST",
        f"/api/projects/{project}/import",
        [{"image": f"{web}/{n}", "file": n} for n in names],
    )
    random = np.random.default_rng(0)
    features = random.normal(size=(count, 256)) + 0.3 * np.resize(
        random.normal(size=(5, 256)), (count, 256)
    )
    Pool(
        names, features.astype(np.float32), fingerprint(load_encoder(Recipe(encoder="resnet18")))
    ).save(home / "pool.npz")

    counted, plain = CountingStudio(studio.url, studio.token), Context(studio, home)
    with serving(Context(counted, home, models_dir=home), "127.0.0.1", 9091) as service:
        started = time.monotonic()
        connect(plain, project, BACKEND, {})
        wait_for_queue(service, project, 1)
        print(
            f"First queue: {time.monotonic() - started:.0f} s; "
            f"most fetches of an image: {max(fetches.values())}"
        )
        adopted = {"encoder": "resnet18", "pretrain": "none", "features": "pool.npz", "budget": 200}
        connect(plain, project, BACKEND, adopted)
        sync = wait_for_queue(service, project, count)
        time.sleep(12)
        calls, waits = counted.calls, []
        for used in range(1, 11):
            waits.append(label(studio, project))
            while sync.tally.used < used:
                time.sleep(0.05)
            time.sleep(1.5)
        print(f"Calls a label: {(counted.calls - calls) / 10:.0f}; longest wait {max(waits):.2f} s")

        connect(plain, project, BACKEND, {"budget": 10, "after_budget": "review"})
        started, waits = time.monotonic(), []
        while time.monotonic() - started < PUSH_SECONDS:
            waits.append(label(studio, project))
            time.sleep(5)
        rows = studio.call("GET", f"/api/projects/{project}")["total_predictions_number"]
        print(
            f"While pushing: longest wait {max(waits):.2f} s; {rows:,} rows after {PUSH_SECONDS} s"
        )


if __name__ == "__main__":
    overrides = dict(pair.split("=", 1) for pair in sys.argv[2:])
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadingHTTPServer(("127.0.0.1", 0), Images) as images,
        running_studio(Path(scratch), 8081, overrides) as (label_studio, _),
    ):
        threading.Thread(target=images.serve_forever, daemon=True).start()
        measure(
            label_studio, Path(scratch), f"http://127.0.0.1:{images.server_port}", int(sys.argv[1])
        )
