"""Small JSON files that carry a version."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from coldstart.errors import StoreError
from coldstart.files import replacing


class _Header(BaseModel):
    format: int


class Record(BaseModel):
    """A missing file reads as a new record."""

    format: int = 1
    without_backup: ClassVar[str] = ""
    """What to do about a damaged file. A cache has no such advice, and is made again."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            found = _Header.model_validate_json(text := path.read_bytes()).format
            if found > cls.model_fields["format"].default:
                raise StoreError(f"{path} is from a newer release. Upgrade label-studio-coldstart.")
            return cls.model_validate_json(text)
        except FileNotFoundError:
            return cls()
        except ValidationError:
            if not cls.without_backup:
                return cls()
            raise StoreError(
                f"{path} is damaged. Restore it from a backup. Without one, {cls.without_backup}."
            ) from None

    def save(self, path: Path) -> None:
        if self != self.load(path) or not path.exists():
            self.write(path)

    def write(self, path: Path) -> None:
        """Without a look at what the file holds."""
        with replacing(path, sync=bool(self.without_backup)) as scratch:
            scratch.write_text(self.model_dump_json(), encoding="utf-8")
