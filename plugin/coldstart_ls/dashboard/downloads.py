"""The classifier for the download buttons."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from coldstart.errors import StoreError
from coldstart_ls.context import Context


def classifier_file(context: Context, project: int, kind: str) -> bytes:
    """From `coldstart export` in a process of its own, which keeps torch out of the server."""
    environment = os.environ | {
        "LABEL_STUDIO_URL": context.studio.url,
        "LABEL_STUDIO_API_KEY": context.studio.token,
        "COLDSTART_DATA_DIR": str(context.data_dir),
    }
    if context.models_dir:
        environment["COLDSTART_MODELS_DIR"] = str(context.models_dir)
    with tempfile.TemporaryDirectory(dir=context.data_dir) as folder:
        command = [sys.executable, "-P", "-m", "coldstart_ls", "export", str(project)]
        command += ["--out", folder, *(["--onnx"] if kind == "onnx" else [])]
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        file = Path(folder, f"project-{project}.{kind}")
        if not file.exists():
            raise StoreError(run.stderr.strip().rpartition("\n")[2] or "The export failed.")
        return file.read_bytes()
