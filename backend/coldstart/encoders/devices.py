"""Choosing the hardware."""

import copy
import logging
import os

import torch

from coldstart import team
from coldstart.encoders.encoder import Encoder
from coldstart.errors import DeviceError

CPU = torch.device("cpu")
log = logging.getLogger(__name__)


def choose_device(wanted: str, encoder: Encoder) -> torch.device:
    """The `device` setting's, if the encoder gets through one forward pass there."""
    if (device := preferred_device(wanted)) == CPU:
        return device
    try:
        try_out(device, encoder)
    except DeviceError as error:
        return give_up(wanted, error)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def preferred_device(wanted: str) -> torch.device:
    if wanted == "auto":
        has_mps = torch.backends.mps.is_available() and team.size() == 1
        wanted = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    return torch.device(f"cuda:{os.getenv('LOCAL_RANK', '0')}" if wanted == "cuda" else wanted)


def try_out(device: torch.device, encoder: Encoder) -> None:
    try:
        images = torch.zeros(1, 3, encoder.size, encoder.size, device=device)
        copy.deepcopy(encoder).to(device)(images).cpu()
    except (RuntimeError, AssertionError) as error:  # The second from a wheel without CUDA.
        raise failure_of(device, error) from None


def failure_of(device: torch.device, error: Exception) -> DeviceError:
    reason = str(error).strip().partition("\n")[0].partition(". ")[0][:120].rstrip(".")
    return DeviceError(
        f"The device {device} cannot be used ({reason}). Free its memory, install a PyTorch that "
        "supports it, or set device to cpu."
    )


def give_up(wanted: str, error: DeviceError) -> torch.device:
    """The CPU, unless the device was asked for by name, or other processes count on it."""
    if wanted != "auto" or team.size() > 1:
        raise error from None
    log.warning("%s The CPU does the work meanwhile.", error)
    return CPU


def half_precision(device: torch.device) -> torch.autocast:
    """For training, where the hardware has bfloat16. Features are never made under it."""
    if device.type == "cuda":
        is_fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_fast = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type if is_fast else "cpu", torch.bfloat16, enabled=is_fast)


def is_out_of_memory(error: RuntimeError) -> bool:
    # MPS raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
