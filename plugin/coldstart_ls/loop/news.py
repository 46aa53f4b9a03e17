"""What request threads tell a project's loop. All of it is a hint: the loop reads the truth."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from coldstart_ls.planning.notes import Request, Serve

MOST_SERVES = 1000


@dataclass(frozen=True)
class News:
    tasks: frozenset[int] = frozenset()
    """Were annotated, edited or deleted."""
    serves: tuple[Serve, ...] = ()
    requests: tuple[Request, ...] = ()
    typed_settings: tuple[Any, ...] = ()
    """Settings that are being saved, the newest last."""
    publish: bool = False
    is_broad: bool = False
    """Anything about the project may have changed."""
    model_changed: bool = False
    someone_is_here: bool = False
    was_away: bool = False
    """Label Studio may have served tasks that the backend did not hear of."""

    def __add__(self, later: "News") -> "News":
        return News(
            self.tasks | later.tasks,
            (*self.serves, *later.serves)[-MOST_SERVES:],
            (*self.requests, *later.requests),
            (*self.typed_settings, *later.typed_settings)[-1:],
            self.publish or later.publish,
            self.is_broad or later.is_broad,
            self.model_changed or later.model_changed,
            self.someone_is_here or later.someone_is_here,
            self.was_away or later.was_away,
        )

    @property
    def needs_turn(self) -> bool:
        work = (self.tasks, self.serves, self.requests, self.typed_settings)
        return any(work) or self.publish or self.is_broad


class Inbox:
    def __init__(self) -> None:
        self._change = threading.Condition()
        self._news = News()
        self._posted = self._taken = self._answered = 0
        self.is_muted = False

    def post(self, news: News, wait: float = 0) -> None:
        """Wait up to `wait` seconds for the loop to act on it."""
        with self._change:
            self._news += news
            self._posted += 1
            ticket = self._posted
            self._change.notify_all()
            self._change.wait_for(lambda: self._answered >= ticket, wait)

    def wait(self, seconds: float) -> None:
        """Until there is something to take."""
        with self._change:
            self._change.wait_for(lambda: self._posted > self._taken, seconds)

    def take(self) -> News:
        with self._change:
            news, self._news, self._taken = self._news, News(), self._posted
            return news

    def answer(self) -> None:
        """Release those who wait for what was last taken."""
        with self._change:
            self._answered = self._taken
            self._change.notify_all()

    @property
    def has_serves(self) -> bool:
        return bool(self._news.serves)

    def was_served(self, task: int) -> bool:
        """Since the news was last taken."""
        return any(serve.task == task for serve in self._news.serves)

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Around a request of the loop's own, to which Label Studio replies with a /setup."""
        self.is_muted = True
        try:
            yield
        finally:
            self.is_muted = False
