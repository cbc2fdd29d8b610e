"""The mark by which openadmix knows a file that it wrote. It is an extended attribute, so no file's format changes."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ATTRIBUTE = "user.openadmix"


class Mark(NamedTuple):
    name: str
    size: int
    modified: int
    """Another program that writes over the file leaves the attribute, but changes this."""
    subject: str
    """What the results are of, where one name could serve several."""


def mark_of(path: Path, name: str, subject: str) -> Mark:
    status = path.stat()
    return Mark(name, status.st_size, status.st_mtime_ns, subject)


def put_mark(path: Path, name: str, subject: str) -> None:
    """For the file that will be renamed to `name`. Only Linux has marks, and not on every file system."""
    with suppress(OSError, AttributeError):
        os.setxattr(path, ATTRIBUTE, json.dumps(mark_of(path, name, subject)).encode())


def read_mark(path: Path) -> Mark | None:
    try:
        return Mark(*json.loads(os.getxattr(path, ATTRIBUTE)))
    except OSError, AttributeError, TypeError, ValueError:
        return None
