"""Items that are whole files in a folder."""

from collections.abc import Mapping
from pathlib import Path

from coldstart.arrays import Pixels
from coldstart.errors import UnreadableImageError
from coldstart.images.decode import read_square
from coldstart.items.item import Images, Item


class FolderImages(Images):
    def __init__(self, folder: Path, keys: Mapping[str, str]) -> None:
        """`keys` are by path. In their order, any first few items are a fair sample."""
        items = {key: Item(key, path) for path, key in keys.items()}
        super().__init__([items[key] for key in sorted(items)])
        self._folder = folder
        self._failures: dict[str, str] = {}

    def pixels(self, item: Item, size: int) -> Pixels | None:
        try:
            return (
                None if item.key in self._failures else read_square(self._folder / item.name, size)
            )
        except UnreadableImageError as error:
            self._failures[item.key] = str(error)
            return None

    def why_not(self, item: Item) -> str:
        self.pixels(item, 1)  # Under torchrun, it was another process that tried.
        return self._failures.get(item.key, "it changed while it was read")
