"""PT4AL's pretext tasks. An image's loss on one says how hard the image is."""

import itertools
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from coldstart.arrays import Floats
from coldstart.encoders.embedding import Embedder
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.layers import Top
from coldstart.encoders.runtime import frozen, precision_on
from coldstart.items.item import Images
from coldstart.options import Recipe
from coldstart.pretraining.augment import RGB_TO_YIQ, augment
from coldstart.pretraining.batches import Batches
from coldstart.pretraining.objective import Batch, Objective, Outcome
from coldstart.pretraining.schedule import schedule_for
from coldstart.pretraining.trainer import train, training
from coldstart.progress import Progress

log = logging.getLogger(__name__)


class Pretext(Objective):
    """A task poses each image in one of `variants` ways, and scores the network's answer."""

    variants = 1
    scored_variants: Sequence[int] = (0,)

    def __init__(self, top: Top) -> None:
        super().__init__(top)
        self.head = nn.Sequential(
            nn.BatchNorm1d(top.summary_width), nn.Linear(top.summary_width, self.variants)
        )

    def pose(self, image: Tensor, variant: int) -> Tensor:
        raise NotImplementedError

    def answer(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.head(self.top(hidden).summary)
        return logits

    def score(self, answers: Tensor, images: Tensor, variants: Tensor) -> Tensor:
        """(n, 2): each image's loss, and whether its answer is right."""
        losses = functional.cross_entropy(answers, variants, reduction="none")
        return torch.stack([losses, answers.argmax(dim=1) == variants], dim=1)

    def forward(self, batch: Batch) -> Outcome:
        # Turns, mirrors and colour changes would give away or spoil the answer.
        still = {"rotation": "none", "flip": False, "colour": 0, "blur": 0, "crop": 0.8}
        recipe, draws = batch.recipe.model_copy(update=still), batch.draws.flatten(0, 1)
        images = augment(batch.images.repeat_interleave(2, dim=0), draws, recipe, batch.size)
        variants = (draws[:, -1] * self.variants).long()
        posed = torch.stack(list(map(self.pose, images, variants.tolist())))
        answers = self.answer(batch.stem(posed))
        loss, right = self.score(answers, images, variants.to(images.device)).mean(dim=0)
        return Outcome(loss, accuracy=right if self.variants > 1 else None)


class Rotation(Pretext):
    """Which of four quarter turns?"""

    variants = 4
    scored_variants = range(4)

    def pose(self, image: Tensor, variant: int) -> Tensor:
        return image.rot90(variant, (1, 2))


class Jigsaw(Pretext):
    """Which of the 24 orders of four tiles?"""

    orders = tuple(itertools.permutations(range(4)))
    variants = len(orders)
    scored_variants = (0, 7, 16, 23)  # Each tile is in each place once.

    def pose(self, image: Tensor, variant: int) -> Tensor:
        tiles = [tile for half in image.chunk(2, dim=1) for tile in half.chunk(2, dim=2)]
        a, b, c, d = (tiles[index] for index in self.orders[variant])
        return torch.cat([torch.cat([a, b], dim=2), torch.cat([c, d], dim=2)], dim=1)


class Colourisation(Pretext):
    """What colour is each patch of the grey image?"""

    def __init__(self, top: Top) -> None:
        super().__init__(top)
        self.head = nn.Sequential(nn.BatchNorm2d(top.width), nn.Conv2d(top.width, 2, 1))

    def pose(self, image: Tensor, variant: int) -> Tensor:
        return _to_yiq(image)[:1].expand(3, -1, -1)

    def answer(self, hidden: Tensor) -> Tensor:
        patches = self.top(hidden).patches.transpose(1, 2)
        side = math.isqrt(int(patches.shape[2]))
        chroma: Tensor = self.head(patches.unflatten(2, (side, side)))
        return chroma

    def score(self, answers: Tensor, images: Tensor, variants: Tensor) -> Tensor:
        chroma = functional.interpolate(_to_yiq(images)[:, 1:], answers.shape[2:], mode="area")
        losses = (answers - 10 * chroma).square().mean(dim=(1, 2, 3))
        return torch.stack([losses, torch.full_like(losses, torch.nan)], dim=1)


TASKS = {"rotation": Rotation, "jigsaw": Jigsaw, "colourisation": Colourisation}


class _Solver(nn.Module):
    def __init__(self, stem: nn.Module, task: Pretext) -> None:
        super().__init__()
        self.stem, self.task = stem, task

    def forward(self, images: Tensor) -> Tensor:
        return self.task.answer(self.stem(images))


def loss_embedder(
    name: str,
    encoder: Encoder,
    images: Images,
    recipe: Recipe,
    *,
    device: torch.device,
    checkpoint: Path | None,
    progress: Progress,
) -> Embedder:
    """Train a copy of the encoder on the task. The embedder's rows are (loss, share right)."""
    schedule = schedule_for(recipe, encoder, len(images.usable()), device)
    is_int8 = precision_on(device, encoder) == "int8"
    stem, top = encoder.network.stem.resized(schedule.size), encoder.trainable_top()
    torch.manual_seed(recipe.seed)
    task = TASKS[name](top)
    if len(batches := Batches(images, encoder.size, recipe.seed, schedule)) > 1:
        run = training(
            task,
            batches,
            stem=frozen(stem, schedule.size, device, is_int8),
            recipe=recipe,
            schedule=schedule,
            checkpoint=checkpoint,
        )
        train([run], schedule, f"learning {name}", progress)
    solve = frozen(_Solver(stem, task), schedule.size, device, is_int8)

    def scores(images: Tensor, variant: int) -> Tensor:
        answers = solve(torch.stack([task.pose(image, variant) for image in images]))
        return task.score(answers, images, torch.full([len(images)], variant, device=images.device))

    def forward(images: Tensor) -> Tensor:
        small = functional.interpolate(images, schedule.size, mode="bilinear")
        return torch.stack([scores(small, variant) for variant in task.scored_variants]).mean(dim=0)

    return Embedder(forward, device)


def chance_warning(name: str, rows: Sequence[Floats] | Floats) -> str | None:
    """Log the task's accuracy. Cells have no "up", so rotation may never beat chance."""
    chance = 1 / TASKS[name].variants
    if chance == 1 or not len(rows):
        return None
    accuracy = float(np.mean([row[1] for row in rows]))
    summary = f"The {name} task is {accuracy:.0%} right, and chance is {chance:.0%}."
    log.info(summary)
    if accuracy > chance + 0.05:
        return None
    return (
        f"{summary} Its losses say little about these images: choose another pretext or strategy."
    )


def _to_yiq(images: Tensor) -> Tensor:
    return torch.einsum("ij,...jhw->...ihw", RGB_TO_YIQ.to(images.device), images)
