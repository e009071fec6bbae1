"""Errors that a user can act on. Each message names the cause and the remedy."""


class PalateError(Exception):
    """Shown as it is, without a traceback."""


class InputError(PalateError):
    """A file, a request or a setting is wrong."""


class NotFoundError(PalateError):
    """A request names something that does not exist."""


class UnavailableError(PalateError):
    """The request was fine and can be tried again."""


def gist(error: BaseException) -> str:
    """The first line of a library's error, to quote in one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
