"""The password and token that are generated for a data folder."""

import secrets
from pathlib import Path

from pydantic import Field

from coldstart.files import private_folder
from coldstart_ls.context import Context
from coldstart_ls.store import Record


class Secrets(Record):
    """Generated once for a data folder."""

    password: str = Field(default_factory=lambda: secrets.token_hex(10), repr=False)
    studio_url: str = ""
    """With the token, the Label Studio that `coldstart up` last ran."""
    studio_token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)

    @staticmethod
    def file(data_dir: Path) -> Path:
        return data_dir / "secrets.json"

    @classmethod
    def of(cls, data_dir: Path) -> "Secrets":
        kept = cls.load(cls.file(private_folder(data_dir)))
        kept.save(cls.file(data_dir))
        return kept


def dashboard_password(context: Context) -> str:
    return context.password or Secrets.of(context.data_dir).password


def password_hint(context: Context) -> str:
    where = "COLDSTART_PASSWORD" if context.password else Secrets.file(context.data_dir)
    return f"any user name; the password is in {where}"
