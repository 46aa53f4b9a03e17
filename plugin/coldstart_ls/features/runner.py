"""Starting, restarting and stopping a project's feature job."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

from coldstart_ls.errors import describe
from coldstart_ls.features.order import Order

LONGEST_PAUSE = 300
# New images wait for the running job to end, unless they are this large a share of it.
RESTART_SHARE = 0.25


class JobRunner:
    def __init__(self) -> None:
        self.crash = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._recipe: object = None
        self._keys: set[str] = set()
        self._failures = 0
        self._not_before = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ensure(self, recipe: object, due: set[str], make_order: Callable[[], Order]) -> None:
        """Have a job running under `recipe` for as long as any image is `due`."""
        if recipe != self._recipe:
            self.stop()
            self._recipe, self._failures, self._not_before, self.crash = recipe, 0, 0.0, ""
        elif self.is_running and len(due - self._keys) > RESTART_SHARE * len(self._keys):
            self.stop()
        elif self._process and not self.is_running:
            self._note_exit(self._process.returncode)
        if due and not self._process and time.monotonic() >= self._not_before:
            self._start(make_order())

    def stop(self) -> None:
        """All that the job writes is atomic and resumable, so it needs no warning."""
        if self._process:
            self._process.kill()
            with contextlib.suppress(BrokenPipeError), self._process:
                self._process = None

    def _note_exit(self, code: int) -> None:
        self.stop()
        self._failures = self._failures + 1 if code else 0
        self._not_before = time.monotonic() + (min(2**self._failures, LONGEST_PAUSE) if code else 0)
        killed = "Embedding was killed, perhaps for lack of memory. It resumes by itself."
        unreported = describe(OSError(code, os.strerror(code))) if code > 1 else ""
        self.crash = killed if code < 0 else unreported

    def _start(self, order: Order) -> None:
        self._keys = {item.key for item in order.items}
        # The order holds the token, so it goes down a pipe. The job ends when the pipe closes.
        command = [sys.executable, "-P", "-m", "coldstart_ls.features"]
        self._process = process = subprocess.Popen(command, stdin=subprocess.PIPE)
        if process.stdin:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(order.model_dump_json().encode() + b"\n")
                process.stdin.flush()
