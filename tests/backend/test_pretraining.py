import os
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch

import coldstart
from coldstart.encoders.checkpoint import load_encoder
from coldstart.encoders.devices import CPU
from coldstart.encoders.embedding import Embedder
from coldstart.encoders.presets import PRESETS, describe_encoder
from coldstart.errors import CollapseError, EncoderError
from coldstart.options import Recipe
from coldstart.pretraining import trainer
from coldstart.pretraining.augment import DRAWS, augment
from coldstart.pretraining.objective import Batch
from coldstart.pretraining.pretext import chance_warning
from coldstart.pretraining.simclr import SimCLR
from lab import free_port
from pictures import QUICK, picture


def similarities(pool):
    centred = pool.features - pool.features.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    return centred @ centred.T


def neighbours_share_classes(pool):
    nearest = (similarities(pool) - 9 * np.eye(len(pool.paths))).argmax(axis=1)
    classes = np.array([path.split("/")[0] for path in pool.paths])
    return (classes[nearest] == classes).mean()


@pytest.mark.parametrize("name", PRESETS)
def test_presets_name_real_models_under_their_licence(name):
    known = timm.models.get_pretrained_cfg(PRESETS[name].model, allow_unregistered=False)
    assert known.license.lower() == PRESETS[name].licence.lower()


def test_the_default_recipe_on_the_real_encoder_and_its_checkpoint(folder, tmp_path):
    settings = {"pretrain_steps": 2, "image_size": 56, "cache": tmp_path}
    pool = coldstart.embed(folder, **settings)
    assert neighbours_share_classes(pool) > 0.9
    coldstart.pretrain(folder, file := tmp_path / "encoder.safetensors", **settings)
    assert describe_encoder(Recipe(encoder=str(file))).is_adapted

    (tmp_path / "one").mkdir()
    picture(4).save(tmp_path / "one/other name.bmp")
    alone = coldstart.embed(tmp_path / "one", encoder=str(file))
    assert alone.encoder == pool.encoder
    assert alone.features[0] == pytest.approx(
        pool.features[pool.paths.index("green/4.png")], abs=1e-4
    )


@pytest.mark.parametrize("method", ["simclr", "swav", "dino"])
def test_each_method_learns(folder, tiny, method):
    steps = []
    pool = coldstart.embed(
        folder, pretrain=method, pretrain_steps=60, progress=steps.append, **tiny
    )
    losses = [step.figures["loss"] for step in steps if "spread" in step.figures]
    assert len(losses) == 60
    assert np.mean(losses[-10:]) < np.mean(losses[:10])
    assert neighbours_share_classes(pool) > 0.9


def test_an_interrupted_run_resumes_to_the_same_features(folder, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    settings, steps = tiny | {"pretrain_steps": 8}, []

    def interrupt(step):
        if step.done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        coldstart.embed(folder, cache=tmp_path, progress=interrupt, **settings)
    resumed = coldstart.embed(folder, cache=tmp_path, progress=steps.append, **settings)
    assert [step.done for step in steps if step.figures] == [7, 8]
    assert np.array_equal(resumed.features, coldstart.embed(folder, **settings).features)
    steps.clear()
    settings |= {"blur": "0.0", "strategy": "fps"}
    assert coldstart.embed(folder, cache=tmp_path, progress=steps.append, **settings).paths
    assert not steps


def test_a_collapsed_run_is_stopped_and_never_used(folder, tiny, tmp_path, monkeypatch, caplog):
    sound = Batch.two_views
    monkeypatch.setattr(Batch, "two_views", lambda self: torch.arange(48) + 1e-3 * sound(self))
    pool = coldstart.embed(folder, pretrain_steps=100, **tiny)
    assert "collapsed at step 10" in caplog.text
    assert np.array_equal(pool.features, coldstart.embed(folder, pretrain="none", **tiny).features)
    with pytest.raises(CollapseError):
        coldstart.pretrain(folder, tmp_path / "e.safetensors", pretrain_steps=100, **tiny)
    assert not (tmp_path / "e.safetensors").exists()


def test_running_out_of_memory_lowers_the_batch(folder, tiny, monkeypatch):
    sizes, sound = [], SimCLR.forward

    def within_memory(images):
        sizes.append(len(images))
        if len(images) > 8:
            raise torch.OutOfMemoryError
        return images.mean(dim=(2, 3))

    pictures = [(number, np.asarray(picture(number))) for number in range(72)]
    assert len(list(Embedder(within_memory, CPU)(pictures))) == 72
    assert sizes[:4] == [32, 16, 8, 8]
    sizes.clear()
    monkeypatch.setattr(
        SimCLR, "forward", lambda self, b: (within_memory(b.images), sound(self, b))[1]
    )
    coldstart.embed(folder, pretrain_steps=2, colour=0, **tiny)
    assert sizes == [32, 16, 8, 8]


def test_two_processes_give_the_features_of_one(folder, tiny, tmp_path):
    def on_two(*arguments):
        line = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        line += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "coldstart_ls"]
        subprocess.run(
            [*line, *map(str, arguments)], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        )

    encoder, out = tmp_path / "encoder.safetensors", tmp_path / "two.npz"
    on_two(
        "pretrain",
        folder,
        "--out",
        encoder,
        "--encoder",
        tiny["encoder"],
        "--image-size=48",
        "--pretrain-steps=6",
    )
    on_two("embed", folder, "--out", out, "--encoder", encoder)
    two, sharded_alone = coldstart.Pool.load(out), coldstart.embed(folder, encoder=str(encoder))
    assert two.paths == sharded_alone.paths
    assert two.features == pytest.approx(sharded_alone.features, abs=1e-4)

    coldstart.pretrain(folder, alone := tmp_path / "one.safetensors", pretrain_steps=6, **tiny)
    networks = [load_encoder(Recipe(encoder=str(file))).network for file in (encoder, alone)]
    networks.append(load_encoder(Recipe(**tiny)).network)
    images = torch.rand(8, 3, 48, 48, generator=torch.Generator().manual_seed(0))
    on_both, on_one, untrained = (network(images)[:, -1] for network in networks)
    assert (on_both - on_one).abs().max() < 0.02 * (on_one - untrained).abs().max()
    assert similarities(two) == pytest.approx(
        similarities(coldstart.embed(folder, encoder=str(alone))), abs=0.05
    )


