"""Errors that a user can act on. Each message names the cause and the remedy."""


class ColdStartError(Exception):
    """The root of every error that this package raises on purpose."""


class SettingError(ColdStartError, ValueError):
    """A setting is unknown, or its value is not allowed."""


class InputError(ColdStartError, ValueError):
    """A folder, file, array or label cannot be used."""


class UnreadableImageError(InputError):
    """One image cannot be turned into pixels."""


class EncoderError(ColdStartError):
    """An encoder cannot be found or loaded."""


class DeviceError(ColdStartError):
    """The GPU that was asked for cannot be used."""


class CollapseError(ColdStartError):
    """Pretraining mapped every image to nearly the same point."""


class NotTrainedError(ColdStartError):
    """A prediction was asked for before any label was given."""


class StoreError(ColdStartError):
    """A data or cache folder does not hold what is needed, or cannot be read by this release."""
