"""Images to try the product on: scikit-learn's copy of the UCI handwritten digits."""

from pathlib import Path

import numpy as np
from PIL import Image

LABELS = list("0123456789")
# A turned 6 is a 9, and 8 x 8 pixels do not need a large view.
SETTINGS = {"rotation": "none", "flip": False, "crop": 0.7, "image_size": 112}


def write_digits(folder: Path) -> Path:
    from sklearn.datasets import load_digits

    folder.mkdir(parents=True, exist_ok=True)
    for number, digit in enumerate(load_digits().images):
        if not (path := folder / f"{number:04}.png").exists():
            image = Image.fromarray((255 - digit * 255 / 16).astype(np.uint8))
            image.resize((128, 128), Image.Resampling.BICUBIC).save(path)
    return folder
