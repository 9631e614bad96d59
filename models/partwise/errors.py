"""Errors that a user can act on. Each has a stable code, and names the thing and the fix."""


class PartwiseError(Exception):
    """The base of every error that partwise raises on purpose."""

    code = "error"


class ImageError(PartwiseError):
    """A file is not a whole, readable image."""

    code = "bad_image"


class ArchiveError(PartwiseError):
    """A zip or folder can't be read."""

    code = "bad_archive"


class LabelError(PartwiseError):
    """Labels are missing, broken or ambiguous."""

    code = "bad_labels"


class FoldersUnconfirmedError(PartwiseError):
    """Photos lie in folders, and only the user knows whether those are classes."""

    code = "folders_unconfirmed"

    def __init__(self, message: str, folders: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.folders = folders


class LimitError(PartwiseError):
    """Input is past a stated limit of size, count or nesting."""

    code = "too_large"


class OptionError(PartwiseError):
    """An option has a value that is unknown or doesn't fit the others."""

    code = "bad_option"


class PhotoOptionError(OptionError, ImageError):
    """An option doesn't fit one photo. A run over many passes that photo over."""


class TooFewExamplesError(PartwiseError):
    """A dataset doesn't hold enough labels to train on."""

    code = "too_few_examples"


class CalibrationError(PartwiseError):
    """A board or pairs of points give no calibration, or a file is not one."""

    code = "bad_calibration"


class BundleError(PartwiseError):
    """A file is not a model bundle that this release can open."""

    code = "bad_bundle"


class BackboneError(PartwiseError):
    """The backbone's weights can't be had."""

    code = "backbone_unavailable"
