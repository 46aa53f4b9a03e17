"""From a folder to an encoder and features. With a cache folder, work is resumed and reused."""

import contextlib
import logging
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coldstart.arrays import Floats
from coldstart.encoders.presets import describe_encoder, identity, pretraining_method
from coldstart.errors import CollapseError, EncoderError, InputError
from coldstart.files import digest, private_folder
from coldstart.images.folder import find_images
from coldstart.options import Options, Recipe, fields_of
from coldstart.pool import Pool
from coldstart.progress import Progress, quiet

if TYPE_CHECKING:
    from coldstart.encoders.embedding import Embedder
    from coldstart.encoders.encoder import Encoder

log = logging.getLogger(__name__)


def embed(
    folder: Path | str,
    *,
    cache: Path | str | None = None,
    progress: Progress = quiet,
    **settings: Any,
) -> Pool:
    """Pretrain on the images below `folder`, then embed them. Unreadable ones are left out."""
    run = _Run(Path(folder), Options.of(settings), cache, progress)
    pool = run.features()
    for path, reason in pool.left_out.items():
        log.warning("Left out %s: %s.", path, reason)
    if run.options.preset == "paper":
        pool = replace(pool, views=run.views(pool))
    if tasks := run.options.pretext_tasks:
        pool = replace(pool, losses=np.stack([run.losses(pool, task) for task in tasks], axis=1))
    return pool


def pretrain(
    folder: Path | str,
    out: Path | str,
    *,
    cache: Path | str | None = None,
    progress: Progress = quiet,
    **settings: Any,
) -> None:
    """Write an encoder adapted to the images below `folder`, for the `encoder` setting."""
    run = _Run(Path(folder), Options.of(settings), cache, progress)
    from coldstart.encoders.checkpoint import save_encoder

    encoder = run.adapted()
    if run.is_first:
        save_encoder(encoder, Path(out))


class _Run:
    """Imports torch only for what is not in the cache."""

    def __init__(
        self, folder: Path, options: Options, cache: Path | str | None, progress: Progress
    ) -> None:
        describe_encoder(options)
        self.options, self._progress = options, progress
        self._folder, self._paths = folder, find_images(folder)
        self._work = None
        if cache:
            recipe = fields_of(Recipe, options) | {"encoder": identity(options.encoder)}
            files = [(path, *_stamp(folder / path)) for path in self._paths]
            self._work = private_folder(Path(cache) / digest(folder.resolve(), files, recipe))

    @property
    def is_first(self) -> bool:
        from coldstart.encoders.devices import world

        return world()[0] == 0

    def features(self) -> Pool:
        if cached := self._cached("features"):
            return cached
        from coldstart.encoders.embedding import feature_embedder

        return self._embed("features", feature_embedder(self._encoder), self._paths)

    def views(self, pool: Pool) -> Floats:
        if cached := self._cached("views"):
            return cached.features
        from coldstart.pretraining.adapt import view_embedder

        return self._embed("views", view_embedder(self._encoder, self.options), pool.paths).features

    def losses(self, pool: Pool, task: str) -> Floats:
        from coldstart.pretraining.pretext import chance_warning, loss_embedder

        name = f"{task} losses"
        if not (scored := self._cached(name)):
            files, checkpoint = self._files(pool.paths), self._file(f"{task}.safetensors")
            embedder = loss_embedder(
                task, self._given, files, self.options, checkpoint, self._progress
            )
            scored = self._embed(name, embedder, pool.paths)
        if warning := chance_warning(task, scored.features):
            log.warning(warning)
        return scored.features[:, 0]

    def adapted(self) -> "Encoder":
        if pretraining_method(self.options) == "none":
            return self._given
        from coldstart.encoders.checkpoint import load_encoder, save_encoder
        from coldstart.pretraining.adapt import adapt

        file, work = self._file("encoder.safetensors"), self._file("checkpoints")
        if file and file.exists():
            with contextlib.suppress(EncoderError):
                return load_encoder(Recipe(encoder=str(file.resolve())))
        encoder = adapt(self._given, self._files(self._paths), self.options, work, self._progress)
        if file and work and encoder is not self._given and self.is_first:
            save_encoder(encoder, file)
            shutil.rmtree(work)
        return encoder

    @cached_property
    def _given(self) -> "Encoder":
        from coldstart.encoders.checkpoint import load_encoder

        return load_encoder(self.options)

    @cached_property
    def _encoder(self) -> "Encoder":
        try:
            return self.adapted()
        except CollapseError as error:
            log.warning("%s The features come from the encoder as it was.", error)
            return self._given

    def _embed(self, name: str, embedder: "Embedder", paths: list[str]) -> Pool:
        from coldstart.encoders.checkpoint import fingerprint
        from coldstart.encoders.embedding import embed_files

        rows, failures = embed_files(
            embedder, self._files(paths), f"embedding: {name}", self._progress
        )
        if failures and paths is not self._paths:
            raise InputError(f"{paths[min(failures)]} changed during the run. Run it again.")
        pool = Pool(
            [path for index, path in enumerate(paths) if index not in failures],
            rows,
            fingerprint(self._encoder) if name == "features" else "",
            {paths[index]: reason for index, reason in failures.items()},
        )
        if (file := self._file(f"{name}.npz")) and self.is_first:
            pool.save(file)
        return pool

    def _cached(self, name: str) -> Pool | None:
        file = self._file(f"{name}.npz")
        with contextlib.suppress(InputError):
            return Pool.load(file) if file and file.exists() else None
        return None

    def _file(self, name: str) -> Path | None:
        return self._work and self._work / name

    def _files(self, paths: list[str]) -> list[Path]:
        return [self._folder / path for path in paths]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_mode
