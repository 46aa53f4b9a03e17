"""Taking over features that `coldstart embed` made elsewhere."""

from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from coldstart.encoders.checkpoint import fingerprint
from coldstart.encoders.encoder import Encoder
from coldstart.errors import InputError
from coldstart.pool import Pool
from coldstart_ls.features.order import Item
from coldstart_ls.features.table import Table


def adopt_features(file: Path, encoder: Encoder, items: list[Item], table: Table) -> None:
    """Give each task the row whose path is the longest ending of its file name or address."""
    pool = Pool.load(file)
    if pool.encoder != fingerprint(encoder):
        raise InputError(
            f"{file.name} was made with another encoder. Run `coldstart pretrain`, embed with "
            "--encoder set to its result, and name that file in the project's `encoder` setting."
        )
    table.refresh()
    rows = {path: row for row, path in enumerate(pool.paths)}
    matches = {}
    for item in items:
        name = item.name if item.name != item.source else unquote(item.source.replace("?d=", "/"))
        parts = name.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if (row := next((rows[end] for end in endings if end in rows), None)) is not None:
            matches[item.key] = row
    # Two tasks that end alike cannot both be that file, so both are embedded afresh.
    claims = Counter(matches.values())
    table.add(
        {
            key: pool.features[row]
            for key, row in matches.items()
            if claims[row] == 1 and key not in table.rows
        }
    )
