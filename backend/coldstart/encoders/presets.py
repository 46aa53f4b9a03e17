"""What an encoder's name stands for. Imports no torch, so that settings are checked quickly."""

import difflib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from coldstart.errors import EncoderError, SettingError
from coldstart.options import Recipe

FORMAT = 2
METADATA_KEY = "coldstart"
OTHER_SIZE = 224

Precision = Literal["int8", "float"]
"""The arithmetic of a transformer. A head fitted in one gives other answers in the other."""
PRECISIONS: tuple[Precision, ...] = ("int8", "float")


@dataclass(frozen=True)
class Source:
    model: str
    """A timm name, `hf-hub:owner/name`, `local-dir:folder`, or the path of one of our files."""
    size: int
    licence: str = ""
    is_saved: bool = False
    is_adapted: bool = False


PRESETS = {
    "dinov2-small": Source("vit_small_patch14_dinov2.lvd142m", 168, "Apache-2.0"),
    "dinov2-base": Source("vit_base_patch14_dinov2.lvd142m", 168, "Apache-2.0"),
    "dino-small": Source("vit_small_patch16_224.dino", 192, "Apache-2.0"),
    "resnet18": Source("resnet18.a1_in1k", 128, "Apache-2.0"),
    "resnet34": Source("resnet34.tv_in1k", 128, "BSD-3-Clause"),
    "resnet50": Source("resnet50.a1_in1k", 160, "Apache-2.0"),
}


def is_local(name: str) -> bool:
    return bool(re.match(r"[./~\\]|[A-Za-z]:[/\\]|.*\.(safetensors|pth?|bin|ckpt)$", name))


def check_name(name: str) -> None:
    """Refuse what cannot be a preset, timm or hub name. Only loading tells whether it exists."""
    if name.lower() in PRESETS:
        return
    word = r"\w[\w.-]*"
    if not re.fullmatch(rf"[a-z][a-z0-9_]+(\.[\w.-]+)?|(hf[-_]hub:)?{word}/{word}", name, re.ASCII):
        close = difflib.get_close_matches(name.lower(), PRESETS, n=1)
        raise SettingError(
            f"encoder '{name}' is not a preset, a timm name or a hub name; "
            + (f"did you mean '{close[0]}'?" if close else f"the presets are {', '.join(PRESETS)}")
        )


def describe_encoder(recipe: Recipe) -> Source:
    name = recipe.encoder
    if preset := PRESETS.get(name.lower()):
        return Source(preset.model, recipe.image_size or preset.size, preset.licence)
    path = Path(name).expanduser()
    if (path / "config.json").is_file():
        return Source(f"local-dir:{path}", recipe.image_size or OTHER_SIZE)
    if is_local(name):
        saved = read_metadata(path)["encoder"]
        size = recipe.image_size or saved["size"]
        return Source(str(path), size, is_saved=True, is_adapted=saved["adapted"])
    check_name(name)
    model = "hf-hub:" + name.rpartition(":")[2] if "/" in name else name
    return Source(model, recipe.image_size or OTHER_SIZE)


def pretraining_method(recipe: Recipe) -> str:
    return recipe.pretrain or ("none" if describe_encoder(recipe).is_adapted else "simclr")


def read_metadata(path: Path) -> dict[str, Any]:
    """The description inside an encoder or a classifier bundle."""
    try:
        with safe_open(path, "numpy") as file:
            metadata: dict[str, Any] = json.loads((file.metadata() or {})[METADATA_KEY])
    except FileNotFoundError:
        raise EncoderError(f"{path} does not exist. Check the path.") from None
    except (OSError, SafetensorError, KeyError, ValueError):
        raise EncoderError(
            f"{path} is damaged, or was not written by `coldstart pretrain` or `coldstart export`. "
            "For other weights, give a folder with timm's config.json and model.safetensors."
        ) from None
    if metadata["format"] > FORMAT:
        raise EncoderError(f"{path} is from a newer release. Upgrade label-studio-coldstart.")
    return metadata


def identity(encoder: str) -> object:
    """A checkpoint that is replaced under the same name is another encoder."""
    path = Path(encoder).expanduser()
    weights = path / "model.safetensors" if path.is_dir() else path
    if encoder.lower() in PRESETS or not weights.exists():
        return encoder
    return path.name, weights.stat().st_size, weights.stat().st_mtime_ns
