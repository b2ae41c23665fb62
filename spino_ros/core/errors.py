"""The one exception that stands for a user's mistake rather than a bug."""

from collections.abc import Sequence

LISTED = 10


class SpinoError(Exception):
    """Its message is one line that names the cause and the remedy."""


class DamagedModel(SpinoError):
    """The fault is in the model's files, so no other backend may stand in."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def describe_error(error: BaseException) -> str:
    """Any error in one line, for a program that must go on."""
    if isinstance(error, SpinoError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"


def short_list(names: Sequence[str]) -> str:
    """A list for a message, cut short if it is long."""
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + more
