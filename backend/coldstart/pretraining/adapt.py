"""From a pretrained encoder and a pool of images to an encoder adapted to them."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldstart.encoders.embedding import Embedder, embed_files, feature_embedder
from coldstart.encoders.encoder import Encoder, Network
from coldstart.encoders.presets import pretraining_method
from coldstart.encoders.runtime import frozen
from coldstart.errors import CollapseError
from coldstart.options import Recipe
from coldstart.pretraining.augment import augment, draws_for
from coldstart.pretraining.dino import DINO
from coldstart.pretraining.nuisance import invariant_basis
from coldstart.pretraining.schedule import FEWEST_IMAGES, schedule_for
from coldstart.pretraining.simclr import SimCLR
from coldstart.pretraining.swav import SwAV
from coldstart.pretraining.trainer import train
from coldstart.progress import Progress, Step

METHODS = {"simclr": SimCLR, "swav": SwAV, "dino": DINO}
NUISANCE_PAIRS = 560
PAPER_VIEWS = 4
log = logging.getLogger(__name__)


def adapt(
    encoder: Encoder, paths: Sequence[Path], recipe: Recipe, work: Path | None, progress: Progress
) -> Encoder:
    """A new encoder, or the given one if there is nothing to do. Checkpoints go in `work`."""
    method = pretraining_method(recipe)
    if method == "none":
        return encoder
    if len(paths) < FEWEST_IMAGES:
        log.info("Under %s images are too few to pretrain on.", FEWEST_IMAGES)
        return encoder
    schedule, stem = schedule_for(recipe, encoder, len(paths)), encoder.network.stem
    fast_stem = frozen(stem.resized(schedule.size), schedule.size, stem.has_blocks)
    # Colour is the diagnosis in some images and noise in others, and no label says which. So a
    # transformer gets two tops on its one stem, under weak and under full colour jitter.
    is_paper = recipe.preset == "paper"
    twins = encoder.is_transformer and recipe.colour and schedule.steps > 1 and not is_paper
    colours = [recipe.colour / 4, recipe.colour] if twins else [recipe.colour]
    share = replace(schedule, steps=schedule.steps // len(colours))

    def report(before: int, step: Step) -> None:
        total = share.steps * len(colours)
        progress(Step(f"pretraining ({method})", before + step.done, total, step.figures))

    tops = []
    for index, colour in enumerate(colours):
        own = recipe.model_copy(update={"colour": colour, "seed": recipe.seed * 2 + index})
        torch.manual_seed(own.seed)
        tops.append(encoder.trainable_top())
        checkpoint = work and work / f"top-{index}.safetensors"
        watcher = partial(report, index * share.steps)
        objective = METHODS[method](tops[-1], share)
        train(objective, fast_stem, paths, encoder.size, own, share, checkpoint, watcher)
    del fast_stem, objective
    network = Network(copy.deepcopy(stem), tops)
    basis = None if is_paper else _fit_basis(network, encoder.size, paths, recipe, progress)
    return Encoder(network, encoder.blueprint, encoder.size, is_adapted=True, basis=basis)


def view_embedder(encoder: Encoder, recipe: Recipe) -> Embedder:
    """Gives each image (PAPER_VIEWS, width) features of augmented views."""
    forward = feature_embedder(encoder).forward

    def views(images: Tensor) -> Tensor:
        draws = draws_for(images, PAPER_VIEWS, recipe.seed).unbind(dim=1)
        return torch.stack(
            [forward(augment(images, d, recipe, encoder.size)) for d in draws], dim=1
        )

    return Embedder(views, encoder.size)


def _fit_basis(
    network: Network, size: int, paths: Sequence[Path], recipe: Recipe, progress: Progress
) -> Tensor:
    forward = frozen(network, size, network.stem.has_blocks)
    mild = recipe.model_copy(update={"crop": max(recipe.crop, 0.8), "colour": recipe.colour * 0.75})

    def pair(images: Tensor) -> Tensor:
        views = augment(images, draws_for(images, 1, recipe.seed)[:, 0], mild, size)
        return torch.stack([forward(images), forward(views)], dim=1).flatten(2, 3)

    rows = np.random.default_rng(recipe.seed).permutation(len(paths))[:NUISANCE_PAIRS]
    sample = [paths[row] for row in rows]
    pairs, _ = embed_files(Embedder(pair, size), sample, "learning what to ignore", progress)
    if pairs[:, 0].std(axis=0).max() < 1e-4:
        raise CollapseError(
            "Pretraining gave every image the same features. Check that they differ."
        )
    return torch.from_numpy(invariant_basis(pairs[:, 0], pairs[:, 1]))
