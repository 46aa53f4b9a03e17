"""Arrays that stay on disk when they are large."""

import struct
import tempfile
import zipfile
from typing import BinaryIO

import numpy as np

from coldstart.arrays import Floats

MAPPED_BYTES = 2**28


def allocate(shape: tuple[int, ...]) -> Floats:
    if 4 * np.prod(shape) < MAPPED_BYTES:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=shape)


def read_floats(
    file: BinaryIO, arrays: np.lib.npyio.NpzFile, name: str, map_from: int | None = None
) -> Floats:
    """Mapped, from `map_from` bytes on. NumPy itself does not map arrays inside an .npz."""
    with zipfile.ZipFile(file) as archive:
        member = archive.getinfo(f"{name}.npy")
    if member.file_size < (map_from or MAPPED_BYTES) or member.compress_type != zipfile.ZIP_STORED:
        return np.asarray(arrays[name])
    file.seek(member.header_offset + 26)  # To the lengths of the name and the extra field.
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    np.lib.format.read_magic(file)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind != "f":
        raise ValueError(name)
    return np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")
