"""Random views of a whole batch at once, on whatever device holds it.

A view is a function of an image and `DRAWS` uniform numbers. Processes that share the numbers
therefore make the same views that one process would.
"""

import math
import zlib

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coldstart.options import Recipe

DRAWS = 12
COLOUR_SHARE = 0.8
RGB_TO_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
YIQ_TO_RGB = RGB_TO_YIQ.inverse()


def augment(images: Tensor, draws: Tensor, recipe: Recipe, size: int) -> Tensor:
    """(n, 3, size, size) from (n, 3, any, any) images in 0..1 and (n, DRAWS) draws."""
    draws = draws.to(images.device)
    # In bfloat16, the sampling grid is too coarse.
    with torch.autocast(images.device.type, enabled=False):
        views = _crop_and_turn(images, draws[:, :6], recipe, size)
        if recipe.colour:
            views = _jitter(views, draws[:, 6:11], recipe.colour)
        return _blur(views, draws[:, 11] / recipe.blur) if recipe.blur else views


def draws_for(images: Tensor, views: int, seed: int) -> Tensor:
    """(n, views, DRAWS) numbers that follow from each image, wherever it is in a batch."""
    keys = (zlib.crc32(image.tobytes()) for image in images.contiguous().cpu().numpy())
    draws = [np.random.default_rng([seed, key]).random((views, DRAWS), np.float32) for key in keys]
    return torch.from_numpy(np.stack(draws))


def _crop_and_turn(images: Tensor, draws: Tensor, recipe: Recipe, size: int) -> Tensor:
    area, shape, turn, mirror, across, down = draws.T
    side = (recipe.crop + area * (1 - recipe.crop)).sqrt()
    stretch = ((2 * shape - 1) * min(0.075, 1 - recipe.crop)).exp()
    width, height = (side * stretch).clamp(max=1), (side / stretch).clamp(max=1)
    turn = {"any": turn, "quarter": (turn * 4).floor() / 4, "none": turn * 0}[recipe.rotation]
    cos, sin = (2 * math.pi * turn).cos(), (2 * math.pi * turn).sin()
    sense = torch.where((mirror < 0.5) & recipe.flip, -1.0, 1.0)
    top = [width * cos * sense, -height * sin, (2 * across - 1) * (1 - width)]
    bottom = [width * sin * sense, height * cos, (2 * down - 1) * (1 - height)]
    matrices = torch.stack(top + bottom, dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [len(images), 3, size, size], align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _jitter(views: Tensor, draws: Tensor, strength: float) -> Tensor:
    change = (2 * draws[:, 1:] - 1) * strength * (draws[:, :1] < COLOUR_SHARE)
    brightness, contrast, saturation = (1 + change[:, :3]).T
    hue = change[:, 3] * math.pi / 2
    cos, sin, zero = saturation * hue.cos(), saturation * hue.sin(), torch.zeros_like(hue)
    turn = torch.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos], dim=1).view(
        -1, 3, 3
    )
    mix = YIQ_TO_RGB.to(views.device) @ turn @ RGB_TO_YIQ.to(views.device)
    views = torch.einsum("nij,njhw->nihw", mix * brightness[:, None, None], views)
    mean = views.mean(dim=(1, 2, 3), keepdim=True)
    return torch.lerp(mean, views, contrast[:, None, None, None]).clamp(0, 1)


def _blur(views: Tensor, draws: Tensor) -> Tensor:
    """Gaussian, with a sigma of 0.1 to 2 pixels where the draw is under 1."""
    sigma = torch.where(draws < 1, 0.1 + 1.9 * draws, 0.01).repeat_interleave(3)
    taps = (-((torch.arange(-4, 5, device=views.device) / sigma[:, None]) ** 2) / 2).softmax(dim=1)
    planes = functional.pad(views.flatten(0, 1)[None], [4] * 4, mode="reflect")
    for kernel in (taps[:, None, None, :], taps[:, None, :, None]):
        planes = functional.conv2d(planes, kernel, groups=len(taps))
    return planes.view_as(views)
