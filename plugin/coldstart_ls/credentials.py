"""The password and token that are generated for a data folder."""

import secrets
from pathlib import Path

from pydantic import Field

from coldstart.errors import StoreError
from coldstart.files import private_folder
from coldstart.records import Record
from coldstart_ls.context import Context


class Secrets(Record):
    """Generated once for a data folder."""

    without_backup = "see 'A lost login' in docs/admin.md"
    password: str = Field(default_factory=lambda: secrets.token_hex(10), repr=False)
    studio_url: str = ""
    """With the token, the Label Studio that `coldstart up` last ran."""
    studio_token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)

    @staticmethod
    def file(data_dir: Path) -> Path:
        return data_dir / "secrets.json"

    @classmethod
    def of(cls, data_dir: Path) -> "Secrets":
        file = cls.file(private_folder(data_dir))
        if not file.exists() and any(data_dir.glob("label-studio/*.sqlite3")):
            raise StoreError(
                f"{file} is missing, and Label Studio's login with it. Restore it from a backup. "
                f"Without one, {cls.without_backup}."
            )
        kept = cls.load(file)
        kept.save(file)
        return kept


def dashboard_password(context: Context) -> str:
    return context.password or Secrets.of(context.data_dir).password


def password_hint(context: Context) -> str:
    where = "COLDSTART_PASSWORD" if context.password else Secrets.file(context.data_dir)
    return f"any user name; the password is in {where}"
