"""The processes that share the work under torchrun. A lone one never imports torch here."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

Result = TypeVar("Result")
PATIENCE = timedelta(hours=12)
"""A process that has finished its share of a large pool waits for the slowest."""


def rank() -> int:
    return int(os.getenv("RANK", "0")) if size() > 1 else 0


def size() -> int:
    return int(os.getenv("WORLD_SIZE", "1"))


def join() -> None:
    if size() > 1:
        import torch
        from torch import distributed

        if not distributed.is_initialized():
            backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
            distributed.init_process_group(backend, timeout=PATIENCE)
            atexit.register(distributed.destroy_process_group)


def by_first(action: Callable[[], Result]) -> Result:
    """Once all have come this far, the first process acts alone. Each gets the result."""
    if size() == 1:
        return action()
    import torch
    from torch import distributed

    join()
    distributed.all_reduce(torch.zeros(1))
    shared: list[Any] = [action() if rank() == 0 else None]
    distributed.broadcast_object_list(shared, device=torch.device("cpu"))
    result: Result = shared[0]
    return result
