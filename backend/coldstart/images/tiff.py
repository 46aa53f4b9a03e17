"""TIFF files, which Pillow cannot read at every depth and layout."""

import io
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image

from coldstart.images.depth import to_bytes
from coldstart.images.limits import check_pixels


def read_tiff(data: bytes) -> Image.Image:
    """The first plane. Up to three named channels become red, green and blue."""
    # tifffile's objects refer to each other, so they would hold the bytes until garbage collection.
    with io.BytesIO(data) as stream, tifffile.TiffFile(stream) as file:
        series, page = file.series[0], file.pages.first
        planes = _channel_planes(series)
        check_pixels(page.size * len(planes) // min(page.samplesperpixel, 4))
        samples = np.dstack(
            [_channels_last(file.asarray(key=plane, series=0), page.axes) for plane in planes]
        )
        kind = tifffile.PHOTOMETRIC(page.photometric).name
        if kind == "PALETTE" and page.colormap is not None:
            samples, kind = to_bytes(page.colormap.T)[samples[..., 0]], "RGB"
        else:
            samples = to_bytes(samples, page.bitspersample)
        if kind == "MINISWHITE":
            samples = np.dstack([255 - samples[..., 0], samples[..., 1:]])
        alpha = any(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
        orientation = page.tags.valueof("Orientation", 1)
        # The JPEG decoder has already turned YCbCr into RGB.
        luma = kind == "YCBCR" and page.compression != tifffile.COMPRESSION.JPEG

    height, width, channels = samples.shape
    if kind == "SEPARATED":
        mode = "CMYK"
    elif channels == 1:
        mode = "L"
    elif alpha and channels == (4 if kind == "RGB" else 2):
        mode = "RGBA" if kind == "RGB" else "LA"
    else:
        mode = "RGB"
        samples = np.pad(samples, ((0, 0), (0, 0), (0, max(0, 3 - channels))))
    image = Image.frombytes(
        "YCbCr" if luma else mode, (width, height), samples[..., : len(mode)].tobytes()
    )
    image.getexif()[ExifTags.Base.Orientation] = int(orientation)
    return image


def _channel_planes(series: tifffile.TiffPageSeries) -> list[int]:
    """Page numbers of the first three channels, where channels are stored as pages."""
    outer = series.axes[: -len(series.keyframe.axes)]
    if "C" not in outer:
        return [0]
    axis = outer.index("C")
    stride = int(np.prod(series.shape[axis + 1 : len(outer)]))
    return [channel * stride for channel in range(min(series.shape[axis], 3))]


def _channels_last(plane: NDArray[Any], axes: str) -> NDArray[Any]:
    return np.moveaxis(plane, 0, -1) if axes.startswith("S") else plane
