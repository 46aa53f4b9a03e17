"""Time and peak memory on a memory-mapped pool: python benchmarks/scale.py ROWS [WIDTH]"""

import resource
import sys
import tempfile
import time

import numpy as np

from coldstart import Learner
from coldstart.arrays import blocks

if __name__ == "__main__":
    count, width = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 256
    random = np.random.default_rng(0)
    classes, centres = random.integers(10, size=count), 0.3 * random.normal(size=(10, width))
    with tempfile.TemporaryFile() as file:
        for block in blocks(count, width):
            rows = centres[classes[block]]
            file.write((rows + random.normal(size=rows.shape)).astype(np.float32).tobytes())
        file.flush()
        started = time.perf_counter()
        learner = Learner(np.memmap(file, np.float32, "r", shape=(count, width)))
        picks = learner.queue(100)
        first = time.perf_counter() - started
        learner.teach({row: str(classes[row]) for row in picks})
        learner.queue(100)
        again = time.perf_counter() - started - first
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{count:,} x {width}: first 100 picks {first:.2f} s, re-rank {again:.2f} s, {peak:.2f} GB"
    )
