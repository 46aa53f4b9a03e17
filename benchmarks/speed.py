"""Times each stage beside its peer, in one run: python benchmarks/speed.py [FOLDER]

Needs the `peers` extra. With a FOLDER of JPEG files in class subfolders, it times embedding.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fpsample
import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import CoreSet, UncertaintySampling
from sklearn.linear_model import LogisticRegression

import coldstart
from coldstart.arrays import Floats, Rows
from coldstart.evaluation import truth
from coldstart.evaluation.simulation import Labelled, Trial
from coldstart.options import Options

COMMAND = [sys.executable, "-m", "coldstart_ls"]


def timed(work: Callable[[], object], runs: int = 3) -> tuple[float, object]:
    """The median time, and the last result."""
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), result


def row(work: str, ours: float, peer: str = "", theirs: float = 0, note: str = "") -> None:
    beside = f"{peer}: {theirs:.3f} s | {theirs / ours:.1f}x" if peer else " | "
    print(f"| {work} | {ours:.3f} s | {beside} | {note} |", flush=True)


def clustered(count: int, width: int = 512) -> tuple[Floats, Rows]:
    random = np.random.default_rng(0)
    classes = random.integers(10, size=count)
    centres = 0.3 * random.standard_normal((10, width), np.float32)
    return centres[classes] + random.standard_normal((count, width), np.float32), classes


def furthest_points(count: int) -> None:
    points, _ = clustered(30_000)
    start = np.where(np.arange(len(points)) == 0, 0.0, np.nan)
    ours, picks = timed(lambda: coldstart.furthest_points(points, count).tolist())
    peers = {
        "fpsample": lambda: fpsample.fps_sampling(points, count, start_idx=0).tolist(),
        "scikit-activeml": lambda: [0, *CoreSet().query(points, start, batch_size=count - 1)],
    }
    results = {name: timed(peer, 3 if count <= 100 else 1) for name, peer in peers.items()}
    best = min(results, key=lambda name: results[name][0])
    same = [name for name, (_, theirs) in results.items() if theirs == picks]
    row(
        f"Exact FPS, {count} of 30,000 x 512", ours, best, results[best][0], f"same picks as {same}"
    )


def new_label() -> None:
    points, classes = clustered(30_000)
    learner, known = coldstart.Learner(points), np.full(len(points), np.nan)
    learner.teach({at: str(classes[at]) for at in range(500)})
    learner.queue(20)
    known[:500] = classes[:500]

    def ours(calibrated: bool) -> None:
        at = len(learner.labels)
        learner.teach({at: str(classes[at])})
        learner.queue(20)
        if calibrated:
            learner.classify([0])

    def theirs() -> None:
        model = SklearnClassifier(LogisticRegression(max_iter=1000), classes=range(10))
        UncertaintySampling("margin_sampling").query(points, known, model, batch_size=20)

    peer = timed(theirs, 7)[0]
    for calibrated, work in enumerate(["One label to new head and 20 ranks", "... and calibrated"]):
        row(work, timed(partial(ours, bool(calibrated)), 7)[0], "scikit-activeml", peer)


def embedding(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out, stock = Path(scratch, "ours.npz"), Path(scratch, "stock.npz")
        line = [*COMMAND, "embed", str(folder), "--pretrain=none", f"--out={out}"]
        ours = timed(lambda: subprocess.check_output([*line, f"--cache-dir={scratch}"]), 1)[0]
        line = [
            sys.executable,
            str(Path(__file__).with_name("stock_timm.py")),
            str(folder),
            str(stock),
        ]
        theirs = timed(lambda: subprocess.run(line, check=True), 1)[0]
        with np.load(stock) as arrays:
            pools = [
                coldstart.Pool.load(out),
                coldstart.Pool(arrays["paths"].tolist(), arrays["features"]),
            ]
    scores = []
    for pool in pools:
        data = Labelled.of(pool, truth.from_subfolders(pool.paths))
        runs = (Trial(data, Options(seed=seed), 5).annotate("", [100])[0] for seed in range(10))
        scores.append(float(np.mean([run.scores["macro_f1"] for run in runs])))
    note = "macro-F1 at 100 labels {:.3f} against {:.3f}".format(*scores)
    row(f"embed --pretrain none, {len(pools[0].paths):,} images", ours, "stock timm", theirs, note)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | Cold Start | Best peer | Ratio | |\n|---|---|---|---|---|")
    if len(sys.argv) > 1:
        embedding(Path(sys.argv[1]))
    else:
        furthest_points(100)
        furthest_points(1000)
        new_label()
        row("coldstart --help", timed(lambda: subprocess.check_output([*COMMAND, "--help"]), 7)[0])
