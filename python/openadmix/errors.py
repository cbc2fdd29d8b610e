"""The exceptions that openadmix raises on purpose. Each message names the cause and the mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class OpenAdmixError(Exception):
    """The base of the exceptions below."""


class InputError(OpenAdmixError, ValueError):
    """A file or an argument cannot be used."""


class OutputError(OpenAdmixError, OSError):
    """Results cannot be written."""


class MemoryLimitError(OpenAdmixError, MemoryError):
    """The job needs more memory than this process may use."""


class DeviceError(OpenAdmixError, RuntimeError):
    """The GPU or the cluster cannot do the job."""


class Terminated(KeyboardInterrupt):
    """The command was sent SIGTERM."""


@contextmanager
def reading() -> Iterator[None]:
    """Turns the system's errors into ours."""
    try:
        yield
    except OpenAdmixError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Turns the system's errors into ours, about `path` rather than a temporary file."""
    try:
        yield
    except OpenAdmixError:
        raise
    except OSError as error:
        reason = error.strerror or str(error)
        raise OutputError(f"Cannot write {path}: {reason}. Make room, or choose another output prefix.") from None
