"""Ending a child process with its parent, even a parent that is killed outright."""

import os
import threading


def end_with_parent() -> None:
    """The parent holds the other end of standard input, which closes when it dies."""

    def wait() -> None:
        while os.read(0, 1024):
            pass
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
