"""What can go wrong between the backend and Label Studio."""

import errno
import re

from coldstart.errors import ColdStartError


class StudioError(ColdStartError):
    """Label Studio did not do what was asked."""


class StudioDownError(StudioError):
    """Label Studio cannot be reached, or is failing."""


class TokenError(StudioError):
    """Label Studio does not accept the token."""


class NotFoundError(StudioError):
    """The project, task or row no longer exists."""


class RefusedError(StudioError):
    """Label Studio rejects the request as invalid or forbidden."""


class StaleError(StudioError):
    """A plan was overtaken by a change in Label Studio, and must be made again."""


class StreamError(StudioError):
    """Label Studio does not take the settings that make its stream follow the queue."""


class LabelConfigError(ColdStartError):
    """The labeling config has nothing that the backend can classify."""


class DownloadError(ColdStartError):
    """An image could not be fetched this time."""


class StartError(ColdStartError):
    """A server cannot start as configured."""


def describe(error: Exception) -> str:
    """The error as the admin should read it."""
    if isinstance(error, ColdStartError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space; the work resumes by itself."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return without_secrets(f"Unexpected {type(error).__name__}: {error}")


def without_secrets(text: str) -> str:
    """A web address can be a credential, by its user name or by the signature in its query."""
    text = re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)
    # The query of Label Studio's local files is only the file's name.
    return re.sub(r"(?i)(https?://[^?\s]*)(?<!/local-files/)\?\S*[^\s:,.]", r"\1?...", text)
