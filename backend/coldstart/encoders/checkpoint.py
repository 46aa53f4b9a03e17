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

    metadata, tensors = read_metadata(Path(source.model)), load_file(source.model)
    saved = metadata["encoder"]
    if metadata["format"] == 1:  # All that release 0.1 fitted on a CPU was fitted in int8.
        saved["precision"] = "int8" if saved["adapted"] or "heads" in metadata else None
        saved["focus"] = 1
    if _checksum(tensors, "encoder.") != saved["checksum"]:
        raise EncoderError(f"{source.model} is damaged. Copy it again, or make it again.")
    blueprint = Blueprint(**saved["blueprint"])
    stem, top = cut(build(blueprint, saved["size"]), blueprint.mean, blueprint.std)
    top.focus = saved["focus"]
    network = Network(stem, [copy.deepcopy(top) for _ in range(saved["tops"])])
    network.load_state_dict(
        {key: tensors[f"encoder.network.{key}"] for key in network.state_dict()}
    )
    if source.size != saved["size"]:
        network.stem = stem.resized(source.size)
    basis = tensors.get("encoder.basis")
    return Encoder(network, blueprint, source.size, saved["adapted"], basis, saved["precision"])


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
        "focus": encoder.network.top.focus,
        "adapted": encoder.is_adapted,
        "precision": encoder.precision,
        "checksum": _checksum(tensors, "encoder."),
    }
    metadata = {"format": FORMAT, "encoder": described, **(more_metadata or {})}
    with replacing(path) as scratch:
        save_file(
            {**tensors, **(more_tensors or {})}, scratch, {METADATA_KEY: json.dumps(metadata)}
        )


def fingerprint(encoder: Encoder) -> str:
    """Equal for encoders that give equal features."""
    suffix = "-float" if encoder.is_transformer and not encoder.is_int8 else ""
    return f"{_checksum(encoder.state_dict(), '')}-{encoder.size}{suffix}"


def _checksum(tensors: Mapping[str, Tensor], prefix: str) -> str:
    running = hashlib.sha256()
    for name in sorted(name for name in tensors if name.startswith(prefix)):
        running.update(tensors[name].cpu().numpy().tobytes())
    return running.hexdigest()[:20]
