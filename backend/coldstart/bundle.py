"""A whole classifier in one file: encoder, scaling, heads and class names."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from coldstart.arrays import Floats
from coldstart.encoders.checkpoint import load_encoder, save_encoder
from coldstart.encoders.devices import choose_device
from coldstart.encoders.embedding import feature_embedder
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.graphs import network_graph, over_a_batch, trace
from coldstart.encoders.presets import read_metadata
from coldstart.errors import EncoderError, InputError
from coldstart.files import replacing
from coldstart.geometry import scaling as rules
from coldstart.geometry.scaling import Scaling
from coldstart.heads.conditions import Condition, applicable
from coldstart.heads.head import Head
from coldstart.heads.labels import Label
from coldstart.items.folder import FolderImages
from coldstart.npz import allocate
from coldstart.options import Recipe
from coldstart.progress import Progress, Step, quiet

SCALING_ARRAYS = ("centre", "axes", "anchors")
HEAD_ARRAYS = ("weights", "biases", "counts")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    encoder: Encoder
    scaling: Scaling
    heads: Mapping[str, Head]
    """By the name of the question that each answers."""
    conditions: Mapping[str, Sequence[Condition]]
    """When each question is asked."""

    def label(
        self, folder: Path, paths: Sequence[str], progress: Progress = quiet, device: str = "auto"
    ) -> Iterator[tuple[str, str, Label, float]]:
        """Path, question, label and confidence for each readable image."""
        readable, features = self._embed(folder, paths, progress, device)
        inputs = self.scaling.inputs(features)
        chances = {question: head.probabilities(inputs) for question, head in self.heads.items()}
        labels = {question: head.decide(chances[question]) for question, head in self.heads.items()}
        asked = [
            applicable({question: own[row] for question, own in labels.items()}, self.conditions)
            for row in range(len(readable))
        ]
        for question, head in self.heads.items():
            for row, confidence in enumerate(head.confidence(chances[question]).tolist()):
                if question in asked[row]:
                    yield readable[row], question, labels[question][row], confidence

    def save(self, path: Path) -> None:
        arrays = {f"scaling.{name}": getattr(self.scaling, name) for name in SCALING_ARRAYS}
        for at, head in enumerate(self.heads.values()):
            arrays |= {f"head.{at}.{name}": getattr(head, name) for name in HEAD_ARRAYS}
        tensors = {
            k: torch.from_numpy(a.copy(order="C")) for k, a in arrays.items() if a is not None
        }
        save_encoder(self.encoder, path, tensors, {"heads": self._described_heads()})

    @classmethod
    def load(cls, path: Path) -> "Bundle":
        if not (described := read_metadata(path).get("heads")):
            raise EncoderError(f"{path} is an encoder with no head. Use `coldstart export`'s file.")
        with safe_open(path, "numpy") as file:
            names = [name for name in list(file.keys()) if not name.startswith("encoder.")]
            arrays = {name: file.get_tensor(name) for name in names}
        heads = {
            one["question"]: Head(
                tuple(one["classes"]),
                **{name: arrays[f"head.{at}.{name}"] for name in HEAD_ARRAYS},
                gives_sets=one["gives_sets"],
                is_multi_label=one["is_multi_label"],
            )
            for at, one in enumerate(described)
        }
        conditions = {
            one["question"]: [
                Condition(tuple(map(tuple, when["any_of"])), when["is_negated"])
                for when in one.get("conditions", ())
            ]
            for one in described
        }
        scaling = Scaling(*(arrays.get(f"scaling.{name}") for name in SCALING_ARRAYS))
        return cls(load_encoder(Recipe(encoder=str(path.resolve()))), scaling, heads, conditions)

    def save_onnx(self, path: Path) -> None:
        """From (n, 3, size, size) RGB images in 0..1 to one array of probabilities a question.

        The network keeps its precision, since the heads would answer otherwise in another.
        """
        encoder, outputs = self.encoder, [f"probabilities_{at}" for at in range(len(self.heads))]
        network = network_graph(encoder.network, encoder.size, encoder.is_int8)
        pooled = encoder.network(torch.zeros(1, 3, encoder.size, encoder.size))
        rest = onnx.compose.add_prefix(
            trace(_Graph(self), pooled, "features", outputs, batched=True),
            "head/",
            rename_inputs=False,
            rename_outputs=False,
        )
        first = over_a_batch(network) if encoder.is_int8 else network
        model = onnx.compose.merge_models(first, rest, [("pooled", "features")])
        described = {"format": 1, "size": encoder.size, "heads": self._described_heads()}
        onnx.helper.set_model_props(model, {"coldstart": json.dumps(described)})
        with replacing(path) as scratch:
            onnx.save(model, scratch, "protobuf")

    def _embed(
        self, folder: Path, paths: Sequence[str], progress: Progress, device: str
    ) -> tuple[list[str], Floats]:
        """The readable paths, and their features."""
        encoder, images = self.encoder, FolderImages(folder, {path: path for path in paths})
        embedder = feature_embedder(encoder, choose_device(device, encoder))
        readable: list[str] = []
        for item, row in embedder(images.stream(images.items, encoder.size)):
            if not readable:
                features = allocate((len(paths), len(row)))
            features[len(readable)] = row
            readable.append(item.name)
            progress(Step("embedding", len(readable), len(paths)))
        done = set(readable)
        failures = [
            f"{one.name}: {images.why_not(one)}" for one in images.items if one.name not in done
        ]
        if not readable:
            raise InputError(f"No image can be read. {failures[0]}.")
        for failure in failures:
            log.warning("Left out %s.", failure)
        return readable, features[: len(readable)]

    def _described_heads(self) -> list[dict[str, object]]:
        fields = ("classes", "gives_sets", "is_multi_label")
        return [
            {"question": question, "conditions": [c._asdict() for c in self.conditions[question]]}
            | {name: getattr(head, name) for name in fields}
            for question, head in self.heads.items()
        ]


class _Graph(nn.Module):
    """All that follows the network, in the operations that ONNX can trace."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        self._bundle = bundle

    def forward(self, pooled: Tensor) -> list[Tensor]:
        inputs, scaling = self._bundle.encoder.reduce(pooled), self._bundle.scaling
        if scaling.anchors is not None:
            centre, axes, anchors = (torch.tensor(getattr(scaling, n)) for n in SCALING_ARRAYS)
            inputs = functional.normalize((inputs - centre) @ axes)
            if count := rules.neighbour_count(scaling.anchors.shape[0]):
                closeness, nearest = (inputs @ anchors.T).topk(count + 1)
                weights = (rules.SHARPNESS * closeness[:, 1:]).softmax(dim=1)
                inputs = inputs + (weights[:, None] @ anchors[nearest[:, 1:]])[:, 0]
            inputs = rules.INPUT_LENGTH * functional.normalize(inputs)
        outputs = []
        for head in self._bundle.heads.values():
            logits = inputs @ torch.tensor(head.weights.T) + torch.tensor(head.biases)
            outputs.append(logits.sigmoid() if head.is_multi_label else logits.softmax(dim=1))
        return outputs
