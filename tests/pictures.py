"""Small made-up images whose class is plain to see."""

import io

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("red", "green", "blue")
# A small encoder, so that a test embeds its images in a moment.
QUICK = {"encoder": "resnet18", "image_size": 48, "pretrain": "none"}
QUICK_OPTIONS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]


def class_of(number):
    return CLASSES[number % 3]


def picture(number):
    random = np.random.default_rng(number)
    image = Image.fromarray(random.integers(180, 220, (48, 48, 3), dtype=np.uint8))
    left, top = random.integers(2, 14, 2)
    side = random.integers(22, 32)
    draw = ImageDraw.Draw(image)
    shape = {"red": draw.ellipse, "green": draw.rectangle, "blue": draw.ellipse}[class_of(number)]
    shape([left, top, left + side, top + side], fill=class_of(number))
    return image


def png(number):
    file = io.BytesIO()
    picture(number).save(file, "PNG")
    return file.getvalue()


def write_pictures(folder, count, start=0, by_class=False):
    paths = []
    for number in range(start, start + count):
        path = folder / (class_of(number) if by_class else "") / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(path)
        paths.append(path)
    return paths


def blobs(sizes=(120, 60, 20), width=24, spread=0.6, seed=0):
    """Features in one round cluster for each class, and the class names."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = random.normal(size=(len(sizes), width))
    features = centres[truth] + spread * random.normal(size=(len(truth), width))
    return features.astype(np.float32), [f"class {number}" for number in truth]
