"""The job's work, in the order that gives annotators a queue soonest. Done work is skipped.

Training code is imported when it is reached: lightly takes seconds to load.
"""

import contextlib
import shutil
import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from coldstart.encoders.checkpoint import load_encoder, save_encoder
from coldstart.encoders.embedding import Embedder, feature_embedder
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.presets import pretraining_method
from coldstart.errors import CollapseError, EncoderError, UnreadableImageError
from coldstart.pretraining.schedule import FEWEST_IMAGES, schedule_for
from coldstart.progress import Step
from coldstart_ls.features.adoption import adopt_features
from coldstart_ls.features.order import Item, Order
from coldstart_ls.features.pictures import Pictures, labelled_first
from coldstart_ls.features.reporter import Reporter
from coldstart_ls.features.table import Table
from coldstart_ls.features.tables import Tables
from coldstart_ls.store import Adaptation, ProjectStore

FIRST_SHARD = 128
SHARD_SECONDS = 15
PREVIEW = 6000
"""Images that get frozen features when adapted ones will follow."""
REGROWTH = 4
"""A pool this many times the one that was pretrained on is pretrained on again."""


class Stages:
    def __init__(
        self, order: Order, store: ProjectStore, pictures: Pictures, reporter: Reporter
    ) -> None:
        self._order, self._options, self._items = order, order.options, order.items
        self._pictures, self._reporter = pictures, reporter
        self._tables = Tables(store, order.options)
        self._turn = FileLock(store.root.parent / "pretraining.lock")
        self._method = pretraining_method(order.options)

    def run(self) -> None:
        tables = self._tables
        self._drop_stale_adaptation()
        if self._order.features_file:
            adopt_features(self._order.features_file, self._given, self._items, tables.frozen)
        frozen = partial(self._fill, "embedding", tables.frozen, self._frozen_embedder)
        if self._method != "none" and not tables.adapted.is_ready:
            frozen(labelled_first(self._items)[:PREVIEW])
            self._pretrain()
        if tables.encoder_file.exists():
            self._fill("embedding again", tables.adapted, lambda: feature_embedder(self._final))
        else:
            frozen()
        tables.adapted.mark_ready()

        if tables.views:
            self._fill("embedding views", tables.views, self._view_embedder)
            tables.views.mark_ready()
        for task, table in tables.losses.items():
            from coldstart.pretraining.pretext import chance_warning

            self._fill(f"{task} losses", table, partial(self._loss_embedder, task, table))
            self._note(task, chance_warning(task, list(table.rows.values())))
            table.mark_ready()
        self._drop_stale_adaptation()  # Images that failed before may have come through now.

    @cached_property
    def _given(self) -> Encoder:
        return load_encoder(self._options)

    @cached_property
    def _final(self) -> Encoder:
        file = self._tables.encoder_file
        if not file.exists():
            return self._given
        return load_encoder(self._options.model_copy(update={"encoder": str(file)}))

    def _frozen_embedder(self) -> Embedder:
        return feature_embedder(self._given)

    def _view_embedder(self) -> Embedder:
        from coldstart.pretraining.adapt import view_embedder

        return view_embedder(self._final, self._options)

    def _loss_embedder(self, task: str, table: Table) -> Embedder:
        from coldstart.pretraining.pretext import loss_embedder

        checkpoint = table.folder / "checkpoint.safetensors"
        paths = self._training_paths()
        return loss_embedder(task, self._given, paths, self._options, checkpoint, self._reporter)

    def _drop_stale_adaptation(self) -> None:
        """The worker then finds every image due, and the job goes through them again."""
        tables = self._tables
        then = Adaptation.load(tables.adaptation_file).images
        now = len(self._items) - self._reporter.failure_count
        stale = 0 < then < min(now / REGROWTH, PREVIEW) or 0 < then < FEWEST_IMAGES <= now
        try:
            if not stale and tables.encoder_file.exists():
                self._final.eval()
        except EncoderError:
            stale = True
        if stale:
            tables.encoder_file.unlink(missing_ok=True)
            shutil.rmtree(tables.adapted.folder)

    def _training_paths(self) -> list[Path]:
        schedule = schedule_for(self._options, self._given, len(self._items))
        return list(self._pictures.of(self._items[: max(schedule.steps * schedule.batch, PREVIEW)]))

    def _pretrain(self) -> None:
        from coldstart.pretraining.adapt import adapt

        tables = self._tables
        if tables.encoder_file.exists():
            return
        paths = self._training_paths()
        work = tables.adapted.folder / "checkpoints"
        Adaptation(images=max(len(paths), 1)).save(tables.adaptation_file)
        with contextlib.suppress(Timeout):
            self._turn.acquire(blocking=False)
        if not self._turn.is_locked:
            self._reporter(Step("waiting for another project to pretrain", 0, 0))
            self._turn.acquire()
        self._reporter(Step("preparing to pretrain", 0, 0))
        try:
            adapted = adapt(self._given, paths, self._options, work, self._reporter)
            if adapted is not self._given:
                save_encoder(adapted, tables.encoder_file)
        except CollapseError as error:
            self._note("pretraining", f"{error} The frozen encoder's features stay in use.")
        self._turn.release()
        shutil.rmtree(work, ignore_errors=True)

    def _note(self, topic: str, text: str | None) -> None:
        if text:
            adaptation = Adaptation.load(self._tables.adaptation_file)
            adaptation.notes[topic] = text
            adaptation.save(self._tables.adaptation_file)

    def _fill(
        self,
        stage: str,
        table: Table,
        embedder: Callable[[], Embedder],
        items: list[Item] | None = None,
    ) -> None:
        """Add to `table` the rows that it lacks, a shard at a time."""
        items = labelled_first(self._items) if items is None else items
        table.refresh()
        lacking = [item for item in items if item.key not in table.rows]
        paths = self._pictures.of(lacking)
        done = len(items) - len(lacking)
        first = next(paths, None)
        if first is None:
            return
        rows = embedder()(chain([first], paths))
        shard, written = {}, time.monotonic()
        for path, row in rows:
            if isinstance(row, UnreadableImageError):
                self._pictures.discard(path.stem)
            else:
                shard[path.stem] = row
            done += 1
            self._reporter(Step(stage, done, len(items)))
            if time.monotonic() - written > SHARD_SECONDS or done == FIRST_SHARD:
                table.add(shard)
                shard, written = {}, time.monotonic()
        table.add(shard)
