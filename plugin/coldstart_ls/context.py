"""What the operator decides, for all projects."""

import hashlib
import hmac
from dataclasses import dataclass, field
from pathlib import Path

from coldstart_ls.client import Studio

HOOK_HEADER = "X-Coldstart-Hook"


@dataclass(frozen=True)
class Context:
    studio: Studio
    data_dir: Path
    models_dir: Path | None = None
    password: str | None = field(default=None, repr=False)
    public_url: str | None = None
    """Label Studio's address in a browser, where that is not the backend's way to it."""
    files_root: Path | None = None
    """The folder that Label Studio serves local files from, if the backend started it."""

    @property
    def hook_secret(self) -> str | None:
        """Opens /webhook alone. Any user of Label Studio can read it, unlike the password."""
        if not self.password:
            return None
        key = (self.password + self.studio.token).encode()
        return hmac.new(key, b"webhook", hashlib.sha256).hexdigest()
