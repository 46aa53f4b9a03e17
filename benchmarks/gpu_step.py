"""SimCLR's images a second, beside lightly's stock pipeline: python benchmarks/gpu_step.py FOLDER

Both train ResNet-34 at 128 px on batches of 256, on whatever device is found.
"""

import os
import sys
import time
from itertools import islice
from pathlib import Path

import timm
import torch
from lightly.data import LightlyDataset
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import SimCLRTransform
from torch.utils.data import DataLoader, RandomSampler

from coldstart.encoders.checkpoint import load_encoder
from coldstart.encoders.devices import preferred_device
from coldstart.images.folder import find_images
from coldstart.items.folder import FolderImages
from coldstart.options import Recipe
from coldstart.pretraining.adapt import adapt

BATCH = 256
DEVICE = preferred_device("auto")
WARM_UP, STEPS = (40, 100) if DEVICE.type == "cuda" else (1, 2)


def rate(times: list[float]) -> float:
    return BATCH * STEPS / (times[-1] - times[-1 - STEPS])


def ours(folder: Path) -> float:
    recipe, times = Recipe.of({"preset": "paper", "pretrain_steps": WARM_UP + STEPS}), []
    images = FolderImages(folder, {path: path for path in find_images(folder)})
    adapt(
        load_encoder(recipe),
        images,
        recipe,
        device=DEVICE,
        work=None,
        progress=lambda _: times.append(time.perf_counter()),
    )
    return rate(times)


def stock(folder: Path) -> float:
    backbone = timm.create_model("resnet34.tv_in1k", pretrained=True, num_classes=0)
    model = torch.nn.Sequential(backbone, SimCLRProjectionHead(512, 512, 128)).to(DEVICE)
    optimiser, criterion = torch.optim.SGD(model.parameters(), 0.06, 0.9), NTXentLoss()
    images = LightlyDataset(str(folder), transform=SimCLRTransform(input_size=128))
    sampler = RandomSampler(images, num_samples=BATCH * (WARM_UP + STEPS))
    loader = DataLoader(images, BATCH, sampler=sampler, num_workers=os.cpu_count() or 1)
    times = []
    for views, _, _ in islice(loader, WARM_UP + STEPS):
        loss = criterion(*(model(view.to(DEVICE)) for view in views))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter())
    return rate(times)


if __name__ == "__main__":
    mine, theirs = ours(Path(sys.argv[1])), stock(Path(sys.argv[1]))
    print(f"{DEVICE}: {mine:.0f} images/s against {theirs:.0f}, {mine / theirs:.1f}x")
