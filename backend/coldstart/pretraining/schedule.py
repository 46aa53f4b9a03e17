"""How long and how hard to train, by preset and hardware."""

from dataclasses import dataclass, replace

import torch

from coldstart.encoders.encoder import Encoder
from coldstart.options import Recipe

# Steps and pairs a step. Ten times the CPU's steps add almost nothing to a pretrained encoder.
SHORT_RUNS = {"cpu": (120, 32), "mps": (240, 64), "cuda": (400, 128)}
# Epochs, batch and learning rate.
PAPER_RUNS = {"simclr": (100, 256, 0.06), "swav": (400, 1024, 1e-3), "dino": (400, 512, 0.1)}
TRAINING_PATCHES = 8


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    size: int
    device: torch.device
    rate: float = 1e-4
    head_rate: float = 1e-3
    warm_up: float = 0.1
    temperature: float = 0.15
    uses_sgd: bool = False


def schedule_for(recipe: Recipe, encoder: Encoder, images: int, device: torch.device) -> Schedule:
    size = encoder.size // 2 * 2
    if recipe.preset == "paper":
        epochs, batch, rate = PAPER_RUNS.get(recipe.pretrain or "", PAPER_RUNS["simclr"])
        steps = recipe.pretrain_steps or epochs * max(images // batch, 1)
        return Schedule(
            steps, batch, size, device, rate, rate, warm_up=0, temperature=0.5, uses_sgd=True
        )
    steps, batch = SHORT_RUNS[device.type]
    schedule = Schedule(recipe.pretrain_steps or steps, batch, size, device)
    if transformer := encoder.network.stem.model:
        # What it learns on a small grid of patches holds on the larger one used for embedding.
        size = min(size, TRAINING_PATCHES * transformer.patch_embed.patch_size[0])
        return replace(schedule, size=size)
    return schedule
