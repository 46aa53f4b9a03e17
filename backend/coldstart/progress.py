"""How long-running work reports to whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """`done` of `total` units of one stage, with any figures that the stage measures."""

    stage: str
    done: int
    total: int
    figures: dict[str, float] = field(default_factory=dict)


Progress = Callable[[Step], None]


def quiet(step: Step) -> None:
    """The watcher that shows nothing."""
