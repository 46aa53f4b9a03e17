"""Running a frozen network as fast as the hardware allows."""

import logging
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from coldstart.encoders.devices import device, half_precision

Forward = Callable[[Tensor], Tensor]


def frozen(network: nn.Module, size: int, is_transformer: bool) -> Forward:
    """A function from (n, 3, size, size) images to the network's output, with no gradients."""
    network.eval().to(device())
    if is_transformer and device().type == "cpu":
        return _int8(network, size)

    def forward(images: Tensor) -> Tensor:
        with torch.no_grad(), half_precision():
            output: Tensor = network(images.contiguous(memory_format=torch.channels_last))
        return output.float()

    return forward


def write_onnx(
    network: nn.Module, size: int, path: Path, outputs: list[str], batched: bool
) -> None:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, size, size),),
            path,
            input_names=["images"],
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in ["images", *outputs]} if batched else None,
            opset_version=20,
            dynamo=False,  # Several times quicker to export, which the first queue waits for.
        )


def _int8(network: nn.Module, size: int) -> Forward:
    """Nearly twice as fast as float32.

    Activations are quantised by their range in a call. So each image gets a call of its own,
    and its features do not depend on which images came with it.
    """
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    with tempfile.TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        write_onnx(network, size, exact, ["output"], batched=False)
        logging.root.addFilter(_without_advice)
        # Seven-bit weights cannot overflow the multiply-add of CPUs without VNNI.
        quantize_dynamic(exact, rounded, ["MatMul"], per_channel=True, reduce_range=True)
        session = onnxruntime.InferenceSession(rounded, settings, ["CPUExecutionProvider"])
    threads = ThreadPoolExecutor(torch.get_num_threads())

    def forward(images: Tensor) -> Tensor:
        singles = images.contiguous().numpy()[:, None]
        outputs = threads.map(lambda image: session.run(None, {"images": image})[0], singles)
        return torch.from_numpy(np.concatenate(list(outputs)))

    return forward


def _without_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname
