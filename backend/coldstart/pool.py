"""A folder's features, in memory and as an .npz file."""

import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.errors import InputError
from coldstart.files import replacing

FORMAT = 1
MAPPED_BYTES = 2**28
"""Arrays larger than this stay on disk."""


@dataclass(frozen=True)
class Pool:
    paths: list[str]
    """Relative to the folder, with forward slashes."""
    features: Floats
    """(images, width)."""
    encoder: str = ""
    """A fingerprint of the encoder that made the features."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each unreadable image has no row."""
    views: Floats | None = None
    """(images, views, width): features of augmented copies, for the `paper` preset's head."""
    losses: Floats | None = None
    """(images, pretext tasks), for the `pt4al` strategy."""

    def take(self, rows: Sequence[int] | Rows) -> "Pool":
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            features=self.features[rows],
            views=None if self.views is None else self.views[rows],
            losses=None if self.losses is None else self.losses[rows],
        )

    def save(self, path: Path | str) -> None:
        optional = {"views": self.views, "losses": self.losses}
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(
                file,
                allow_pickle=False,
                format=FORMAT,
                paths=np.array(self.paths, dtype=str),
                features=self.features,
                encoder=self.encoder,
                left_out=np.array(list(self.left_out.items()), dtype=str),
                **{name: array for name, array in optional.items() if array is not None},
            )

    @classmethod
    def load(cls, path: Path | str) -> "Pool":
        try:
            with open(path, "rb") as file, np.load(file) as arrays:
                if arrays["format"] <= FORMAT:
                    return cls(
                        arrays["paths"].tolist(),
                        _mapped(Path(path), arrays, "features"),
                        str(arrays["encoder"]),
                        dict(arrays["left_out"].tolist()),
                        _mapped(Path(path), arrays, "views") if "views" in arrays else None,
                        arrays.get("losses"),
                    )
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} is damaged, or was not written by `coldstart embed`. Embed again."
            ) from None
        raise InputError(f"{path} is from a newer release. Upgrade label-studio-coldstart.")


def _mapped(path: Path, arrays: np.lib.npyio.NpzFile, name: str) -> Floats:
    """NumPy does not map arrays inside an .npz, though they are stored uncompressed."""
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo(f"{name}.npy")
    if member.file_size < MAPPED_BYTES or member.compress_type != zipfile.ZIP_STORED:
        return np.asarray(arrays[name])
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)  # To the lengths of the name and the extra field.
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        np.lib.format.read_magic(file)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind != "f":
            raise ValueError(name)
        return np.memmap(path, dtype, "r", file.tell(), shape, "F" if fortran else "C")
