"""The one exception that stands for a user's mistake rather than a bug."""


class SpinoError(Exception):
    """Its message is one line that names the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def describe(error: BaseException) -> str:
    """Any error in one line, for a program that must go on."""
    if isinstance(error, SpinoError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"
