"""Errors that a user can put right. The command line prints them as one line."""


class W2VError(Exception):
    """A mistake in the input, the settings or the surroundings, with a message that names the cause."""


class InputError(W2VError, ValueError):
    """Events, a query or settings that cannot be used as given."""


class StorageError(W2VError):
    """A checkpoint or a snapshot that cannot be read or written."""


class NotReadyError(StorageError):
    """No snapshot has been loaded to answer from."""


class UnknownItemError(W2VError, KeyError):
    """An id that the model does not hold."""

    def __str__(self) -> str:
        return f"unknown item {self.args[0]!r}"


def printable(text: str) -> str:
    """The text with its control characters written out, for a terminal or a log."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
