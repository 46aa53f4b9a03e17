"""The number of images to label, as a count or a share of the pool."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from coldstart.errors import SettingError


@dataclass(frozen=True)
class Budget:
    amount: Fraction
    is_share: bool = False

    @classmethod
    def parse(cls, value: object) -> "Budget":
        text = re.sub(r"\s", "", str(value))
        if share := re.fullmatch(r"(\d{0,3}[.,]?\d{1,9})%", text):
            percent = Fraction(share[1].replace(",", "."))
            if percent <= 100:
                return cls(percent / 100, is_share=True)
        # 1.000 is one or a thousand, depending on the country, so it is refused.
        elif count := re.fullmatch(r"(\d{1,9}|[1-9]\d{0,2}(?:[,_']\d{3}){1,2})(?:\.00?)?", text):
            return cls(Fraction(re.sub(r"\D", "", count[1])))
        raise SettingError(
            f"budget must be a whole number from 0 up, or a share such as 5%, not {value!r}"
        )

    def of(self, pool_size: int) -> int:
        return math.ceil(self.amount * pool_size if self.is_share else self.amount)
