"""Log lines on the terminal."""

import logging
import sys

from coldstart_ls.errors import without_secrets


def plain(text: str) -> str:
    """File names and titles may hold characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class Lines(logging.Handler):
    """Writes to whatever standard error is now, so that lines appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(plain(without_secrets(self.format(record))), file=sys.stderr, flush=True)
