"""What can go wrong. A failed requirement is none of these: see `Result.passed`."""


class Error(Exception):
    """Its message is the command's. `key` is the dotted path of the setting to blame, if there is one."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class InputError(Error, ValueError):
    """A scenario, a log or an argument is wrong, or past a limit."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class RunawayError(Error):
    """No row has figures, since a trial of each grew past a limit."""


class CodeError(Error):
    """Your code did something that cannot be simulated, or never got as far as a request."""


class ScenarioWarning(UserWarning):
    """What the command prints as a warning."""
