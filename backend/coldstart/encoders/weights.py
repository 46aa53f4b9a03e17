"""Pretrained timm models from the hub or a folder. Only safetensors are read, and no code."""

import json
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from coldstart.encoders.encoder import Blueprint
from coldstart.encoders.presets import PRESETS
from coldstart.errors import EncoderError

WEIGHTS = "model.safetensors"


def pretrained(name: str, size: int) -> tuple[Any, Blueprint]:
    """`name` is a timm name, `hf-hub:owner/name` or `local-dir:folder`."""
    kind, _, place = name.partition(":")
    if place:
        config = _read_config(_file(kind, place, "config.json"), name)
    else:
        config = _timm_config(name)
        kind, place = "hf-hub", config["pretrained_cfg"]["hf_hub_id"]
    known = config.get("pretrained_cfg", config)
    blueprint = Blueprint(
        config["architecture"],
        config.get("model_args", {}),
        list(known.get("mean", (0.485, 0.456, 0.406))),
        list(known.get("std", (0.229, 0.224, 0.225))),
    )
    return build(blueprint, size, _file(kind, place, WEIGHTS)), blueprint


def build(blueprint: Blueprint, size: int, weights: Path | None = None) -> Any:
    # Not create_model, through which a downloaded config could name a local file to load.
    if not timm.is_model(blueprint.architecture):
        raise EncoderError(f"timm has no architecture '{blueprint.architecture}'. Upgrade timm.")
    make = timm.models.model_entrypoint(blueprint.architecture)
    overlay = {"file": weights and str(weights), "custom_load": False}
    fixed = {"pretrained": bool(weights), "pretrained_cfg": None, "pretrained_cfg_overlay": overlay}
    arguments = blueprint.arguments | fixed | {"num_classes": 0}
    try:
        try:
            return make(**arguments | {"img_size": size})
        except TypeError:  # Convolutional networks take any size, and no such argument.
            return make(**arguments)
    except Exception as error:
        raise EncoderError(
            f"{blueprint.architecture} does not load at {size} px ({str(error)[:200]}). "
            f"Check image_size, and delete {weights or 'the file'} if it is damaged."
        ) from error


def _timm_config(name: str) -> dict[str, Any]:
    try:
        known = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        known = None
    if not known or not known.hf_hub_id:
        raise EncoderError(
            f"timm has no pretrained model '{name}'. The presets are {', '.join(PRESETS)}."
        )
    return {"architecture": name.partition(".")[0], "pretrained_cfg": known.to_dict()}


def _read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
        config["architecture"] = config["architecture"].partition(".")[0]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise EncoderError(
            f"{name} is not in timm's format: its config.json names no 'architecture'. "
            "Choose the timm copy of the model."
        ) from None
    return config


def _file(kind: str, place: str, name: str) -> Path:
    if kind == "local-dir":
        if not Path(place, name).is_file():
            raise EncoderError(f"{place} has no {name}. Pickled weights are never read.")
        return Path(place, name)
    if isinstance(cached := try_to_load_from_cache(place, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(place, name))
    except RemoteEntryNotFoundError:
        raise EncoderError(f"{place} has no {name}. Pickled weights are never read.") from None
    except Exception as error:
        reason = (
            error.response.status_code
            if isinstance(error, HfHubHTTPError)
            else type(error).__name__
        )
        raise EncoderError(
            f"The weights of {place} cannot be downloaded from huggingface.co ({reason}). "
            "Check the name, the network and free disk space, or use a local checkpoint."
        ) from error
