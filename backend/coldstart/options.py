"""The settings of the learning. Projects, commands and the Python API use the same names."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from coldstart.errors import SettingError

STRATEGY_NAMES = (
    "adaptive-fps",
    "fps",
    "random",
    "closest",
    "furthest",
    "closest-furthest",
    "cold-paws",
    "typiclust",
    "uncertainty-herding",
    "pt4al",
)
PRETEXT_TASKS = ("rotation", "jigsaw", "colourisation")
PAPER = {"encoder": "resnet34", "strategy": "fps", "rotation": "quarter", "crop": 0.08, "blur": 0.5}


class Checked(BaseModel):
    """Settings read as people type them, with errors that name the setting."""

    # Defaults are validated too, so that 0 and 0.0 name the same cached features.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, validate_default=True)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        tidy: dict[str, Any] = {}
        for key, value in values.items():
            name = setting_name(key)
            if name not in cls.model_fields:
                close = difflib.get_close_matches(name, cls.model_fields, n=1)
                known = ", ".join(cls.model_fields)
                hint = f"did you mean '{close[0]}'?" if close else f"the settings are {known}"
                raise SettingError(f"unknown setting '{key}': {hint}")
            if isinstance(value, str):
                value = value.strip()
                if name not in ("encoder", "features"):  # File and hub names keep their case.
                    value = value.lower()
            if value is not None and tidy.setdefault(name, value) != value:
                raise SettingError(f"{name} is given twice with different values: keep one")
        try:
            return cls(**tidy)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise SettingError(f"{problem['loc'][0]} {reason}, not {problem['input']!r}") from None


class Recipe(Checked):
    """How images become features."""

    preset: Literal["default", "paper"] = Field(
        "default", description="'paper' is the cold-start paper's whole recipe."
    )
    encoder: str = Field(
        "dinov2-small", min_length=1, description="A preset, a timm or hub name, or a checkpoint."
    )
    image_size: int | None = Field(
        None, ge=28, le=1024, description="Side in pixels at which images are embedded."
    )
    pretrain: Literal["simclr", "swav", "dino", "none"] | None = Field(
        None, description="simclr, unless the encoder came from `coldstart pretrain`."
    )
    pretrain_steps: int | None = Field(
        None, ge=1, le=10**7, description="Training steps. The default depends on the hardware."
    )
    rotation: Literal["any", "quarter", "none"] = Field(
        "any", description="Turns that do not change an image's class."
    )
    flip: bool = Field(True, description="Mirroring does not change an image's class.")
    colour: float = Field(0.4, ge=0, le=1, description="Strength of colour jitter; 0 is off.")
    crop: float = Field(
        0.4, gt=0, le=1, description="Smallest share of an image that a view keeps."
    )
    blur: float = Field(0, ge=0, le=1, description="Share of views that are blurred.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same result.")
    device: str = Field(
        "auto", description="cpu, cuda, cuda:1 or mps. auto takes a GPU that works."
    )

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
            raise ValueError("should be auto, cpu, cuda, cuda:1 or mps")
        return name

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("preset") != "paper":
            return values
        return {key: value for key, value in PAPER.items() if key in cls.model_fields} | values


class Options(Recipe):
    """The recipe, and how features become a queue and predictions."""

    strategy: str = Field("adaptive-fps", description="How images are picked.")
    head: Literal["soup", "fast", "medium", "slow"] = Field(
        "soup", description="The soup, or its single member of that learning rate."
    )
    clusters: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="k of the k-means strategies; by default from the budget.",
    )
    pretext: str = Field(
        "rotation", description="PT4AL's task: rotation, jigsaw, colourisation, or several with +."
    )
    cycle: int = Field(10, ge=1, description="PT4AL's labels per cycle.")
    loss_order: Literal["high-first", "low-first"] = Field(
        "high-first", description="The order of PT4AL's batches."
    )
    batch_pick: Literal["confidence", "entropy", "balanced"] = Field(
        "confidence", description="How PT4AL picks within a batch."
    )

    @field_validator("strategy")
    @classmethod
    def _known_strategy(cls, name: str) -> str:
        name = re.sub(r"[\s_/]+", "-", name)
        if name not in STRATEGY_NAMES:
            raise ValueError(f"should be one of {', '.join(STRATEGY_NAMES)}")
        return name

    @field_validator("pretext", mode="before")
    @classmethod
    def _known_tasks(cls, given: object) -> str:
        text = "+".join(map(str, given)).lower() if isinstance(given, list) else str(given)
        tasks = set(re.split(r"[\s+,]+", text.replace("colorization", "colourisation")))
        if not tasks <= set(PRETEXT_TASKS):
            raise ValueError(f"should be {', '.join(PRETEXT_TASKS)}, or several joined with +")
        return "+".join(sorted(tasks))

    @property
    def pretext_tasks(self) -> list[str]:
        """The tasks whose losses the strategy needs."""
        return self.pretext.split("+") if self.strategy == "pt4al" else []


def setting_name(typed: object) -> str:
    return re.sub(r"[\s-]+", "_", str(typed).strip().lower()).replace("color", "colour")


def fields_of(model: type[Checked], settings: Checked) -> dict[str, Any]:
    """The part of `settings` that `model` knows."""
    return settings.model_dump(include=set(model.model_fields))
