"""Checkpoints of a training run, as safetensors: loading one runs no code."""

import logging
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

from coldstart.files import replacing

FORMAT = 1
log = logging.getLogger(__name__)


def save(path: Path, model: nn.Module, optimiser: Optimizer, done: int) -> None:
    tensors = {f"model.{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    tensors |= {"format": torch.tensor(FORMAT), "done": torch.tensor(done)}
    with replacing(path) as scratch:
        save_file({name: value.contiguous() for name, value in tensors.items()}, scratch)


def load(path: Path, model: nn.Module, optimiser: Optimizer) -> int:
    """Restore both, and return the steps done: 0 if there is no usable checkpoint."""
    try:
        tensors = load_file(path)
        weights = {name: tensors[f"model.{name}"] for name in model.state_dict()}
        if tensors["format"] != FORMAT:
            return 0
    except FileNotFoundError:
        return 0
    except (SafetensorError, KeyError):
        log.warning("%s is damaged, so training starts again.", path)
        return 0
    model.load_state_dict(weights)
    saved = optimiser.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimiser."):
            _, index, name = key.split(".")
            saved["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(saved)
    return int(tensors["done"])
