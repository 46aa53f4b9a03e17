"""What release 0.1 stored opens whole, and gives the answers that it gave then."""

import csv
import os
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import coldstart
import fake_backend
from coldstart.bundle import Bundle
from coldstart.images.decode import read_square
from coldstart_ls.admin.export import export_project
from coldstart_ls.job.reporter import Reporter
from coldstart_ls.job.work import fulfil
from coldstart_ls.store import ProjectStore
from lab import Project
from pictures import class_of, write_pictures

OLD = Path(__file__).parents[1] / "release_0_1"
SETTINGS = {
    "encoder": "given.safetensors",
    "pretrain": "simclr",
    "pretrain_steps": 10,
    "budget": 12,
}
# Another CPU rounds a few activations the other way.
CLOSE = 0.02


@pytest.fixture
def pictures(tmp_path):
    write_pictures(tmp_path / "pictures", 70)
    return tmp_path / "pictures"


def guesses_in(file):
    with file.open(encoding="utf-8-sig") as lines:
        rows = [row for row in csv.DictReader(lines) if row["source"] == "model"]
    return {Path(row["image"]).name: (row["label"], float(row["confidence"])) for row in rows}


def old_guesses(within=CLOSE):
    guesses = guesses_in(OLD / "project-1-labels.csv").items()
    return {name: (label, pytest.approx(sure, abs=within)) for name, (label, sure) in guesses}


def answers_of(file, folder, names):
    return {path: (label, sure) for path, _, label, sure in Bundle.load(file).label(folder, names)}


def test_a_classifier(pictures):
    then = old_guesses()
    assert len(then) == 58
    assert answers_of(OLD / "project-1.safetensors", pictures, list(then)) == then


def test_an_encoder_and_its_feature_file(pictures):
    (encoder,) = OLD.glob("features/*/encoder.safetensors")
    then, now = (
        coldstart.Pool.load(OLD / "pool.npz"),
        coldstart.embed(pictures, encoder=str(encoder)),
    )
    assert (now.paths, now.encoder) == (then.paths, then.encoder)
    assert np.linalg.norm(now.features - then.features) < CLOSE * np.linalg.norm(then.features)


def test_a_project(lab, inside, pictures, tmp_path, monkeypatch):
    def real_job(order):
        store = ProjectStore(order.root)
        fulfil(order, store, Reporter(store.report_file, set()))

    monkeypatch.setattr(fake_backend, "_embed", real_job)
    # The features are named after the size and time of the encoder's file.
    os.utime(shutil.copy(OLD / "given.safetensors", tmp_path), ns=(10**18, 10**18))
    inside.kill()
    inside.context = replace(inside.context, models_dir=tmp_path, files_root=tmp_path)
    project = Project(lab, 70)
    project.label_some(12)
    root = ProjectStore.of(
        inside.data_dir, 1, datetime.fromisoformat(project.read()["created_at"])
    ).root
    shutil.copytree(OLD / "features", root / "features")
    project.connect(inside.start(), **SETTINGS)
    assert inside.wait().status(project)["features"] == "adapted"

    table, classifier, graph = export_project(inside.context, project.id, tmp_path, onnx=True)
    then = old_guesses()
    assert guesses_in(table) == old_guesses(within=1e-3)
    assert answers_of(classifier, pictures, list(then)) == then
    images = np.stack([read_square(pictures / name, 48) for name in then]).transpose(0, 3, 1, 2)
    (chances,) = onnxruntime.InferenceSession(graph).run(None, {"images": images / np.float32(255)})
    assert chances.max(axis=1).tolist() == [sure for _, sure in then.values()]

    write_pictures(pictures, 1, start=70)
    (added,) = project.add_pictures(1)
    assert inside.wait(5).table(project)[added, "label"]["label"] == class_of(70)
    assert [path.name for path in root.glob("features/adapted-*")] == [
        path.name for path in OLD.glob("features/adapted-*")
    ]
