"""The pipeline on a folder. With a cache folder, work is resumed and reused."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from coldstart import team
from coldstart.encoders.presets import describe_encoder
from coldstart.errors import CollapseError, InputError
from coldstart.features.pipeline import Pipeline
from coldstart.features.store import VIEWS, FeatureStore
from coldstart.files import digest, private_folder
from coldstart.images.folder import find_images
from coldstart.items.contents import Contents, Listing, scan
from coldstart.items.folder import FolderImages
from coldstart.items.item import Item
from coldstart.options import Options
from coldstart.pool import Pool
from coldstart.progress import Progress, Step, quiet

LISTING = "listing.json"
log = logging.getLogger(__name__)


class Work(NamedTuple):
    contents: Contents
    images: FolderImages
    store: FeatureStore
    pipeline: Pipeline

    def pool(self, preview: bool = False) -> Pool:
        contents, images, store, pipeline = self
        generation = pipeline.run(preview)
        pipeline.tidy(keep=set(contents.keys.values()))
        embedded = store.keys
        kept = {path: key for path, key in contents.keys.items() if key in embedded}
        left_out = contents.unreadable | {
            path: images.why_not(Item(key, path))
            for path, key in contents.keys.items()
            if path not in kept
        }
        keys = list(kept.values())
        if (features := store.take(keys)) is None:
            raise InputError("No image can be read. {}: {}.".format(*min(left_out.items())))
        if store.lacks(keys):
            raise InputError("Some of the files changed during the run. Run it again.")
        for path, reason in sorted(left_out.items()):
            log.warning("Left out %s: %s.", path, reason)
        views = store.take(keys, VIEWS) if VIEWS in store.extras else None
        return Pool(
            list(kept), features, generation.fingerprint, left_out, views, store.losses(keys), keys
        )


def embed(
    folder: Path | str,
    *,
    cache: Path | str | None = None,
    progress: Progress = quiet,
    **settings: Any,
) -> Pool:
    """Pretrain on the images below `folder`, then embed them. Unreadable ones are left out."""
    with work_on(Path(folder), Options.of(settings), cache, progress) as work:
        return work.pool()


def pretrain(
    folder: Path | str,
    out: Path | str,
    *,
    cache: Path | str | None = None,
    progress: Progress = quiet,
    **settings: Any,
) -> None:
    """Write an encoder adapted to the images below `folder`, for the `encoder` setting."""
    with work_on(Path(folder), Options.of(settings), cache, progress) as work:
        from coldstart.encoders.checkpoint import save_encoder

        generation, maker = work.pipeline.adapt(), work.pipeline.maker
        if generation.note:
            raise CollapseError(generation.note)
        encoder = maker.encoder(generation) if generation.is_adapted else maker.given
        team.by_first(lambda: save_encoder(encoder, Path(out)))


@contextmanager
def work_on(
    folder: Path, options: Options, cache: Path | str | None, progress: Progress
) -> Iterator[Work]:
    describe_encoder(options)
    paths = find_images(folder)
    with ExitStack() as stack:

        def open_cache() -> tuple[Path, Contents]:
            home = Path(cache or tempfile.mkdtemp(prefix="coldstart-"))
            if not cache:
                stack.callback(shutil.rmtree, home, ignore_errors=True)
            root = home / f"folder-{digest(folder.resolve())}"
            contents = scan(folder, paths, Listing.load(root / LISTING), progress)
            if not root.exists() and (earlier := _before_the_move(home, contents)):
                earlier.rename(root)
            lock = FileLock(private_folder(root) / "run.lock")
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except Timeout:
                progress(Step("waiting for another run on this folder", 0, 0))
                stack.enter_context(lock)
            contents.listing.save(root / LISTING)
            return root, contents

        root, contents = team.by_first(open_cache)
        images, store = FolderImages(folder, contents.keys), FeatureStore(root, options)
        yield Work(contents, images, store, Pipeline(images, store, progress))
        team.by_first(lambda: None)  # The others may still be reading the cache.


def _before_the_move(cache: Path, contents: Contents) -> Path | None:
    listings = cache.glob(f"folder-*/{LISTING}")
    return next((one.parent for one in listings if Listing.load(one).has_moved_to(contents)), None)
