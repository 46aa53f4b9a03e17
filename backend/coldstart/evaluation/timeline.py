"""When a live project has which features, from a timed run of its pipeline on this machine."""

import time
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

from coldstart.arrays import Floats
from coldstart.features.store import FeatureStore
from coldstart.folders import work_on
from coldstart.options import Options
from coldstart.pool import Pool
from coldstart.progress import Progress, Step

LOOK_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class Moment:
    """The features in use from `seconds` on."""

    seconds: float
    keys: list[str]
    features: Floats
    is_final: bool
    """They are of the generation that the project ends with."""


@dataclass(frozen=True)
class Timeline:
    moments: list[Moment]
    """The last has every image."""
    label_seconds: float

    def after(self, labels: int) -> Moment | None:
        """What an annotator who started at once finds, after that many labels."""
        at = bisect_right(self.moments, labels * self.label_seconds, key=lambda one: one.seconds)
        return self.moments[at - 1] if at else None

    def __str__(self) -> str:
        first, last = self.moments[0], self.moments[-1]
        switch = next(moment for moment in self.moments if moment.is_final)
        return (
            f"The first features came after {first.seconds:.0f} s. The final ones were in use "
            f"after {switch.seconds:.0f} s, and complete after {last.seconds:.0f} s."
        )


def record(
    folder: Path, options: Options, label_seconds: float, labels: int, progress: Progress
) -> tuple[Pool, Timeline]:
    """Embed the folder afresh. Features are kept from as long as `labels` take."""
    started = looked = time.monotonic()
    seen: list[tuple[object, str, float, list[str], Floats]] = []
    readers: list[FeatureStore] = []

    def look(step: Step) -> None:
        nonlocal looked
        progress(step)
        if not readers or time.monotonic() < looked + LOOK_SECONDS:
            return
        looked, store = time.monotonic(), readers[0].refresh()
        if not store.current or (seen and seen[-1][0] == store.version):
            return
        is_wanted = looked - started < labels * label_seconds or store.current.is_adapted
        keys = list(store.keys)
        if is_wanted and (features := store.take(keys)) is not None:
            seen.append((store.version, store.current.name, looked - started, keys, features))
        if looked - started > labels * label_seconds and store.current.is_adapted:
            readers.clear()

    with work_on(folder, options, None, look) as work:
        readers.append(FeatureStore(work.store.root, options))
        pool, final = work.pool(preview=True), work.store.current
    moments = [
        Moment(seconds, keys, features, final is not None and name == final.name)
        for _, name, seconds, keys, features in seen
    ]
    moments.append(Moment(time.monotonic() - started, pool.keys or [], pool.features, True))
    return pool, Timeline(moments, label_seconds)
