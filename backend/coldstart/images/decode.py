"""From a file's bytes to upright RGB pixels, whatever its name says."""

import io
import os
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from coldstart.arrays import Pixels
from coldstart.errors import UnreadableImageError
from coldstart.images.depth import to_bytes
from coldstart.images.limits import check_bytes, check_pixels

PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
LARGE_BYTES = 2**24
NO_MEMORY = "there is too little memory to read it; close other programs, or cut it into tiles"
_one_large_file = threading.Lock()


def read_file(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(why_unopened(error)) from error
    except MemoryError:
        raise UnreadableImageError(NO_MEMORY) from None


def why_unopened(error: OSError) -> str:
    return f"the file cannot be opened ({error.strerror})"


def read_square(path: Path, size: int) -> Pixels:
    """Large files take turns, so that memory does not grow with the number of threads."""
    is_large = os.path.isfile(path) and path.stat().st_size > LARGE_BYTES
    with _one_large_file if is_large else nullcontext():
        return square(read_file(path), size)


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """An RGB image. A large JPEG is decoded at a smaller scale, down to `at_least` pixels."""
    try:
        image = _open(data, at_least)
        ImageOps.exif_transpose(image, in_place=True)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except UnreadableImageError:
        raise
    except MemoryError:
        raise UnreadableImageError(NO_MEMORY) from None
    except UnidentifiedImageError as error:
        raise UnreadableImageError(
            "it is not a JPEG, PNG, WebP, BMP, GIF, TIFF or DICOM image; replace or remove it"
        ) from error
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        raise UnreadableImageError(f"it cannot be decoded ({error}); save it again") from error


def square(data: bytes, size: int) -> Pixels:
    """(size, size, 3). The whole picture is squeezed in: a crop could cut off the finding."""
    return np.asarray(decode(data, 2 * size).resize((size, size), Image.Resampling.BICUBIC))


def _open(data: bytes, at_least: int | None) -> Image.Image:
    if data[128:132] == b"DICM":
        from coldstart.images.dicom import read_dicom

        return read_dicom(data)
    if data.startswith(TIFF_SIGNATURES):
        from coldstart.images.tiff import read_tiff

        return read_tiff(data)
    image = Image.open(io.BytesIO(data), formats=PILLOW_FORMATS)
    check_pixels(image.width * image.height)
    if at_least:
        image.draft(None, (at_least, at_least))
    if image.format == "PNG" and data[24] == 16:
        # Pillow keeps only the high byte of 16-bit colour, which blacks out 12-bit data.
        from imagecodecs import png_decode

        deep = Image.fromarray(to_bytes(png_decode(data)))
        deep.getexif().update(image.getexif())
        return deep
    return image
