"""Running a frozen network as fast as the hardware allows."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from coldstart.encoders.devices import CPU
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.graphs import network_graph
from coldstart.encoders.presets import Precision

Forward = Callable[[Tensor], Tensor]


def precision_on(device: torch.device, encoder: Encoder) -> Precision:
    """The quickest. On a CPU, a transformer runs nearly twice as fast in int8."""
    return "int8" if device == CPU and encoder.is_transformer else "float"


def frozen(network: nn.Module, size: int, device: torch.device, is_int8: bool) -> Forward:
    """From (n, 3, size, size) images on `device` to the network's output, with no gradients."""
    if is_int8:
        return _int8(network, size)
    network = (network if device == CPU else copy.deepcopy(network)).eval().to(device)

    def forward(images: Tensor) -> Tensor:
        with torch.no_grad():
            output: Tensor = network(images.contiguous(memory_format=torch.channels_last))
        return output.float()

    return forward


def _int8(network: nn.Module, size: int) -> Forward:
    """Always on the CPU."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    graph = network_graph(network, size, is_int8=True).SerializeToString()
    session = onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"])
    threads = ThreadPoolExecutor(torch.get_num_threads())

    def forward(images: Tensor) -> Tensor:
        singles = images.float().cpu().contiguous().numpy()[:, None]
        outputs = threads.map(lambda image: session.run(None, {"images": image})[0], singles)
        return torch.from_numpy(np.concatenate(list(outputs))).to(images.device)

    return forward
