"""What an image can be labelled with."""

from collections.abc import Collection
from numbers import Integral

import numpy as np

from coldstart.errors import InputError

Label = str | tuple[str, ...]
"""A class name, or all the classes that an image belongs to."""

NONE = "(none)"
"""The class of an image that has none of the others. It is never given together with one."""


def names_of(label: Label) -> tuple[str, ...]:
    return label if isinstance(label, tuple) else (label,)


def as_text(label: Label) -> str:
    return " | ".join(map(str, names_of(label)))


def as_label(label: object) -> Label:
    """Whole numbers name classes as well as text does, and come back as they were given."""
    if isinstance(label, str | Integral) and label != "":
        plain: Label = np.asarray(label).item()
        return plain
    if isinstance(label, Collection) and len(label) and all(isinstance(n, str) for n in label):
        return tuple(sorted({str(name) for name in label}))
    raise InputError(f"A label is a class name, or a list of class names, not {label!r}.")
