"""A project's images, fetched once and kept at the encoder's size."""

import contextlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from coldstart.arrays import Pixels
from coldstart.errors import UnreadableImageError
from coldstart.files import replacing
from coldstart.images.decode import decode, read_square, square
from coldstart.items.contents import key_of
from coldstart.items.item import Images, Item
from coldstart_ls.addresses import local_name
from coldstart_ls.client import Studio
from coldstart_ls.errors import DownloadError, StudioDownError
from coldstart_ls.job.downloads import download
from coldstart_ls.job.order import Order, Source
from coldstart_ls.job.reporter import Reporter
from coldstart_ls.store import ProjectStore

DOWNLOADS = 4
"""At one time, which spares Label Studio a rush."""


class TaskImages(Images):
    def __init__(self, order: Order, store: ProjectStore, reporter: Reporter) -> None:
        super().__init__([Item(source.key, source.name) for source in order.sources])
        self._sources = {source.key: source for source in order.sources}
        self._studio, self._files = Studio(order.studio_url, order.token), order.files_root
        self._store, self._reporter = store, reporter
        self._downloads = threading.Semaphore(DOWNLOADS)

    def pixels(self, item: Item, size: int) -> Pixels | None:
        file = self._store.picture(item.key, size)
        try:
            pixels = np.asarray(decode(file.read_bytes()))
        except (FileNotFoundError, UnreadableImageError):
            if self._reporter.is_waiting(item.key):
                return None
            try:
                pixels = self._fetch(self._sources[item.key], size)
            except (DownloadError, UnreadableImageError, StudioDownError) as error:
                if isinstance(error, StudioDownError):
                    self._studio.call("GET", "/health")  # Ends the job if it is not this file.
                self._reporter.failed(item.key, error)
                return None
            with replacing(file, sync=False) as scratch:
                Image.fromarray(pixels).save(scratch, "PNG", compress_level=1)
        self._reporter.succeeded(item.key)
        return pixels

    def why_not(self, item: Item) -> str:
        return self._reporter.why_not(item.key) or ""

    def usable(self) -> Sequence[Item]:
        return [item for item in self.items if self._reporter.why_not(item.key) is None]

    def content_of(self, source: Source) -> str | None:
        """The key that the file has in a folder. A failure is left for `pixels` to report."""
        with self._downloads, contextlib.suppress(DownloadError, UnreadableImageError):
            return key_of(download(self._studio, source.task, source.address))
        return None

    def _fetch(self, source: Source, size: int) -> Pixels:
        # Label Studio takes longer to serve a file than the encoder takes to embed it.
        name = local_name(source.address)
        if self._files and name and os.path.isfile(file := Path(self._files, name)):
            return read_square(file, size)
        with self._downloads:
            return square(download(self._studio, source.task, source.address), size)
