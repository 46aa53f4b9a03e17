"""Choosing the hardware, and joining the other processes under torchrun."""

import atexit
import functools
import os

import torch
from torch import distributed


@functools.cache
def device() -> torch.device:
    """CUDA, else Apple's MPS, else the CPU. The first call joins torchrun's process group."""
    several = int(os.getenv("WORLD_SIZE", "1")) > 1
    chosen = torch.device("cpu")
    if torch.cuda.is_available():
        chosen = torch.device("cuda", int(os.getenv("LOCAL_RANK", "0")))
        torch.cuda.set_device(chosen)
    elif torch.backends.mps.is_available() and not several:
        chosen = torch.device("mps")
    if several and not distributed.is_initialized():
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    return chosen


def world() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    device()
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def half_precision() -> torch.autocast:
    fast = device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if fast else "cpu", torch.bfloat16, enabled=fast)


def is_out_of_memory(error: RuntimeError) -> bool:
    # MPS raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
