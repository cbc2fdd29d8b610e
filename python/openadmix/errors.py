"""The exceptions that openadmix raises on purpose. Each message names the cause and the mend."""


class OpenAdmixError(Exception):
    """The base of the exceptions below."""


class InputError(OpenAdmixError, ValueError):
    """A file or an argument cannot be used."""


class OutputError(OpenAdmixError, OSError):
    """Results cannot be written."""


class MemoryLimitError(OpenAdmixError, MemoryError):
    """The job needs more memory than this process may use."""
