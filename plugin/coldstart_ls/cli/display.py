"""Progress on the terminal: bars, or a line now and then when the output is a file."""

import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from coldstart import team
from coldstart.progress import Step

if TYPE_CHECKING:
    from coldstart_ls.loop.service import Service

LINE_SECONDS = 20
LEFT_OUT_SHOWN = 20
log = logging.getLogger(__name__)


class Display:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._is_silent = team.rank() != 0
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=self._is_silent or not console.is_terminal,
        )
        self._lanes: dict[str, tuple[str, TaskID]] = {}
        self._last_line: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def __call__(self, step: Step, lane: str = "") -> None:
        """Show `step`. Each lane has a bar of its own, and a step with no total is only said."""
        if self._is_silent:
            return
        text = lane + step.stage
        if lane not in self._lanes or self._lanes[lane][0] != text:
            if lane in self._lanes:
                self._bars.remove_task(self._lanes[lane][1])
            self._lanes[lane] = text, self._bars.add_task(text, visible=bool(step.total))
            self._last_line[lane] = time.monotonic()
            log.info("%s", text)
        figures = "".join(f", {name} {value:.2f}" for name, value in step.figures.items())
        bar = self._lanes[lane][1]
        self._bars.update(bar, description=text + figures, completed=step.done, total=step.total)
        overdue = time.monotonic() - self._last_line[lane] > LINE_SECONDS
        if self._bars.disable and step.total and overdue:
            self._last_line[lane] = time.monotonic()
            log.info("%s: %s of %s%s", text, step.done, step.total, figures)


def watch(service: "Service", keep_going: Callable[[], bool] = lambda: True) -> None:
    """Show every project's progress, and each problem once."""
    from coldstart_ls.loop.status import status_of

    said: dict[int, list[str]] = {}
    with Display() as display:
        while keep_going():
            for number, view in service.views.items():
                status, lane = status_of(view), f"Project {number}: "
                stage = status.activity
                if not status.total and status.embedded:
                    stage += (
                        f" ({status.used} of {status.budget} labels, {status.features} features)"
                    )
                display(Step(stage, status.done, status.total), lane)
                lines = [f"left out {name}: {why}" for _, name, why in status.left_out]
                if len(lines) > LEFT_OUT_SHOWN:
                    lines[LEFT_OUT_SHOWN:] = ["more images are left out; the dashboard lists them"]
                lines += status.problems
                lines += [
                    f"{one.who} has left task {one.task} open, so its place goes to another image"
                    for one in view.holders
                    if not (one.keeps_place or view.tally.is_spent)
                ]
                for line in lines:
                    if line not in said.get(number, ()):
                        log.warning("%s%s", lane, line)
                said[number] = lines
            time.sleep(1)
