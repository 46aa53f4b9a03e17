"""The live loop on a real Label Studio: python benchmarks/live.py FOLDER [options of run.sh]

Runs ./run.sh on a folder with class subfolders, in a new data folder, and at once gives a true
label every 3 s through the API. Linux only, since memory is read from /proc.
"""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import requests
from sklearn.metrics import f1_score

from coldstart_ls.client import Studio
from coldstart_ls.credentials import Secrets

BACKEND = "http://127.0.0.1:9090"
LABEL_SECONDS = 3


class Labelling(NamedTuple):
    next_task: float
    followed: float
    """From clicking Submit until the head and the front of the queue have changed."""
    is_ready: bool
    """They had changed before the annotator could ask for the next task."""


class Run:
    def __init__(self, data_dir: Path, pid: int) -> None:
        secrets = Secrets.of(data_dir)
        self.studio, self._login = (
            Studio(secrets.studio_url, secrets.studio_token),
            ("", secrets.password),
        )
        self.peak, self._pid = 0.0, pid

    def get(self, path: str) -> requests.Response:
        return requests.get(f"{BACKEND}/projects/1/{path}", auth=self._login, timeout=60)

    def status(self) -> dict[str, Any]:
        reply = self.get("status")
        self.peak = max(self.peak, backend_gigabytes(self._pid))
        return defaultdict(str, reply.json() if reply.ok else {})

    def wait(self, is_done: Callable[[dict[str, Any]], object], pause: float = 0.5) -> float:
        started = time.monotonic()
        while not is_done(self.status()):
            time.sleep(pause)
        return time.monotonic() - started

    def label_next(self, submit_at: float) -> Labelling:
        """Ask for a task, and submit its true label at that time."""
        started = time.monotonic()
        task = self.studio.call("POST", "/api/dm/actions", {}, id="next_task", project=1)
        served = time.monotonic() - started
        time.sleep(max(submit_at - time.monotonic(), 0))
        before = self.status()["version"]
        value = {"choices": [task["data"]["file"].split("/")[0]]}
        body = {
            "result": [
                {"from_name": "label", "to_name": "image", "type": "choices", "value": value}
            ],
            "parent_prediction": next((row["id"] for row in task["predictions"]), None),
        }
        started = time.monotonic()
        self.studio.call("POST", f"/api/tasks/{task['id']}/annotations/", body)
        submitted = time.monotonic() - started
        # The status shows a new head only once the front of its queue is written.
        is_ready = self.status()["version"] != before
        if not is_ready:
            self.wait(lambda status: status["version"] != before, 0.02)
        return Labelling(served, submitted if is_ready else time.monotonic() - started, is_ready)


def backend_gigabytes(pid: int) -> float:
    """The backend and its feature job, without Label Studio."""
    children = [
        c for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()
    ]
    pages = 0
    for process in (Path(f"/proc/{one}") for one in (pid, *children)):
        if b"launcher.child" not in (process / "cmdline").read_bytes():
            pages += int((process / "statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**30


def route_times(run: Run) -> dict[str, float]:
    config = run.studio.call("GET", "/api/projects/1")["label_config"]
    typed = run.studio.call("GET", "/api/ml/", project=1)[0]["extra_params"]
    bodies = {
        "health": None,
        "setup": {"project": "1.0", "schema": config, "extra_params": typed},
        "predict": {"project": "1.0", "tasks": [{"id": 1}]},
        "webhook": {"action": "ANNOTATION_UPDATED", "project": {"id": 1}},
    }
    times = defaultdict(list)
    for _ in range(100):
        for route, body in bodies.items():
            reply = requests.request("POST" if body else "GET", f"{BACKEND}/{route}", json=body)
            reply.raise_for_status()
            times[route].append(reply.elapsed.total_seconds() * 1000)
        time.sleep(0.1)
    return {route: round(float(np.percentile(spent, 95)), 1) for route, spent in times.items()}


def measure(run: Run, connected: float) -> None:
    def since(event: str, is_reached: Callable[[dict[str, Any]], object]) -> None:
        run.wait(is_reached)
        print(f"{event}: {time.monotonic() - connected:.0f} s after connecting", flush=True)

    def follow() -> None:
        since("First queue from features", lambda status: status["embedded"])
        since("Pretraining began", lambda status: status["activity"].startswith("pretraining"))
        print("95th percentile while pretraining, ms:", route_times(run), flush=True)
        since("Adapted features in use", lambda status: status["features"] == "adapted")
        since("... for every image", lambda status: status["embedded"] == status["images"])

    (watcher := threading.Thread(target=follow, daemon=True)).start()
    labels = []
    for number in range(1, 101):
        labels.append(run.label_next(submit_at=connected + number * LABEL_SECONDS))
    watcher.join()
    waits, delays, ready = zip(*labels, strict=True)
    print(
        f"Submit to new head and queue: median {np.median(delays):.2f} s, most {max(delays):.2f} s"
    )
    print(f"... ready before the next request: {sum(ready)} of {len(ready)}")
    print(f"Next task: median {np.median(waits):.2f} s, most {max(waits):.2f} s")
    print(f"Peak memory {run.peak:.2f} GB", flush=True)
    spent = run.wait(lambda status: status["activity"] == "budget reached")
    rows = [
        row
        for row in csv.DictReader(run.get("labels.csv").text.splitlines())
        if row["source"] == "model"
    ]
    stored = {
        row["task"]: row["result"] for row in run.studio.call("GET", "/api/predictions", project=1)
    }
    guesses = [stored[int(row["task"])][0]["value"]["choices"][0] for row in rows]
    score = f1_score([row["image"].split("/")[0] for row in rows], guesses, average="macro")
    print(f"{len(rows):,} pre-annotations in {spent:.0f} s, macro-F1 {score:.3f}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    labels = ",".join(sorted(path.name for path in folder.iterdir() if path.is_dir()))
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(os.getenv("COLDSTART_DATA_DIR", scratch))
        line = [str(Path(__file__).parents[1] / "run.sh"), *sys.argv[1:], "--labels", labels]
        with subprocess.Popen([*line, f"--data-dir={data}"], stdout=subprocess.PIPE) as server:
            try:
                next(text for text in server.stdout or () if b"Ctrl-C" in text)
                measure(Run(data, server.pid), time.monotonic())
            finally:
                server.send_signal(signal.SIGINT)
