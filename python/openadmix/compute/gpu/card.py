"""Opening the GPU. This imports little, so that the driver can start while the rest of the package loads."""

import threading
from contextlib import suppress
from functools import cache

from openadmix import _core
from openadmix.errors import DeviceError

_opening = threading.Lock()


@cache
def opened_card() -> _core.Card:
    return _core.Card()


def card() -> _core.Card:
    with _opening:
        return opened_card()


def open_in_background() -> None:
    """Any failure is left for whoever first needs the card."""

    def attempt() -> None:
        with suppress(DeviceError):
            card()

    threading.Thread(target=attempt).start()
