"""The job's work on one order."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from coldstart.features.pipeline import Pipeline
from coldstart.features.store import FeatureStore
from coldstart.progress import Step
from coldstart_ls.job.adoption import adopt_features
from coldstart_ls.job.order import Order
from coldstart_ls.job.pictures import TaskImages
from coldstart_ls.job.reporter import Reporter
from coldstart_ls.store import ProjectStore


def fulfil(order: Order, store: ProjectStore, reporter: Reporter) -> None:
    @contextmanager
    def turn() -> Iterator[None]:
        lock = FileLock(store.root.parent / "pretraining.lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            reporter(Step("waiting for another project to pretrain", 0, 0))
            held = lock.acquire()
        with held:
            yield

    keep = {*order.also_keep, *(source.key for source in order.sources)}
    features = FeatureStore(store.features, order.options).refresh()
    # First, so that what was deleted goes even if the encoder cannot be had.
    store.keep_pictures(keep)
    features.tidy(keep)
    if order.sources:
        images = TaskImages(order, store, reporter)
        pipeline = Pipeline(images, features, reporter, turn)
        if order.features_file:
            adopt_features(order.features_file, pipeline, order.sources, images.content_of)
        pipeline.run(preview=True)
        features.tidy(keep)
