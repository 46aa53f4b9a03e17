"""The job's progress and failures, written where the worker reads them."""

import logging
import threading
import time
from pathlib import Path

from coldstart.errors import UnreadableImageError
from coldstart.progress import Step
from coldstart_ls.errors import without_secrets
from coldstart_ls.store import Failure, JobReport

FIRST_RETRY = 8
UNREADABLE_RETRY = 6 * 3600
LONGEST_RETRY = 3600
CURVE_POINTS = 500


class Reporter:
    def __init__(self, path: Path, keys: set[str]) -> None:
        self._path = path
        self._report = report = JobReport.load(path)
        report.failures = {key: old for key, old in report.failures.items() if key in keys}
        report.notices = []
        self._lock = threading.Lock()
        self._began = (0.0, 0)
        self._saved = 0.0
        self(Step("starting", 0, 0))

    def __call__(self, step: Step) -> None:
        now, report = time.monotonic(), self._report
        with self._lock:
            if step.stage != report.stage or step.done < report.done:
                self._began, self._saved = (now, step.done), 0.0
            if step.done and report.stage != "starting":
                report.error = ""
            since, first = self._began
            pace = (now - since) / (step.done - first) if step.done > first else None
            report.stage, report.done, report.total = step.stage, step.done, step.total
            report.seconds_left = pace and pace * (step.total - step.done)
            stride = -(-step.total // CURVE_POINTS) or 1
            if "spread" in step.figures and step.done % stride == 0:
                for name, value in {**step.figures, "step": step.done}.items():
                    report.curves.setdefault(name, [])[step.done // stride - 1 :] = [value]
            if now - self._saved > 1:
                self._saved = now
                report.save(self._path)

    def notice(self, text: str) -> None:
        with self._lock:
            self._report.notices.append(text)
            self._report.save(self._path)

    def why_not(self, key: str) -> str | None:
        failure = self._report.failures.get(key)
        return failure.reason if failure else None

    def is_waiting(self, key: str) -> bool:
        """The image failed, and it is too soon to try it again."""
        failure = self._report.failures.get(key)
        return failure is not None and failure.retry_at > time.time()

    def failed(self, key: str, error: Exception) -> None:
        with self._lock:
            before = self._report.failures.get(key)
            attempts = before.attempts + 1 if before else 1
            pause = min(FIRST_RETRY * 2 ** (attempts - 1), LONGEST_RETRY)
            if isinstance(error, UnreadableImageError):
                pause = UNREADABLE_RETRY
            retry_at = time.time() + pause
            self._report.failures[key] = Failure(
                reason=str(error), attempts=attempts, retry_at=retry_at
            )

    def succeeded(self, key: str) -> None:
        with self._lock:
            self._report.failures.pop(key, None)

    def end(self, error: str = "") -> None:
        with self._lock:
            self._report.stage, self._report.error = "", error
            self._report.save(self._path)


class Notices(logging.Handler):
    """What a folder command prints as a warning, a project shows among its problems."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(logging.WARNING)
        self._reporter = reporter

    def emit(self, record: logging.LogRecord) -> None:
        self._reporter.notice(without_secrets(record.getMessage()))
