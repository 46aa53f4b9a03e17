"""The pipeline and its store: what is reused, what stays in use, and what is deleted."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import coldstart
from coldstart.encoders import devices
from coldstart.errors import DeviceError, InputError
from coldstart.features import generation, pipeline
from coldstart.features.pipeline import Pipeline
from coldstart.features.store import FeatureStore
from coldstart.features.table import Table
from coldstart.files import digest
from coldstart.items.item import Images, Item
from coldstart.options import Options
from coldstart.pretraining import adapt
from coldstart.pretraining.simclr import SimCLR
from pictures import picture, write_pictures


class Drawn(Images):
    """A source that learns of its failures as a live project's does."""

    def __init__(self, numbers, broken=()):
        super().__init__([Item(digest(number), str(number)) for number in numbers])
        self.broken, self.failed = set(broken), set()

    def pixels(self, item, size):
        if int(item.name) in self.broken:
            return self.failed.add(item)
        return np.asarray(picture(int(item.name)))

    def why_not(self, item):
        return "broken"

    def usable(self):
        return [item for item in self.items if item not in self.failed]


@pytest.fixture
def quick(tiny):
    return tiny | {"pretrain_steps": 2}


@pytest.fixture
def live(quick, tmp_path, monkeypatch):
    """Runs the pipeline as a project's job does. Returns what a reader saw at each step."""
    monkeypatch.setattr(pipeline, "SMALLEST_PREVIEW", 80)
    monkeypatch.setattr(adapt, "NUISANCE_PAIRS", 70)
    monkeypatch.setattr(pipeline, "SHARD_SECONDS", 0.02)

    def run(images, **changes):
        options, seen = Options(**quick | changes), []
        run.store = reader = FeatureStore(tmp_path, options)

        def look(step):
            if current := reader.refresh().current:
                seen.append((step.stage, current, len(reader.keys)))

        job = Pipeline(images, FeatureStore(tmp_path, options), look)
        job.run(preview=True)
        job.tidy({item.key for item in images.items})
        reader.refresh()
        return seen

    return run


def has_pretrained(seen):
    return any(stage.startswith("pretraining") for stage, *_ in seen)


def stages(folder, **settings):
    steps = []
    return coldstart.embed(folder, progress=steps.append, **settings), steps


def test_a_sample_is_embedded_before_pretraining_and_the_rest_only_after(live):
    seen = live(Drawn(range(300)))
    during = {(one.is_adapted, count) for stage, one, count in seen if "pretraining" in stage}
    assert during == {(False, 80)}
    assert min(count for _, one, count in seen if one.is_adapted) in range(80, 150)
    assert (live.store.current.is_adapted, len(live.store.keys)) == (True, 300)


def test_a_large_pool_with_an_unreadable_image_is_pretrained_on_once(live, monkeypatch):
    monkeypatch.setattr(generation, "ENOUGH_IMAGES", 70)
    images = Drawn(range(300), broken=[3])
    assert has_pretrained(live(images))
    assert not live.store.latest.is_outgrown({item.key for item in images.usable()})
    assert not has_pretrained(live(Drawn(range(1300), broken=[3])))


def test_images_that_were_away_during_pretraining_are_pretrained_on_later(live):
    live(Drawn(range(400), broken=range(70, 400)))
    assert has_pretrained(live(Drawn(range(400))))


@pytest.mark.parametrize("change", [{}, {"seed": 1}, {"image_size": 32}])
def test_features_stay_in_use_until_their_successors_have_every_image(live, change, tmp_path):
    live(Drawn(range(70)))
    first = live.store.current
    images = Drawn(range(300))
    images.pixels = lambda item, size: np.asarray(picture(int(item.name)).resize((size, size)))
    seen = live(images, **change)
    counts = [count for *_, count in seen]
    assert has_pretrained(seen)
    assert all(one.is_adapted for _, one, _ in seen)
    assert (counts[0], counts) == (70, sorted(counts))
    assert live.store.current.fingerprint != first.fingerprint
    # The features of other settings stay, so that changing back is quick.
    assert (tmp_path / first.name).exists() == bool(change)


def test_a_damaged_encoder_is_made_again(live):
    live(Drawn(range(70)))
    live.store.encoder_file(live.store.current).write_bytes(b"damaged")
    assert has_pretrained(live(Drawn(range(71))))
    assert len(live.store.keys) == 71


