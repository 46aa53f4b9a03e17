"""A folder's features, in memory and as an .npz file."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.errors import InputError
from coldstart.files import replacing
from coldstart.npz import read_floats

FORMAT = 1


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
    keys: list[str] | None = None
    """A hash of each file's content."""

    def take(self, rows: Sequence[int] | Rows) -> "Pool":
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            features=self.features[rows],
            views=None if self.views is None else self.views[rows],
            losses=None if self.losses is None else self.losses[rows],
            keys=self.keys and [self.keys[row] for row in rows],
        )

    def save(self, path: Path | str) -> None:
        optional = {"views": self.views, "losses": self.losses, "keys": self.keys}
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
                        read_floats(file, arrays, "features"),
                        str(arrays["encoder"]),
                        dict(arrays["left_out"].tolist()),
                        read_floats(file, arrays, "views") if "views" in arrays else None,
                        arrays.get("losses"),
                        arrays["keys"].tolist() if "keys" in arrays else None,
                    )
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} is damaged, or was not written by `coldstart embed`. Embed again."
            ) from None
        raise InputError(f"{path} is from a newer release. Upgrade label-studio-coldstart.")
