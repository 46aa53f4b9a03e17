"""Running Label Studio as a child process."""

import importlib.util
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from coldstart_ls.client import Studio
from coldstart_ls.credentials import Secrets
from coldstart_ls.errors import StartError, StudioDownError
from coldstart_ls.writing.writer import CHEAP_IMPORTS

HOST = "127.0.0.1"
EMAIL = "admin@example.com"
START_SECONDS = 600
# Label Studio's default list of refused addresses, less loopback, where the backend is.
REFUSED = (
    "0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,169.254.0.0/16,172.16.0.0/12,192.168.0.0/16,"
    "::ffff:0:0/96,fc00::/7,fe80::/10"
)
log = logging.getLogger(__name__)


def files_root(data_dir: Path) -> Path:
    """The only folder that this Label Studio serves files from."""
    return data_dir.resolve() / "files"


def check_port(port: int, option: str) -> None:
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise StartError(f"Port {port} is in use. Stop what uses it, or pass {option}.")


@contextmanager
def running_studio(
    data_dir: Path, port: int, overrides: Mapping[str, str] | None = None
) -> Iterator[tuple[Studio, subprocess.Popen[bytes]]]:
    if not importlib.util.find_spec("label_studio"):
        raise StartError('Label Studio is not installed. Run: pip install "label-studio~=1.23.2"')
    check_port(port, "--studio-port")  # It would move to the next port without a word.
    secrets, home = Secrets.of(data_dir), data_dir.resolve() / "label-studio"
    secrets.studio_url = f"http://{HOST}:{port}"
    secrets.save(Secrets.file(data_dir))
    for folder in (home, files_root(data_dir)):
        folder.mkdir(exist_ok=True)
    settings = {
        "USERNAME": EMAIL,
        "PASSWORD": secrets.password,
        "USER_TOKEN": secrets.studio_token,
        "BASE_DATA_DIR": str(home),
        "DJANGO_DB": "sqlite",
        "HOST": "",
        "DEBUG": "false",
        "ALLOWED_HOSTS": f"{HOST},localhost",
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": REFUSED,
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(files_root(data_dir)),
        CHEAP_IMPORTS: "true",
        **(overrides or {}),
    }
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LABEL_STUDIO_")}
    environment |= {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    environment["no_proxy"] = ",".join(filter(None, [os.getenv("no_proxy"), HOST]))
    command = [sys.executable, "-P", "-m", "coldstart_ls.launcher.child", "start"]
    command += ["--no-browser", "--enable-legacy-api-token", "--data-dir", str(home)]
    command += ["--internal-host", HOST, "--port", str(port)]
    log_file = home / "server.log"
    with log_file.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    try:
        studio = Studio(secrets.studio_url, secrets.studio_token)
        _wait_for(studio, process, log_file)
        yield studio, process
    finally:
        with process:
            process.terminate()


@contextmanager
def started_if_ours(studio: Studio, data_dir: Path) -> Iterator[None]:
    """Run the data folder's own Label Studio for a while, if `studio` is that and is stopped."""
    with ExitStack() as stack:
        if Secrets.load(Secrets.file(data_dir)).studio_url == studio.url:
            try:
                studio.call("GET", "/health")
            except StudioDownError:
                log.info("Starting Label Studio for a moment.")
                stack.enter_context(running_studio(data_dir, urlsplit(studio.url).port or 80))
        yield


def _wait_for(studio: Studio, process: subprocess.Popen[bytes], log_file: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            studio.call("GET", "/health")
            return
        except StudioDownError:
            time.sleep(0.2)
    raise StartError(f"Label Studio did not start. The reason is at the end of {log_file}.")
