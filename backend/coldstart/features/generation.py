"""One set of features, and what made it."""

from collections.abc import Collection

from pydantic import ConfigDict

from coldstart.encoders.presets import Precision, identity
from coldstart.files import digest
from coldstart.items.census import Census
from coldstart.options import Recipe, fields_of
from coldstart.records import Record

FEWEST_IMAGES = 64
REGROWTH = 4
"""An encoder is adapted again when it has seen under one in this many of the pool's images."""
ENOUGH_IMAGES = 4000
"""Unless it has seen this many, which is about all that a short run can use."""


class Generation(Record):
    """Never changed once it is stored. Its tables only gain and lose images."""

    model_config = ConfigDict(frozen=True)

    recipe: str = ""
    """From `recipe_name`."""
    serial: int = 0
    shared_rows: str | None = None
    """For an encoder that is used as it was given: the folder of its features, which every recipe
    with that encoder shares. Otherwise the generation holds its own encoder and features."""
    precision: Precision = "int8"
    fingerprint: str = ""
    """The encoder's."""
    pool: Census | None = None
    """The items that pretraining drew from. None where the recipe has no pretraining."""
    note: str = ""
    """What went wrong in making it."""

    @property
    def name(self) -> str:
        return f"{self.recipe}.{self.serial}" if self.serial else self.recipe

    @property
    def is_adapted(self) -> bool:
        return self.shared_rows is None

    def is_outgrown(self, keys: Collection[str]) -> bool:
        """Whether a pool of these keys should be pretrained on."""
        if self.pool is None or len(keys) < FEWEST_IMAGES:
            return False
        seen = self.pool.count * self.pool.share_in(keys)
        return seen < min(len(keys) / REGROWTH, ENOUGH_IMAGES)


def recipe_name(recipe: Recipe) -> str:
    fields = fields_of(Recipe, recipe) | {"encoder": None}
    del fields["device"]
    return f"adapted-{digest(identity(recipe.encoder), fields)}"


def shared_name(recipe: Recipe) -> str:
    return f"frozen-{digest(identity(recipe.encoder), recipe.image_size, recipe.preset)}"
