import ctypes

import pytest

COUNTERS = {"used", "launches", "allocations", "waits", "bytes_copied", "bytes_sent"}


@pytest.fixture
def driver(gpu):
    """Gives a variable of the stand-in. One that is no counter gets its value back afterwards."""
    if gpu is None:
        pytest.skip("a real card cannot be watched, or told to fail")
    old = {}

    def variable(name):
        old.setdefault(name, (found := ctypes.c_int64.in_dll(gpu, name)).value)
        return found

    yield variable
    for name in set(old) - COUNTERS:
        variable(name).value = old[name]
