"""Starting, restarting and stopping a project's feature job."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

from coldstart_ls.errors import describe
from coldstart_ls.job.order import Order

LONGEST_PAUSE = 300
# New images wait for the running job to end, unless they are this large a share of it.
RESTART_SHARE = 0.25
RESTART_SECONDS = 60
"""A job that has run this long is started again to delete the images whose tasks are gone."""


class JobRunner:
    def __init__(self) -> None:
        self.crash = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._early: subprocess.Popen[bytes] | None = None
        self._recipe: object = None
        self._keys: set[str] = set()
        self._failures = 0
        self._not_before = self._started = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def prepare(self) -> None:
        """Have torch load while the tasks are read, since the first queue waits for both."""
        self._early = _spawn("--early")

    def ensure(
        self, recipe: object, keys: set[str], is_due: bool, make_order: Callable[[], Order]
    ) -> None:
        """Have a job running on these images under `recipe`, for as long as work `is_due`."""
        if recipe != self._recipe:
            _end(self._process)
            self._process = None
            self._recipe, self._failures, self._not_before, self.crash = recipe, 0, 0.0, ""
        elif self.is_running and self._is_overtaken(keys):
            self.stop()
        elif self._process and not self.is_running:
            self._note_exit(self._process.returncode)
        if is_due and not self._process and time.monotonic() >= self._not_before:
            self._start(make_order())
        _end(self._early)
        self._early = None

    def stop(self) -> None:
        """All that the job writes is atomic and resumable, so it needs no warning."""
        _end(self._process)
        _end(self._early)
        self._process = self._early = None

    def _is_overtaken(self, keys: set[str]) -> bool:
        has_grown = len(keys - self._keys) > RESTART_SHARE * len(self._keys)
        has_shrunk = not keys >= self._keys and time.monotonic() > self._started + RESTART_SECONDS
        return has_grown or has_shrunk

    def _note_exit(self, code: int) -> None:
        self.stop()
        self._failures = self._failures + 1 if code else 0
        self._not_before = time.monotonic() + (min(2**self._failures, LONGEST_PAUSE) if code else 0)
        killed = "Embedding was killed, perhaps for lack of memory. It resumes by itself."
        unreported = describe(OSError(code, os.strerror(code))) if code > 1 else ""
        self.crash = killed if code < 0 else unreported

    def _start(self, order: Order) -> None:
        self._keys, self._started = {source.key for source in order.sources}, time.monotonic()
        self._process = process = self._early or _spawn()
        self._early = None
        if process.stdin:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(order.model_dump_json().encode() + b"\n")
                process.stdin.flush()


def _spawn(*options: str) -> "subprocess.Popen[bytes]":
    """The order holds the token, so it goes down a pipe. The job ends when the pipe closes."""
    command = [sys.executable, "-P", "-m", "coldstart_ls.job", *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE)


def _end(process: "subprocess.Popen[bytes] | None") -> None:
    if process:
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()
