"""From items to features, for folders, torchrun and live projects alike.

Every step is skipped if the store has its result, so a run can be killed at any moment. torch is
imported only when something has to be computed.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from coldstart import team
from coldstart.arrays import Floats
from coldstart.encoders.presets import PRECISIONS, describe_encoder, pretraining_method
from coldstart.features.generation import FEWEST_IMAGES, Generation
from coldstart.features.store import VIEWS, FeatureStore
from coldstart.items.item import Images, Item
from coldstart.progress import Progress, Step, quiet

if TYPE_CHECKING:
    from coldstart.features.maker import Maker

Result = TypeVar("Result")
FIRST_SHARD = 64
SHARD_SECONDS = 10
PREVIEW_SHARE = 1 / 8
"""Before pretraining, the features in use get this share of as many images as it will see."""
SMALLEST_PREVIEW, LARGEST_PREVIEW = 400, 6000
log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self,
        images: Images,
        store: FeatureStore,
        progress: Progress = quiet,
        turn: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`turn` is held while pretraining, for a caller that trains one pool at a time."""
        self._images, self._store, self._progress, self._turn = images, store, progress, turn
        self._size = describe_encoder(store.options).size
        store.refresh()

    def run(self, preview: bool = False) -> Generation:
        """Give every readable item its rows, and return the generation that is then in use.

        With `preview`, a sample of the items has features while the encoder is being adapted.
        """
        generation = self._on_sound_hardware(lambda: self._complete(preview))
        if generation.note:
            log.warning("%s", generation.note)
        for task in self._store.options.pretext_tasks:
            from coldstart.pretraining.pretext import chance_warning

            table = self._store.table(generation, task)
            if table.keys and (warning := chance_warning(task, table.take(list(table.keys)))):
                log.warning("%s", warning)
        return generation

    def adapt(self) -> Generation:
        """The generation that `run` would fill."""
        return self._on_sound_hardware(self._target)

    def tidy(self, keep: Collection[str]) -> None:
        team.by_first(lambda: self._store.tidy(keep))

    def adopt(
        self, fingerprint: str, rows: Callable[[Collection[str]], Mapping[str, Floats]]
    ) -> bool:
        """Take over features that were made elsewhere, if it was with the given encoder.

        `rows` is told which keys need none. Items that it leaves out get the same precision.
        """
        drafts = (self.maker.unadapted(precision) for precision in PRECISIONS)
        if not (draft := next((one for one in drafts if one.fingerprint == fingerprint), None)):
            return False
        latest = self._store.latest
        if not latest or not latest.is_adapted:
            if not latest or latest.shared_rows != draft.shared_rows:
                latest = self._add(draft)
            table = self._store.table(latest)
            table.add(rows(table.keys))
        return True

    @cached_property
    def maker(self) -> "Maker":
        from coldstart.features.maker import Maker

        return Maker(self._images, self._store, self._progress)

    def _on_sound_hardware(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except RuntimeError as error:
            self.maker.fall_back(error)
        return work()

    def _complete(self, preview: bool) -> Generation:
        store, items = self._store, self._images.items
        if preview and self._is_due():
            self._preview()
        generation = self._target()
        # Nothing that has features goes without them for a moment.
        if store.current != generation:
            self._fill(generation, [item for item in items if item.key in store.keys], items)
        self._use(generation)
        for extra in ("", *store.extras):
            self._fill(generation, items, items, extra)
        return generation

    def _is_due(self) -> bool:
        """Whether the encoder has to be adapted, for the first time or again."""
        keys, latest = {item.key for item in self._images.usable()}, self._store.latest
        if not latest:
            return pretraining_method(self._store.options) != "none" and len(keys) >= FEWEST_IMAGES
        return latest.is_outgrown(keys) or (
            self._store.lacks(keys) and self.maker.has_lost_encoder(latest)
        )

    def _preview(self) -> None:
        store = self._store
        if not store.keys:
            self._use(store.latest or self._add(self.maker.unadapted()))
        current = store.current
        if current and current.recipe == store.recipe and not self.maker.has_lost_encoder(current):
            count = int(PREVIEW_SHARE * self.maker.training_images)
            sample = self._images.items[: min(max(count, SMALLEST_PREVIEW), LARGEST_PREVIEW)]
            self._fill(current, sample, sample)

    def _target(self) -> Generation:
        if self._is_due():
            with self._turn():
                self._progress(Step("preparing to pretrain", 0, 0))
                return self._add(self.maker.pretrain())
        if not self._store.latest and pretraining_method(self._store.options) != "none":
            log.info("Under %s images are too few to pretrain on.", FEWEST_IMAGES)
        return self._store.latest or self._add(self.maker.unadapted())

    def _add(self, generation: Generation) -> Generation:
        store = self._store

        def add() -> None:
            if store.current:
                store.use(store.current)
            store.add(generation)

        team.by_first(add)
        return store.refresh().latest or generation

    def _use(self, generation: Generation) -> None:
        team.by_first(lambda: self._store.use(generation))
        self._store.refresh()

    def _fill(
        self, generation: Generation, items: Sequence[Item], out_of: Sequence[Item], extra: str = ""
    ) -> None:
        """Add the rows that the table lacks for `items`. Progress is shown for all of `out_of`."""
        table = self._store.table(generation, extra)
        lacking = [item for item in items if item.key not in table.keys]
        if not team.by_first(lambda: lacking != []):
            return
        done = sum(item.key in table.keys for item in out_of)
        stage = {"": "embedding", VIEWS: "embedding views"}.get(extra, f"{extra} losses")
        pictures = self._images.stream(lacking[team.rank() :: team.size()], self._size)
        first = [next(pictures, None)]
        # Training a pretext task takes every process, whatever its own share is.
        if first[0] or team.size() > 1:
            embedder, shard = self.maker.embedder(generation, extra), {}
            written = time.monotonic()
            try:
                for item, row in embedder(chain(filter(None, first), pictures)):
                    shard[item.key] = row
                    is_first = not table.keys and len(shard) == FIRST_SHARD
                    if is_first or time.monotonic() - written > SHARD_SECONDS:
                        table.add(shard)
                        shard, written = {}, time.monotonic()
                    done = min(done + team.size(), len(out_of))
                    self._progress(Step(stage, done, len(out_of)))
            finally:
                table.add(shard)
        team.by_first(lambda: None)
        table.refresh()
