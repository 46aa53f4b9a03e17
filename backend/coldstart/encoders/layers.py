"""A timm model cut in two: a stem that stays frozen, and a top that pretraining adapts."""

import copy
import math
from typing import Any, NamedTuple, Self

import torch
from timm.layers.attention import Attention
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional


class Tokens(NamedTuple):
    summary: Tensor
    """(n, summary_width): what projection heads read."""
    patches: Tensor
    """(n, patches, width)."""
    pooled: list[Tensor]
    """(n, poolings, width) at each depth that is read: what features are made of."""


class Stem(nn.Module):
    """Normalises images in 0..1, and runs the first two thirds of a vision transformer."""

    def __init__(self, model: Any, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.model = model
        self.mean, self.std = (nn.Buffer(torch.tensor(v).view(1, -1, 1, 1)) for v in (mean, std))

    @property
    def has_blocks(self) -> bool:
        return self.model is not None

    def forward(self, images: Tensor) -> Tensor:
        hidden = (images - self.mean) / self.std
        if model := self.model:
            hidden = model.blocks(model.norm_pre(model._pos_embed(model.patch_embed(hidden))))
        return hidden

    def resized(self, size: int) -> "Stem":
        stem = copy.deepcopy(self)
        if stem.model:
            stem.model.set_input_size(img_size=size)
        return stem


class Top(nn.Module):
    width: int
    summary_width: int
    focus = 1.0
    """The share of an image's patches that a transformer's top reads."""

    def pool_input(self, hidden: Tensor) -> list[Tensor]:
        """Features of the stem's own output, which keep what pretraining learns to ignore."""
        return []


class TransformerTop(Top):
    def __init__(self, model: Any, first: int) -> None:
        super().__init__()
        self.blocks, self.norm = model.blocks[first:], model.norm
        self.prefix: int = model.num_prefix_tokens
        self.width, self.summary_width = model.embed_dim, 2 * model.embed_dim

    def forward(self, hidden: Tensor) -> Tokens:
        half = len(self.blocks) // 2
        middle = self.blocks[:half](self._focused(hidden) if self.focus < 1 else hidden)
        tokens = self.norm(self.blocks[half:](middle))
        pooled = [self._pool(self.norm(middle)), self._pool(tokens)]
        return Tokens(pooled[1][:, :2].flatten(1), tokens[:, self.prefix :], pooled)

    def train(self, mode: bool = True) -> Self:
        """On so few tokens, the backward pass of fused attention is far slower."""
        for module in self.modules():
            if type(module) is Attention:
                module.fused_attn = not mode  # type: ignore[misc]
        return super().train(mode)

    def pool_input(self, hidden: Tensor) -> list[Tensor]:
        return [self._pool(self.norm(hidden))]

    def _focused(self, hidden: Tensor) -> Tensor:
        """Only the patches to which the class token attends most in the first block.

        That halves the work, and what is left out is mostly background.
        """
        block, width = self.blocks[0], self.width
        heads, weight, bias = block.attn.num_heads, block.attn.qkv.weight, block.attn.qkv.bias
        with torch.no_grad():
            tokens = block.norm1(hidden)
            query = functional.linear(
                tokens[:, 0], weight[:width], None if bias is None else bias[:width]
            )
            keys = weight[width : 2 * width].view(heads, -1, width)
            probes = (query.view(-1, heads, 1, width // heads) @ keys).squeeze(2)
            scores = probes @ tokens[:, self.prefix :].transpose(1, 2) * block.attn.scale
            attention = scores.float().softmax(dim=2).mean(dim=1)
            places = attention.topk(math.ceil(self.focus * int(attention.shape[1]))).indices
        patches = hidden[:, self.prefix :].gather(1, places[:, :, None].expand(-1, -1, width))
        return torch.cat([hidden[:, : self.prefix], patches], dim=1)

    @property
    def can_focus(self) -> bool:
        attention = getattr(self.blocks[0], "attn", None)
        return self.prefix > 0 and type(attention) is Attention

    def _pool(self, tokens: Tensor) -> Tensor:
        patches = tokens[:, self.prefix :]
        mean = patches.mean(dim=1)
        return torch.stack(
            [tokens[:, 0] if self.prefix else mean, mean, patches.amax(dim=1)], dim=1
        )


class WholeTop(Top):
    """Any other timm model, all of which is adapted."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.width = self.summary_width = model.num_features

    def forward(self, hidden: Tensor) -> Tokens:
        output = self.model.forward_features(hidden)
        if output.ndim == 3:
            patches = output[:, getattr(self.model, "num_prefix_tokens", 0) :]
        elif getattr(self.model, "output_fmt", "NCHW") == "NHWC":
            patches = output.flatten(1, 2)
        else:
            patches = output.flatten(2).transpose(1, 2)
        mean = patches.mean(dim=1)
        return Tokens(mean, patches, [mean[:, None]])


def cut(model: Any, mean: list[float], std: list[float]) -> tuple[Stem, Top]:
    if type(model) is not VisionTransformer:
        return Stem(None, mean, std), WholeTop(model)
    first = len(model.blocks) - max(len(model.blocks) // 3, 1)
    top = TransformerTop(model, first)
    model.blocks, model.norm = model.blocks[:first], nn.Identity()
    return Stem(model, mean, std), top
