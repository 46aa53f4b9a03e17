"""The project's images on disk, fetched once and shrunk to the encoder's size."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from coldstart.encoders.presets import describe_encoder
from coldstart.errors import UnreadableImageError
from coldstart.files import replacing
from coldstart.images.decode import square
from coldstart_ls.client import Studio
from coldstart_ls.errors import DownloadError, StudioDownError
from coldstart_ls.features.downloads import download
from coldstart_ls.features.order import Item, Order
from coldstart_ls.features.reporter import Reporter
from coldstart_ls.store import ProjectStore

DOWNLOADS = 4
AHEAD = 128


class Pictures:
    def __init__(self, order: Order, store: ProjectStore, reporter: Reporter) -> None:
        self._size = describe_encoder(order.options).size
        self._studio = Studio(order.studio_url, order.token)
        self._store, self._reporter = store, reporter
        self._pool = ThreadPoolExecutor(DOWNLOADS)
        self._fetches: dict[str, Future[bool]] = {}
        if not order.features_file:
            self._start(labelled_first(order.items)[:AHEAD])

    def path(self, key: str) -> Path:
        return self._store.picture(key, self._size)

    def of(self, items: list[Item]) -> Iterator[Path]:
        """Files named by key, in order, without the images that cannot be had now.

        Downloads stay only a little ahead of their use, which spares Label Studio a rush.
        """
        self._start(items[:AHEAD])
        for index, item in enumerate(items):
            self._start(items[index + AHEAD : index + AHEAD + 1])
            if self._fetches[item.key].result():
                yield self.path(item.key)

    def discard(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)
        self._reporter.failed(key, DownloadError("its cached copy was damaged"))

    def _start(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.key not in self._fetches:
                self._fetches[item.key] = self._pool.submit(self._fetch, item)

    def _fetch(self, item: Item) -> bool:
        if not self.path(item.key).exists():
            if self._reporter.is_waiting(item.key):
                return False
            try:
                pixels = square(download(self._studio, item.task, item.source), self._size)
            except (DownloadError, UnreadableImageError, StudioDownError) as error:
                if isinstance(error, StudioDownError):
                    self._studio.call("GET", "/health")  # Ends the job if it is not this file.
                self._reporter.failed(item.key, error)
                return False
            with replacing(self.path(item.key), sync=False) as scratch:
                Image.fromarray(pixels).save(scratch, "PNG", compress_level=1)
        self._reporter.succeeded(item.key)
        return True


def labelled_first(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: not item.labelled)
