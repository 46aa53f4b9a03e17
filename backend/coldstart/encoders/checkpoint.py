"""Loading the encoder that a recipe names, and saving one as a single safetensors file."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from coldstart.encoders.encoder import Blueprint, Encoder, Network
from coldstart.encoders.layers import cut
from coldstart.encoders.presets import FORMAT, METADATA_KEY, describe_encoder, read_metadata
from coldstart.encoders.weights import build, pretrained
from coldstart.errors import EncoderError
from coldstart.files import replacing
from coldstart.options import Recipe


def load_encoder(recipe: Recipe) -> Encoder:
    source = describe_encoder(recipe)
    if not source.is_saved:
        model, blueprint = pretrained(source.model, source.size)
        stem, top = cut(model, blueprint.mean, blueprint.std)
        return Encoder(Network(stem, [top]), blueprint, source.size)

    saved, tensors = read_metadata(Path(source.model))["encoder"], load_file(source.model)
    if _checksum(tensors, "encoder.") != saved["checksum"]:
        raise EncoderError(f"{source.model} is damaged. Copy it again, or make it again.")
    blueprint = Blueprint(**saved["blueprint"])
    stem, top = cut(build(blueprint, saved["size"]), blueprint.mean, blueprint.std)
    network = Network(stem, [copy.deepcopy(top) for _ in range(saved["tops"])])
    network.load_state_dict(
        {key: tensors[f"encoder.network.{key}"] for key in network.state_dict()}
    )
    if source.size != saved["size"]:
        network.stem = stem.resized(source.size)
    return Encoder(network, blueprint, source.size, saved["adapted"], tensors.get("encoder.basis"))


def save_encoder(
    encoder: Encoder,
    path: Path,
    more_tensors: Mapping[str, Tensor] | None = None,
    more_metadata: Mapping[str, Any] | None = None,
) -> None:
    tensors = {
        f"encoder.{key}": one.cpu().contiguous() for key, one in encoder.state_dict().items()
    }
    described = {
        "blueprint": asdict(encoder.blueprint),
        "size": encoder.size,
        "tops": len(encoder.network.tops),
        "adapted": encoder.is_adapted,
        "checksum": _checksum(tensors, "encoder."),
    }
    metadata = {"format": FORMAT, "encoder": described, **(more_metadata or {})}
    with replacing(path) as scratch:
        save_file(
            {**tensors, **(more_tensors or {})}, scratch, {METADATA_KEY: json.dumps(metadata)}
        )


def fingerprint(encoder: Encoder) -> str:
    """Equal for encoders that give equal features."""
    return f"{_checksum(encoder.state_dict(), '')}-{encoder.size}"


def _checksum(tensors: Mapping[str, Tensor], prefix: str) -> str:
    running = hashlib.sha256()
    for name in sorted(name for name in tensors if name.startswith(prefix)):
        running.update(tensors[name].cpu().numpy().tobytes())
    return running.hexdigest()[:20]
