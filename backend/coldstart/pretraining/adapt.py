"""From a pretrained encoder and a pool of images to an encoder adapted to them."""

import copy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldstart.arrays import Floats
from coldstart.encoders.embedding import Embedder, feature_embedder
from coldstart.encoders.encoder import Encoder, Network
from coldstart.encoders.presets import pretraining_method
from coldstart.encoders.runtime import Forward, frozen, precision_on
from coldstart.errors import CollapseError
from coldstart.items.item import Images
from coldstart.options import Recipe
from coldstart.pretraining.augment import augment, draws_for
from coldstart.pretraining.batches import Batches
from coldstart.pretraining.dino import DINO
from coldstart.pretraining.nuisance import invariant_basis
from coldstart.pretraining.schedule import schedule_for
from coldstart.pretraining.simclr import SimCLR
from coldstart.pretraining.swav import SwAV
from coldstart.pretraining.trainer import train, training
from coldstart.progress import Progress, Step

METHODS = {"simclr": SimCLR, "swav": SwAV, "dino": DINO}
NUISANCE_PAIRS = 1400
PAPER_VIEWS = 4
FOCUS, FOCUSED_RATE = 0.5, 1.5e-4
"""The share of the patches that a transformer's tops read, and the learning rate that suits it."""


class Adapted(NamedTuple):
    encoder: Encoder
    rows: dict[str, Floats]
    """By key, the features of the first items, which fitting the last layer has given already."""
    embedder: Embedder
    """For the other items. Making another would take seconds."""


def adapt(
    encoder: Encoder,
    images: Images,
    recipe: Recipe,
    *,
    device: torch.device,
    work: Path | None,
    progress: Progress,
) -> Adapted:
    """Checkpoints go in `work`."""
    method, precision = pretraining_method(recipe), precision_on(device, encoder)
    schedule, stem = (
        schedule_for(recipe, encoder, len(images.usable()), device),
        encoder.network.stem,
    )
    fast_stem = frozen(stem.resized(schedule.size), schedule.size, device, precision == "int8")
    # Colour is the diagnosis in some images and noise in others, and no label says which. So a
    # transformer gets two tops on its one stem, under weak and under full colour jitter.
    is_paper = recipe.preset == "paper"
    twins = encoder.is_transformer and recipe.colour and schedule.steps > 1 and not is_paper
    colours = [recipe.colour / 4, recipe.colour] if twins else [recipe.colour]
    focus, rate = 1.0, schedule.rate
    if encoder.is_transformer and not is_paper:
        focus, rate = FOCUS, FOCUSED_RATE
    share = replace(schedule, steps=schedule.steps // len(colours), rate=rate)

    tops, runs = [encoder.trainable_top(focus) for _ in colours], []
    for index, (top, colour) in enumerate(zip(tops, colours, strict=True)):
        own = recipe.model_copy(update={"colour": colour, "seed": recipe.seed * 2 + index})
        torch.manual_seed(own.seed)
        run = training(
            METHODS[method](top, share),
            Batches(images, encoder.size, own.seed, share),
            stem=fast_stem,
            recipe=own,
            schedule=share,
            checkpoint=work and work / f"top-{index}.safetensors",
        )
        runs.append(run)
    train(runs, share, f"pretraining ({method})", progress)
    del fast_stem
    network = Network(copy.deepcopy(stem), tops).cpu()
    forward = frozen(network, encoder.size, device, precision == "int8")
    basis, rows = None, dict[str, Floats]()
    if not is_paper:
        basis, rows = _fit_basis(forward, encoder.size, images, recipe, device, progress)
    adapted = Encoder(network, encoder.blueprint, encoder.size, True, basis, precision)
    return Adapted(adapted, rows, Embedder(lambda batch: adapted.reduce(forward(batch)), device))


def view_embedder(encoder: Encoder, recipe: Recipe, device: torch.device) -> Embedder:
    """Gives each image (PAPER_VIEWS, width) features of augmented views."""
    plain = feature_embedder(encoder, device)

    def views(images: Tensor) -> Tensor:
        draws = draws_for(images, PAPER_VIEWS, recipe.seed).unbind(dim=1)
        return torch.stack(
            [plain.forward(augment(images, d, recipe, encoder.size)) for d in draws], dim=1
        )

    return Embedder(views, plain.device)


def _fit_basis(
    forward: Forward,
    size: int,
    images: Images,
    recipe: Recipe,
    device: torch.device,
    progress: Progress,
) -> tuple[Tensor, dict[str, Floats]]:
    mild = recipe.model_copy(update={"crop": max(recipe.crop, 0.8), "colour": recipe.colour * 0.75})

    def pair(originals: Tensor) -> Tensor:
        views = augment(originals, draws_for(originals, 1, recipe.seed)[:, 0], mild, size)
        return torch.stack([forward(originals), forward(views)], dim=1).flatten(2, 3)

    items, found = images.usable(), {}
    for item, row in Embedder(pair, device)(islice(images.stream(items, size), NUISANCE_PAIRS)):
        found[item.key] = row
        progress(Step("learning what to ignore", len(found), min(NUISANCE_PAIRS, len(items))))
    pairs = np.stack(list(found.values()))
    if pairs[:, 0].std(axis=0).max() < 1e-4:
        raise CollapseError(
            "Pretraining gave every image the same features. Check that they differ."
        )
    basis = invariant_basis(pairs[:, 0], pairs[:, 1])
    features = pairs[:, 0].reshape(len(pairs), -1) @ basis
    return torch.from_numpy(basis), dict(zip(found, features, strict=True))
