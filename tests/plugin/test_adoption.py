"""Which row of a file from `coldstart embed` each task takes."""

from types import SimpleNamespace

import numpy as np
import pytest

from coldstart import Pool
from coldstart_ls.job.adoption import adopt_features
from coldstart_ls.job.order import Source

PATHS = ["a/1.png", "b/1.png", "a/my cell (2).png", "a/3.png"]
KEYS = [str(number) * 20 for number in range(4)]


@pytest.mark.parametrize(
    ("address", "name", "content", "by_name", "by_content"),
    [
        ("s3://bucket/b/1.png", None, None, 1, 1),
        ("/data/upload/7/0a1b2c3d-my_cell_2.png", None, 2, 2, 2),
        ("upload/7/0a1b2c3d-1.png", None, 1, None, 1),
        ("/data/upload/7/0a1b2c3d-3.png", None, None, 3, None),
        (f"/data/local-files/?d=k/by-content/{KEYS[0]}.png", "a/3.png", None, 3, 0),
    ],
)
def test_content_decides_where_the_file_has_it(
    tmp_path, caplog, address, name, content, by_name, by_content
):
    found = {}
    pipeline = SimpleNamespace(adopt=lambda _, rows: not found.update(rows(())))
    for keys, row in ((None, by_name), (KEYS, by_content)):
        found.clear()
        caplog.clear()
        Pool(PATHS, np.arange(4.0)[:, None], keys=keys).save(file := tmp_path / "pool.npz")
        source = Source("key", 1, address, name or address)
        adopt_features(file, pipeline, [source], lambda _: content and KEYS[content])
        assert found.get("key") == row
        assert ("has no row for 1 of the images" in caplog.text) == (row is None)
