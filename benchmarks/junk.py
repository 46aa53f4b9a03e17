"""How much of the budget junk takes: python benchmarks/junk.py FOLDER [ENCODER.safetensors]

Adds blank frames, near-copies of one image and corrupt images to a sample of a labelled folder,
and thins one class to ten images. Junk that is picked is skipped, as an annotator would.
"""

import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFile

import coldstart
from coldstart.images.folder import find_images

REAL, EACH, RARE = 1500, 75, 10
JUNK = ("blank", "copy", "corrupt")


def corrupt(image: Image.Image, random: np.random.Generator) -> Image.Image:
    pixels, kind = np.array(image), random.integers(4)
    if kind == 0:
        return Image.fromarray(random.integers(0, random.integers(60, 256), pixels.shape, np.uint8))
    if kind == 1:
        sheared = np.resize(pixels, (len(pixels), pixels.shape[1] + random.integers(3, 40), 3))
        return Image.fromarray(sheared)
    if kind == 2:
        return Image.fromarray(pixels ^ np.uint8(random.integers(64, 256)))
    image.save(file := io.BytesIO(), "JPEG")
    return Image.open(io.BytesIO(file.getvalue()[: random.integers(900, file.tell() // 2)]))


def build(folder: Path, out: Path) -> str:
    random = np.random.default_rng(0)
    paths = random.permutation(find_images(folder))[:REAL].tolist()
    rare = Counter(path.split("/")[0] for path in paths).most_common()[-1][0]
    dropped = [path for path in paths if path.startswith(f"{rare}/")][RARE:]
    for name in {*JUNK, *(path.split("/")[0] for path in paths)}:
        (out / name).mkdir()
    for path in set(paths) - set(dropped):
        (out / path).symlink_to((folder / path).resolve())
    original = Image.open(folder / paths[0]).convert("RGB")
    for at in range(EACH):
        level = random.choice([3, 128, 250]) + random.normal(0, 2, (224, 224, 3))
        Image.fromarray(level.clip(0, 255).astype(np.uint8)).save(out / f"blank/{at}.jpg")
        near = original.crop((at % 4, at % 5, original.width, original.height))
        near = ImageEnhance.Brightness(near).enhance(random.uniform(0.95, 1.05))
        near.save(out / f"copy/{at}.jpg", quality=int(random.integers(70, 96)))
        corrupt(Image.open(folder / paths[at]).convert("RGB"), random).save(
            out / f"corrupt/{at}.jpg"
        )
    return str(rare)


if __name__ == "__main__":
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    with tempfile.TemporaryDirectory() as scratch:
        rare_class = build(Path(sys.argv[1]), Path(scratch))
        pool = coldstart.embed(scratch, encoder=sys.argv[2] if len(sys.argv) > 2 else None)
    kinds = [path.split("/")[0] for path in pool.paths]
    print(f"| Strategy | {' | '.join(JUNK)} | Runs that find {rare_class} | of {len(kinds)} images")
    for strategy in ("adaptive-fps", "fps", "random"):
        counts = []
        for seed in range(10):
            learner = coldstart.Learner(pool.features, strategy=strategy, seed=seed)
            picks: list[int] = []
            while len(picks) < 100:
                picks += learner.queue(5, pending=picks)
                learner.teach({row: kinds[row] for row in picks if kinds[row] not in JUNK})
            seen = Counter(kinds[row] for row in picks)
            counts.append([*(seen[kind] for kind in JUNK), 10 * (rare_class in seen)])
        print(f"| {strategy} | {' | '.join(f'{mean:.1f}' for mean in np.mean(counts, axis=0))} |")
