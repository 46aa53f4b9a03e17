"""The steps of the pipeline that need torch. Training code is imported when it is reached."""

import logging
import shutil
from functools import cached_property

import torch

from coldstart import team
from coldstart.encoders.checkpoint import fingerprint, load_encoder, save_encoder
from coldstart.encoders.devices import CPU, choose_device, failure_of, give_up
from coldstart.encoders.embedding import Embedder, feature_embedder
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.presets import Precision, pretraining_method
from coldstart.encoders.runtime import precision_on
from coldstart.errors import CollapseError, EncoderError
from coldstart.features.generation import Generation, shared_name
from coldstart.features.store import VIEWS, FeatureStore
from coldstart.features.table import Table
from coldstart.items.census import Census
from coldstart.items.item import Images
from coldstart.options import Recipe
from coldstart.pretraining.schedule import schedule_for
from coldstart.progress import Progress

log = logging.getLogger(__name__)


def encoder_of(generation: Generation, store: FeatureStore) -> Encoder:
    """The one that made its features. The generation must be of the store's recipe."""
    file = store.encoder_file(generation).resolve()
    recipe = Recipe(encoder=str(file)) if generation.is_adapted else store.options
    return load_encoder(recipe).in_precision(generation.precision)


class Maker:
    def __init__(self, images: Images, store: FeatureStore, progress: Progress) -> None:
        self._images, self._store, self._options = images, store, store.options
        self._progress = progress
        self._encoders: dict[Generation, Encoder] = {}
        self._embedder: tuple[object, Embedder] | None = None

    @cached_property
    def given(self) -> Encoder:
        return load_encoder(self._options)

    @cached_property
    def device(self) -> torch.device:
        # A generation's own encoder will do, so that new images need no download of weights.
        encoder = next(iter(self._encoders.values()), None) or self.given
        return choose_device(self._options.device, encoder)

    def fall_back(self, error: RuntimeError) -> None:
        """After an error, go on with the CPU if a GPU may have caused it."""
        if vars(self).get("device", CPU) == CPU:
            raise error
        self.device = give_up(self._options.device, failure_of(self.device, error))
        self._embedder = None

    @property
    def training_images(self) -> int:
        """How many images pretraining will go through, counting repeats."""
        schedule = schedule_for(self._options, self.given, len(self._images.items), self.device)
        return schedule.steps * schedule.batch

    def unadapted(self, precision: Precision | None = None) -> Generation:
        """A draft that uses the encoder as it was given."""
        given = self.given
        encoder = given.in_precision(
            precision or given.precision or precision_on(self.device, given)
        )
        suffix = "-float" if encoder.is_transformer and not encoder.is_int8 else ""
        return self._draft(
            encoder,
            shared_rows=shared_name(self._options) + suffix,
            pool=None if pretraining_method(self._options) == "none" else Census(),
        )

    def pretrain(self) -> Generation:
        """A draft whose encoder is saved. A run that collapses leaves the given one in use."""
        from coldstart.pretraining.adapt import adapt

        folder, self._embedder = self._store.folder(self._store.draft()), None
        try:
            encoder, rows, embedder = adapt(
                self.given,
                self._images,
                self._options,
                device=self.device,
                work=folder / "checkpoints",
                progress=self._progress,
            )
            generation = self._draft(encoder)
        except CollapseError as error:
            note = f"{error} The features come from the encoder as it was."
            generation = self.unadapted().model_copy(update={"note": note})

        def keep() -> None:
            shutil.rmtree(folder, ignore_errors=True)
            if generation.is_adapted:
                save_encoder(encoder, self._store.encoder_file(generation))
                Table(folder).add(rows)

        team.by_first(keep)
        pool = Census.of([item.key for item in self._images.usable()])
        generation = generation.model_copy(update={"pool": pool})
        if generation.is_adapted:
            self._encoders, self._embedder = {generation: encoder}, ((generation, ""), embedder)
        return generation

    def encoder(self, generation: Generation) -> Encoder:
        if not generation.is_adapted:
            return self.given.in_precision(generation.precision)
        if generation not in self._encoders:
            self._encoders = {generation: encoder_of(generation, self._store)}
        return self._encoders[generation]

    def has_lost_encoder(self, generation: Generation) -> bool:
        try:
            return generation.is_adapted and not self.encoder(generation)
        except EncoderError:
            return True

    def embedder(self, generation: Generation, extra: str) -> Embedder:
        """For one of the generation's tables."""
        if not self._embedder or self._embedder[0] != (generation, extra):
            self._embedder = None  # Frees its memory first.
            self._embedder = (generation, extra), self._new_embedder(generation, extra)
        return self._embedder[1]

    def _new_embedder(self, generation: Generation, extra: str) -> Embedder:
        if not extra:
            return feature_embedder(self.encoder(generation), self.device)
        if extra == VIEWS:
            from coldstart.pretraining.adapt import view_embedder

            return view_embedder(self.encoder(generation), self._options, self.device)
        from coldstart.pretraining.pretext import loss_embedder

        checkpoint = self._store.table(generation, extra).folder / "checkpoint.safetensors"
        return loss_embedder(
            extra,
            self.given,
            self._images,
            self._options,
            device=self.device,
            checkpoint=checkpoint,
            progress=self._progress,
        )

    def _draft(self, encoder: Encoder, **fields: object) -> Generation:
        fields |= {"precision": encoder.precision, "fingerprint": fingerprint(encoder)}
        return self._store.draft().model_copy(update=fields)
