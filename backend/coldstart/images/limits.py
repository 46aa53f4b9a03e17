"""The largest image that is read."""

from coldstart.errors import UnreadableImageError

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 80_000_000


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise UnreadableImageError(
            f"the file is over the limit of {MAX_BYTES // 2**20} MB; cut it into tiles"
        )


def check_pixels(count: int) -> None:
    if count > MAX_PIXELS:
        raise UnreadableImageError(
            f"{count:,} pixels is over the limit of {MAX_PIXELS:,}; cut the image into tiles"
        )
