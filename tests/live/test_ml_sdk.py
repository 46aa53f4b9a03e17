"""The label-studio-ml adapter, started as `label-studio-ml start` starts it."""

import os
import sys
from pathlib import Path

import pytest

from coldstart_ls.errors import RefusedError
from lab import Project, eventually

ROOT = Path(__file__).parents[2]


def test_queue_budget_and_pre_annotation(lab, stopped_backend, annotators):
    backend, session = stopped_backend, annotators[0]
    backend.command = [sys.executable, str(ROOT / "ml_backend/_wsgi.py")]
    backend.environment["PYTHONPATH"] = os.getenv("ML_SDK_PATH", str(ROOT / ".venv/ml-sdk"))
    project = Project(lab, 20).connect(backend.start(), budget=6, prefill="always")
    backend.wait_for(project, embedded=20)
    served = project.label_stream(session)
    assert len(served) == 6
    assert served[-1]["predictions"][0]["model_version"] == "ColdStart guess"
    eventually(
        lambda: len(project.pre_annotations().keys() - {task["id"] for task in served}) == 14
    )
    with pytest.raises(RefusedError, match="budget must be"):
        project.change(budget=-1)
    project.change(budget=8)
    project.wait_for_queue(2)
