"""An encoder: images in 0..1 to features."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from coldstart.encoders.layers import Stem, Top, TransformerTop
from coldstart.encoders.presets import Precision


@dataclass(frozen=True)
class Blueprint:
    """All that timm needs to build the model again."""

    architecture: str
    arguments: dict[str, Any]
    mean: list[float]
    std: list[float]


class Network(nn.Module):
    """One stem under one or more tops. Gives (n, depths, poolings, width)."""

    def __init__(self, stem: Stem, tops: Sequence[Top]) -> None:
        super().__init__()
        self.stem, self.tops = stem, nn.ModuleList(tops)

    @property
    def top(self) -> Top:
        last: Any = self.tops[-1]
        return last  # type: ignore[no-any-return]

    def forward(self, images: Tensor) -> Tensor:
        hidden = self.stem(images)
        depths = [pooled for top in self.tops for pooled in top(hidden).pooled]
        return torch.stack([*self.top.pool_input(hidden), *depths], dim=1)


class Encoder(nn.Module):
    def __init__(
        self,
        network: Network,
        blueprint: Blueprint,
        size: int,
        is_adapted: bool = False,
        basis: Tensor | None = None,
        precision: Precision | None = None,
    ) -> None:
        super().__init__()
        self.network, self.blueprint, self.size = network, blueprint, size
        self.is_adapted, self.precision = is_adapted, precision
        """`precision` is None until something has been fitted to the encoder's features."""
        self.basis = None if basis is None else nn.Buffer(basis.contiguous())
        self.requires_grad_(False).eval()

    @property
    def is_transformer(self) -> bool:
        return self.network.stem.has_blocks

    @property
    def is_int8(self) -> bool:
        return self.is_transformer and self.precision == "int8"

    def in_precision(self, precision: Precision) -> "Encoder":
        return Encoder(
            self.network, self.blueprint, self.size, self.is_adapted, self.basis, precision
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.reduce(self.network(images))

    def reduce(self, pooled: Tensor) -> Tensor:
        """The network's output as one short row an image."""
        if self.basis is not None:
            return pooled.flatten(1) @ self.basis.to(pooled.device)
        if self.is_transformer:
            class_tokens, strongest = pooled[:, :, 0], pooled[:, :, 2].mean(dim=1, keepdim=True)
            return functional.normalize(torch.cat([class_tokens, strongest], 1), dim=2).flatten(1)
        return pooled.flatten(1)

    def trainable_top(self, focus: float = 1) -> Top:
        top = copy.deepcopy(self.network.top).requires_grad_(True)
        if isinstance(top, TransformerTop):
            top.norm.requires_grad_(False)  # The stem's features share it.
            top.focus = focus if top.can_focus else 1
        return top
