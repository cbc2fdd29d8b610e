"""The exceptions that openadmix raises on purpose. Each message names the cause and the mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class OpenAdmixError(Exception):
    """The base of every exception that openadmix raises on purpose.

    Examples
    --------
    >>> try:
    ...     oa.open_genotypes("absent.bed")
    ... except oa.OpenAdmixError:
    ...     print("Refused")
    Refused
    """


class InputError(OpenAdmixError, ValueError):
    """A file or an argument cannot be used. The message names the cause and what to do.

    Examples
    --------
    >>> try:
    ...     oa.fit("cohort.bed", k=0)
    ... except oa.InputError:
    ...     print("Refused")
    Refused
    """


class OutputError(OpenAdmixError, OSError):
    """Results cannot be written, or would replace a file that must be kept.

    Examples
    --------
    >>> try:
    ...     oa.open_genotypes("cohort.bed").write_bed("cohort")
    ... except oa.OutputError:
    ...     print("Refused")
    Refused
    """


class MemoryLimitError(OpenAdmixError, MemoryError):
    """The job needs more memory than this process may use. It is raised before the work begins.

    Examples
    --------
    >>> try:
    ...     oa.simulate(2_000_000_000, 1000, k=128)
    ... except oa.MemoryLimitError:
    ...     print("Refused")
    Refused
    """


class DeviceError(OpenAdmixError, RuntimeError):
    """The GPU or the cluster cannot do the job.

    Examples
    --------
    >>> try:
    ...     fit = oa.fit("cohort.bed", 3, device="cuda")
    ... except oa.DeviceError:
    ...     fit = oa.fit("cohort.bed", 3)
    """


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
