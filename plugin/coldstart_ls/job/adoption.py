"""Taking over features that `coldstart embed` made elsewhere."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

from coldstart.arrays import Floats
from coldstart.errors import InputError
from coldstart.features.pipeline import Pipeline
from coldstart.items.item import READERS
from coldstart.pool import Pool
from coldstart_ls.addresses import content_in
from coldstart_ls.job.order import Source

UPLOAD = re.compile(r"(?:^|/)upload/\d+/[0-9a-f]{8}-([^/]+)$")
"""Label Studio drops an upload's folders, and puts eight random characters before its name."""
ContentOf = Callable[[Source], str | None]
log = logging.getLogger(__name__)


def adopt_features(
    file: Path, pipeline: Pipeline, sources: Sequence[Source], content_of: ContentOf
) -> None:
    pool = Pool.load(file)

    def rows(done: Collection[str]) -> dict[str, Floats]:
        lacking = [source for source in sources if source.key not in done]
        found = _by_name(pool, sources)
        if pool.keys:
            found = _by_content(pool.keys, lacking, found, content_of)
        if unmatched := [source.name for source in lacking if source.key not in found]:
            log.warning(
                "%s has no row for %s of the images, such as %s. They are embedded here.",
                *(file.name, f"{len(unmatched):,}", unmatched[0]),
            )
        return {one.key: pool.features[found[one.key]] for one in lacking if one.key in found}

    if not pipeline.adopt(pool.encoder, rows):
        raise InputError(
            f"{file.name} was made with another encoder. Run `coldstart pretrain`, embed with "
            "--encoder set to its result, and name that file in the project's `encoder` setting."
        )


def _by_name(pool: Pool, sources: Sequence[Source]) -> dict[str, int]:
    """Each task's row whose path is the longest ending of its file name or address."""
    rows = {path: row for row, path in enumerate(pool.paths)}
    as_uploaded = [_upload_name(path) for path in pool.paths]
    counts = Counter(as_uploaded)
    uploads = {name: row for row, name in enumerate(as_uploaded) if counts[name] == 1}
    matches = {}
    for one in sources:
        name = one.name if one.name != one.address else unquote(one.address.replace("?d=", "/"))
        parts = name.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        row = next((rows[end] for end in endings if end in rows), None)
        if upload := UPLOAD.search(name):
            row = uploads.get(upload[1])
        if row is not None:
            matches[one.key] = row
    # Two tasks that end alike cannot both be that file.
    claims = Counter(matches.values())
    return {key: row for key, row in matches.items() if claims[row] == 1}


def _by_content(
    keys: Sequence[str], sources: Sequence[Source], named: dict[str, int], content_of: ContentOf
) -> dict[str, int]:
    """Content decides wherever it is known, or the name says too little."""

    def row_of(one: Source) -> int | None:
        content = content_in(one.address)
        if not content and one.key in named and not UPLOAD.search(one.address):
            return named[one.key]
        return rows.get(content or content_of(one))

    rows: dict[str | None, int] = {key: row for row, key in enumerate(keys)}
    with ThreadPoolExecutor(READERS) as threads:
        found = zip(sources, threads.map(row_of, sources), strict=True)
        return {one.key: row for one, row in found if row is not None}


def _upload_name(path: str) -> str:
    """As Django cleans it."""
    return re.sub(r"[^-\w.]", "", path.rpartition("/")[2].strip().replace(" ", "_"))