def test_the_paper_preset_trains_its_head_on_views(folder):
    pool = coldstart.embed(folder, preset="paper", pretrain_steps=1, image_size=32)
    assert (pool.features.shape, pool.views.shape) == ((72, 512), (72, 4, 512))
    learners = [
        coldstart.Learner(pool.features, preset="paper", views=v) for v in (pool.views, None)
    ]
    for learner in learners:
        learner.teach({row: pool.paths[row].split("/")[0] for row in range(0, 72, 6)})
    assert not np.allclose(learners[0].predict_proba(), learners[1].predict_proba())


def test_each_pretext_task_gives_losses(folder, tiny):
    pretext = "rotation+jigsaw+colorization"
    pool = coldstart.embed(
        folder, strategy="pt4al", pretext=pretext, pretrain="none", pretrain_steps=4, **tiny
    )
    assert pool.losses.shape == (72, 3)
    assert (pool.losses.std(axis=0) > 0).all()
    assert "chance is 25%" in chance_warning("rotation", np.array([[1.4, 0.26]]))
    assert chance_warning("rotation", np.array([[0.2, 0.9]])) is None


def test_augmentation_keeps_what_it_is_told_to_keep():
    images, draws = torch.rand(16, 3, 20, 20), torch.rand(16, DRAWS)
    still = {"rotation": "none", "flip": False, "colour": 0, "crop": 1}
    assert augment(images, draws, Recipe(**still), 20) == pytest.approx(images, abs=1e-4)
    turned = augment(images, draws, Recipe(**still | {"rotation": "quarter"}), 20)
    assert turned.flatten(2).sort().values == pytest.approx(
        images.flatten(2).sort().values, abs=1e-4
    )
    for change in (
        {"rotation": "any"},
        {"flip": True},
        {"colour": 0.4},
        {"crop": 0.5},
        {"blur": 1},
    ):
        assert (augment(images, draws, Recipe(**still | change), 20) - images).abs().max() > 0.05


def test_weights_that_cannot_be_trusted_or_found_are_refused(tiny, folder, tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18"}')
    torch.save({}, tmp_path / "pytorch_model.bin")
    coldstart.pretrain(folder, file := tmp_path / "e.safetensors", pretrain="none", **tiny)
    file.write_bytes(file.read_bytes()[:-8] + b"12345678")
    for name, words in [
        (tmp_path, "Pickled weights"),
        (tmp_path / "pytorch_model.bin", "not written by"),
        (file, "is damaged"),
        ("resnet17", "no pretrained model"),
    ]:
        with pytest.raises(EncoderError, match=words):
            load_encoder(Recipe(encoder=str(name)))


def test_a_hub_name_gives_the_presets_features(folder):
    by_hub = coldstart.embed(folder, **QUICK | {"encoder": "timm/resnet18.a1_in1k"})
    assert np.array_equal(by_hub.features, coldstart.embed(folder, **QUICK).features)


def test_large_features_stay_on_disk(folder, tmp_path, monkeypatch):
    for module in ("coldstart.npz", "coldstart.features.table"):
        monkeypatch.setattr(f"{module}.MAPPED_BYTES", 1)
    pool = coldstart.embed(folder, **QUICK)
    pool.save(tmp_path / "pool.npz")
    loaded = coldstart.Pool.load(tmp_path / "pool.npz")
    assert type(pool.features) is type(loaded.features) is np.memmap
    monkeypatch.undo()
    assert loaded.features == pytest.approx(coldstart.embed(folder, **QUICK).features, abs=1e-4)
