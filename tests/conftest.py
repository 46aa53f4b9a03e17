import json
import subprocess
import sys

import pytest
from hypothesis import settings

from lab import Backend, Lab
from pictures import write_pictures

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--real-studio",
        action="store_true",
        help="Run tests/loop on the real Label Studio and backend, in real time.",
    )


@pytest.fixture(scope="session")
def real_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("studio"))
    lab.start()
    yield lab
    lab.stop()


@pytest.fixture
def real_backend(real_lab, tmp_path):
    backend = Backend(real_lab, tmp_path / "data")
    yield backend
    backend.kill()
    if backend.log_file.exists():
        assert backend.environment["LABEL_STUDIO_API_KEY"] not in backend.log
        assert "Traceback" not in backend.log, backend.log


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDSTART_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("COLDSTART_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "COLDSTART_PASSWORD", "COLDSTART_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """72 images in class subfolders."""
    root = tmp_path_factory.mktemp("images")
    write_pictures(root, 72, by_class=True)
    return root


@pytest.fixture
def command():
    """Runs `coldstart` as a user does."""

    def run(*arguments, ok=True, **more):
        line = [sys.executable, "-m", "coldstart_ls", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=300, **more)
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Settings for a local checkpoint of a three-block transformer."""
    import timm
    import torch
    from safetensors.torch import save_file

    root, shape = tmp_path_factory.mktemp("tiny"), {"depth": 3, "embed_dim": 48, "num_heads": 3}
    torch.manual_seed(0)
    model = timm.create_model("vit_tiny_patch16_224", **shape)
    save_file(model.state_dict(), root / "model.safetensors")
    (root / "config.json").write_text(
        json.dumps({"architecture": "vit_tiny_patch16_224", "model_args": shape})
    )
    return {"encoder": str(root), "image_size": 48}
