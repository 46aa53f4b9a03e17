"""The commands that need no Label Studio."""

import csv
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pictures import QUICK_OPTIONS, picture, write_pictures

ROOT = Path(__file__).parents[2]


def test_embed_then_select(command, tmp_path):
    folder, out = tmp_path / "slides", tmp_path / "out/features.npz"
    write_pictures(folder, 10)
    picture(10).save(folder / "=1+1.png")
    (folder / "broken.jpg").write_text("no")
    assert "Left out broken.jpg" in command("embed", folder, "--out", out, *QUICK_OPTIONS).stderr
    with np.load(out, allow_pickle=False) as arrays:
        assert arrays["features"].shape == (11, 512)
        assert arrays["paths"].tolist() == sorted(p.name for p in folder.glob("*.png"))

    listed = command("select", folder, "--budget", "100%", *QUICK_OPTIONS)
    assert "embedding" not in listed.stderr
    assert listed.stdout == command("select", out, "--budget", 50).stdout
    paths = [row["path"] for row in csv.DictReader(listed.stdout.splitlines())]
    assert "./=1+1.png" in paths
    assert all((folder / path).exists() for path in paths)

    command("select", folder, "--budget", 3, "--out", tasks := tmp_path / "t.json", *QUICK_OPTIONS)
    first = json.loads(tasks.read_text())[0]["data"]
    assert (first["rank"], first["file"]) == (1, paths[0].removeprefix("./"))
    assert first["image"].startswith("/data/local-files/?d=slides/")


def test_benchmark_writes_tables_and_plots(command, folder, tmp_path):
    options = ["--budgets", "6,12", "--seeds", 2, "--pretrain-steps", 2, *QUICK_OPTIONS]
    command("benchmark", folder, "--strategies", "all", "--out", tmp_path, *options)
    plots = {"learning-curves", "soup", "kmeans-sweep", "class-counts", "map"}
    assert {path.stem for path in tmp_path.glob("*.png")} == plots
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    scores = {(row["variant"], row["budget"]): float(row["macro_f1_mean"]) for row in rows}
    assert sum(row["section"] == "Strategies" for row in rows) == 10 * 2 + 1
    assert scores["adaptive-fps", "12"] == scores["soup", "12"] > 0.8
    assert "| full data | 50 |" in (tmp_path / "results.md").read_text()

    lines = [f"{path.name};{path.parent.name}" for path in folder.glob("*/*")]
    (labels := tmp_path / "labels.csv").write_text("\n".join(lines))
    options += ["--labels", labels, "--live", 3600]
    again = command("benchmark", folder, "--out", tmp_path, *options).stdout
    assert "| starts at once, 3600 s a label | 12 |" in again
    assert f"| adaptive-fps | 12 | {scores['adaptive-fps', '12']:.3f}" in again


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["embed", "missing", "--out", "f.npz"], "not a folder"),
        (["embed", ".", "--out", "f.csv"], ".npz"),
        (["embed", ".", "--out", "f.npz", "--pretrain", "byol"], "'simclr'"),
        (["select", ".", "--budget", "-4"], "budget"),
        (["select", "1.png"], "not written by"),
        (["benchmark", "."], "class subfolder"),
        (["predict", "1.png", "."], "not written by"),
        (["up", "."], "--labels"),
        (["up", ".", "--labels", "a,a"], "twice"),
        (["purge", "4"], "nothing of project 4"),
    ],
)
def test_mistakes_get_a_remedy(command, tmp_path, arguments, words):
    write_pictures(tmp_path, 2)
    assert words in command(*arguments, ok=False, cwd=tmp_path).stderr


def test_help_loads_nothing_heavy(command):
    assert command("--version").stdout.startswith("coldstart 0.")
    script = "import sys, coldstart_ls.cli; print({'torch', 'sklearn', 'flask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_wheel_holds_every_file(tmp_path):
    names = ["setup.cfg", "pyproject.toml", "README.md", "LICENSE"]
    for name in names:
        shutil.copy(ROOT / name, tmp_path)
    for name in ("backend", "plugin"):
        shutil.copytree(
            ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    sources = {
        path.relative_to(tmp_path / top).as_posix()
        for top in ("backend", "plugin")
        for path in (tmp_path / top).rglob("*.*")
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name
    } == sources
