"""The loop's logic, on a Label Studio in memory. `--real-studio` puts the real one in its place."""

import pytest

from fake_backend import FakeBackend
from fake_studio import FakeLab


@pytest.fixture
def lab(request):
    is_real = request.config.getoption("--real-studio")
    return request.getfixturevalue("real_lab") if is_real else FakeLab()


@pytest.fixture
def backend(request, lab, tmp_path, monkeypatch):
    if not isinstance(lab, FakeLab):
        yield request.getfixturevalue("real_backend").start()
        return
    backend = FakeBackend(lab, tmp_path / "data", monkeypatch)
    yield backend.start()
    backend.kill()


@pytest.fixture
def inside(backend):
    """The backend, for a test that reaches inside it."""
    if not isinstance(backend, FakeBackend):
        pytest.skip("needs the backend in this process")
    return backend


@pytest.fixture
def ann(lab):
    return lab.annotator()


@pytest.fixture
def bob(lab):
    return lab.annotator()