def test_the_cache_outlasts_added_renamed_and_moved_files(quick, tmp_path):
    write_pictures(folder := tmp_path / "images", 70)
    settings = quick | {"cache": tmp_path / "cache"}
    before = coldstart.embed(folder, **settings)
    write_pictures(folder, 1, start=70)
    (folder / "0.png").rename(folder / "zero.png")
    picture(100).save(folder / "1.png")
    shutil.copy(folder / "2.png", folder / "two.png")
    pool, steps = stages(folder.rename(tmp_path / "moved"), **settings)
    assert [(step.stage, step.done) for step in steps] == [("embedding", 70), ("embedding", 71)]
    rows, old = (dict(zip(one.paths, one.features.tolist(), strict=True)) for one in (pool, before))
    assert (rows["zero.png"], rows["two.png"]) == (old["0.png"], old["2.png"])
    assert rows["1.png"] != old["1.png"]
    (shard,) = (tmp_path / "cache").rglob("*.npz")
    assert len(Table(shard.parent).refresh().keys) == 71


def test_other_images_at_the_same_path_are_pretrained_on(quick, tmp_path):
    for start in (0, 100):
        shutil.rmtree(tmp_path / "images", ignore_errors=True)
        write_pictures(tmp_path / "images", 64, start)
        _, steps = stages(tmp_path / "images", cache=tmp_path / "cache", **quick)
        assert any(step.figures for step in steps)
    assert len(list(tmp_path.rglob("encoder.safetensors"))) == 1


def test_an_interrupted_embedding_goes_on(folder, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "NUISANCE_PAIRS", 20)

    def interrupt(step):
        if (step.stage, step.done) == ("embedding", 40):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        coldstart.embed(folder, cache=tmp_path, progress=interrupt, **quick)
    pool, steps = stages(folder, cache=tmp_path, **quick)
    assert [step.done for step in steps] == list(range(41, 73))
    assert pool.features == pytest.approx(coldstart.embed(folder, **quick).features, abs=1e-4)


@pytest.mark.parametrize("count", [2, 70])
def test_a_folder_of_unreadable_files_says_so(quick, tmp_path, count):
    for number in range(count):
        (tmp_path / f"{number}.png").write_text(str(number))
    with pytest.raises(InputError, match=r"No image can be read\. \d+\.png: it is not a JPEG"):
        coldstart.embed(tmp_path, **quick)


def test_a_gpu_that_fails_its_first_pass_gives_way_to_the_cpu(folder, tiny, monkeypatch, caplog):
    settings = tiny | {"pretrain": "none"}
    on_cpu = coldstart.embed(folder, device="CPU", **settings)
    monkeypatch.setattr(devices, "preferred_device", lambda _: torch.device("cuda:63"))
    assert np.array_equal(coldstart.embed(folder, **settings).features, on_cpu.features)
    assert "cuda:63 cannot be used" in caplog.text
    with pytest.raises(DeviceError, match="set device to cpu"):
        coldstart.embed(folder, device="cuda", **settings)


def test_a_gpu_that_fills_up_later_gives_way_to_the_cpu(folder, quick, monkeypatch, caplog):
    sound = SimCLR.forward

    def full_until_given_up(self, batch):
        if "cannot be used" not in caplog.text:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB.")
        return sound(self, batch)

    monkeypatch.setattr(devices, "preferred_device", lambda _: torch.device("cpu:0"))
    monkeypatch.setattr(SimCLR, "forward", full_until_given_up)
    assert len(coldstart.embed(folder, **quick).paths) == 72
    assert "(CUDA out of memory)" in caplog.text


@pytest.mark.parametrize("pretrain", ["none", "simclr"])
def test_a_table_keeps_its_precision_on_other_hardware(quick, tmp_path, monkeypatch, pretrain):
    write_pictures(folder := tmp_path / "images", 64)
    settings = quick | {"cache": tmp_path / "cache", "pretrain": pretrain}
    with monkeypatch.context() as gpu:
        gpu.setattr(devices, "preferred_device", lambda _: torch.device("cpu:0"))
        assert coldstart.embed(folder, **settings).encoder.endswith("-float")
    picture(0).save(folder / "the same as 0.bmp")
    features = coldstart.embed(folder, **settings).features
    assert features[-1] == pytest.approx(features[0], abs=1e-4)


keys = st.sets(st.sampled_from("abcdefgh"))


@given(st.lists(st.tuples(st.booleans(), keys), max_size=8))
def test_a_reader_sees_each_row_that_was_added_and_kept(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("table")
    writer, reader, expected = Table(folder), Table(folder), set()
    for is_adding, some in steps:
        if is_adding:
            writer.add({key: np.full(2, ord(key), np.float32) for key in some})
        else:
            writer.compact(keep=some)
            assert len(list(folder.iterdir())) <= 1
        additions, is_news = reader.additions, is_adding and not some <= expected
        expected = expected | some if is_adding else expected & some
        assert (reader.refresh().keys, reader.additions) == (expected, additions + is_news)
        assert all(reader.take([key]).tolist() == [[ord(key)] * 2] for key in expected)
