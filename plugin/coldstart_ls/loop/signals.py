"""What request threads tell a worker. All of it is a hint: the worker reads the truth itself."""

import threading
import time
from collections import deque

from coldstart_ls.planning.plan import Request

# Saving the form calls /setup before the new value is stored. Reading the model in that moment
# would be worse than stale: Label Studio saves the model on every read, undoing the edit.
SETTLE_SECONDS = 1.0
# A submit is followed at once by a request for the next task. If that meets one of our writes on
# SQLite, Label Studio makes the annotator wait a second before it tries again.
NEXT_TASK_SECONDS = 0.4


class Signals:
    def __init__(self) -> None:
        self.wake = threading.Event()
        self.served: deque[int] = deque(maxlen=1000)
        self.requests: deque[Request] = deque()
        self.annotator_has_task = threading.Event()
        self.annotator_has_task.set()
        self.read_everything = False
        self.publish = False
        self.read_model_at: float | None = None

    def let_annotator_go_first(self) -> None:
        self.annotator_has_task.wait(NEXT_TASK_SECONDS)
        self.annotator_has_task.set()

    def was_just_served(self, task: int) -> bool:
        """Since the worker last looked. If so, it is told to look again."""
        if served := task in tuple(self.served):
            self.wake.set()
        return served

    def model_changed(self) -> None:
        self.read_model_at = time.monotonic() + SETTLE_SECONDS

    @property
    def model_is_due(self) -> bool:
        due = self.read_model_at
        return due is not None and time.monotonic() >= due

    def let_model_settle(self) -> None:
        if (due := self.read_model_at) is not None:
            time.sleep(max(due - time.monotonic(), 0))
            if self.read_model_at == due:
                self.read_model_at = None
