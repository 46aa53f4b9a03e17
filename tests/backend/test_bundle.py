from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime.quantization import quantize_dynamic

from coldstart import Learner, embed, pretrain
from coldstart.bundle import Bundle
from coldstart.encoders import devices
from coldstart.encoders.checkpoint import load_encoder
from coldstart.encoders.graphs import network_graph
from coldstart.encoders.runtime import frozen
from coldstart.heads.conditions import Condition
from coldstart.images.decode import read_square
from coldstart.options import Recipe
from pictures import QUICK


def test_a_saved_classifier_answers_a_conditional_question_only_where_it_is_asked(folder, tmp_path):
    pool = embed(folder, **QUICK)
    truth = dict(enumerate(path.split("/")[0] for path in pool.paths))
    finding, kind = Learner(pool.features), Learner(pool.features)
    finding.teach({row: "well" if name == "red" else "ill" for row, name in truth.items()})
    kind.teach({row: name for row, name in truth.items() if name != "red"})
    heads = {"finding": finding.fit.head, "kind": kind.fit.head}
    conditions = {"finding": [], "kind": [Condition((("finding", "ill"),))]}
    bundle = Bundle(load_encoder(Recipe(**QUICK)), finding.space.scaling, heads, conditions)
    bundle.save(file := tmp_path / "classifier.safetensors")
    answers = Counter(label for _, _, label, _ in Bundle.load(file).label(folder, pool.paths))
    assert answers == {"well": 24, "ill": 48, "green": 24, "blue": 24}


@pytest.mark.parametrize("hardware", ["cpu", "cpu:0"])  # The second stands for a GPU.
def test_every_export_gives_the_answers_of_its_project(
    folder, tiny, tmp_path, monkeypatch, hardware
):
    file = tmp_path / "encoder.safetensors"
    with monkeypatch.context() as patch:
        patch.setattr(devices, "preferred_device", lambda _: torch.device(hardware))
        pretrain(folder, file, pretrain_steps=2, **tiny)
        pool = embed(folder, encoder=str(file))
    # Labels that mean nothing put many images near a boundary.
    learner = Learner(pool.features)
    learner.teach({row: "ab"[row % 2] + pool.paths[row][0] for row in range(0, 72, 3)})
    encoder = load_encoder(Recipe(encoder=str(file)))
    bundle = Bundle(encoder, learner.space.scaling, {"label": learner.fit.head}, {"label": []})
    bundle.save(file)
    expected = learner.predict_proba()
    confidences = [one[3] for one in Bundle.load(file).label(folder, pool.paths)]
    assert confidences == pytest.approx(expected.max(axis=1), abs=1e-3)

    bundle.save_onnx(tmp_path / "classifier.onnx")
    onnx.checker.check_model(tmp_path / "classifier.onnx")
    pixels = np.stack([read_square(folder / path, 48) for path in pool.paths])
    images = pixels.transpose(0, 3, 1, 2) * np.float32(1 / 255)
    session = onnxruntime.InferenceSession(tmp_path / "classifier.onnx")
    assert session.run(None, {"images": images})[0] == pytest.approx(expected, abs=1e-3)


def test_int8_is_the_arithmetic_that_release_0_1_fitted_its_heads_to(tmp_path):
    network = load_encoder(Recipe(image_size=56)).network
    onnx.save(network_graph(network, 56, is_int8=False), exact := tmp_path / "float.onnx")
    quantize_dynamic(
        exact, old := tmp_path / "int8.onnx", ["MatMul"], per_channel=True, reduce_range=True
    )
    image = torch.rand(1, 3, 56, 56, generator=torch.Generator().manual_seed(0))
    (expected,) = onnxruntime.InferenceSession(old).run(None, {"images": image.numpy()})
    assert frozen(network, 56, devices.CPU, is_int8=True)(image).numpy() == pytest.approx(
        expected, abs=1e-4
    )
