"""What the operator sets in environment variables."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from coldstart_ls.errors import StartError

if TYPE_CHECKING:
    from coldstart_ls.context import Context

DATA_DIR = user_data_path("coldstart", appauthor=False)


def context_from_environment(data_dir: Path, models_dir: Path | None = None) -> "Context":
    """The Label Studio that the environment names, or else the one that `coldstart up` runs."""
    from coldstart_ls.client import Studio
    from coldstart_ls.context import Context
    from coldstart_ls.credentials import Secrets

    url, token = os.getenv("LABEL_STUDIO_URL"), os.getenv("LABEL_STUDIO_API_KEY")
    if not url and not token:
        kept = Secrets.load(Secrets.file(data_dir))
        url, token = kept.studio_url, kept.studio_token
    if not url or not token:
        raise StartError(
            "Set LABEL_STUDIO_URL to Label Studio's address, and LABEL_STUDIO_API_KEY to a token "
            "from its Account & Settings page."
        )
    public_url = os.getenv("LABEL_STUDIO_PUBLIC_URL", "").strip().rstrip("/")
    return Context(Studio(url, token), data_dir, models_dir, operator_password(), public_url)


def operator_password() -> str | None:
    password = os.getenv("COLDSTART_PASSWORD", "").strip()
    if not password.isascii():
        raise StartError("COLDSTART_PASSWORD must be ASCII, which is all that Label Studio sends.")
    return password or None
