"""Networks as ONNX graphs."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import ModelProto, NodeProto, helper, numpy_helper
from torch import Tensor, nn

WEIGHT_STEPS = 64
"""Each side of zero. Seven-bit weights cannot overflow the multiply-add of CPUs without VNNI."""


def trace(
    module: nn.Module, example: Tensor, source: str, outputs: list[str], batched: bool
) -> ModelProto:
    with warnings.catch_warnings(), torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (example,),
            file := Path(folder, "traced.onnx"),
            input_names=[source],
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in [source, *outputs]} if batched else None,
            opset_version=20,
            dynamo=False,  # Several times quicker to export, which the first queue waits for.
        )
        return onnx.load(file)


def network_graph(network: nn.Module, size: int, is_int8: bool) -> ModelProto:
    """From `images` to `pooled`. In int8 it takes one image at a time.

    Activations are rounded to steps of their range in a call. With one image a call, its features
    do not depend on which images came with it.
    """
    model = trace(network, torch.zeros(1, 3, size, size), "images", ["pooled"], not is_int8)
    if is_int8:
        _quantise(model.graph)
    return model


def over_a_batch(model: ModelProto) -> ModelProto:
    """A graph that runs an int8 `model` on each image of a batch.

    It first rounds the input to 255ths. In int8, even the last bit of a pixel changes the result.
    """
    (images,), (pooled,) = model.graph.input, model.graph.output
    body = onnx.compose.add_prefix_graph(model.graph, "one/")
    nodes = [
        helper.make_node("Mul", [images.name, "white"], ["levels"]),
        helper.make_node("Round", ["levels"], ["whole_levels"]),
        helper.make_node("Div", ["whole_levels", "white"], ["exact"]),
        helper.make_node("Unsqueeze", ["exact", "second_axis"], ["singles"]),
        helper.make_node("Scan", ["singles"], ["stacked"], body=body, num_scan_inputs=1),
        helper.make_node("Squeeze", ["stacked", "second_axis"], [pooled.name]),
    ]
    axis = numpy_helper.from_array(np.array([1], np.int64), "second_axis")
    white = numpy_helper.from_array(np.array(255, np.float32), "white")
    graph = helper.make_graph(nodes, "batch", [images], [pooled], [axis, white])
    for end in (*graph.input, *graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _quantise(graph: onnx.GraphProto) -> None:
    """The arithmetic of ONNX Runtime's `quantize_dynamic`, which takes seconds longer.

    Stored heads were fitted to exactly this rounding, and any other changes some of their answers.
    """
    matrices = {one.name: one for one in graph.initializer if len(one.dims) == 2}
    nodes: list[NodeProto] = []
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        weights = numpy_helper.to_array(matrices[node.input[1]])
        steps = np.abs(weights).max(axis=0) / np.float32(WEIGHT_STEPS)
        steps[steps < np.finfo(np.float32).tiny] = 1
        stored = {"w": np.rint(weights / steps).astype(np.int8), "w_step": steps}
        stored["w_zero"] = np.zeros(len(steps), np.int8)
        graph.initializer.extend(
            numpy_helper.from_array(array, f"{node.name}/{name}") for name, array in stored.items()
        )
        nodes += _integer_product(node)
    used = {name for node in nodes for name in node.input}
    kept = [one for one in graph.initializer if one.name in used]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes)
    graph.initializer.extend(kept)


def _integer_product(product: NodeProto) -> list[NodeProto]:
    names = {"in": product.input[0], "out": product.output[0]}

    def node(kind: str, inputs: str, outputs: str) -> NodeProto:
        ends = ([names.get(n, f"{product.name}/{n}") for n in s.split()] for s in (inputs, outputs))
        return helper.make_node(kind, next(ends), next(ends))

    cast = node("Cast", "sums", "float_sums")
    cast.attribute.append(helper.make_attribute("to", onnx.TensorProto.FLOAT))
    return [
        node("DynamicQuantizeLinear", "in", "x x_step x_zero"),
        node("MatMulInteger", "x w x_zero w_zero", "sums"),
        cast,
        node("Mul", "x_step w_step", "step"),
        node("Mul", "float_sums step", "out"),
    ]
