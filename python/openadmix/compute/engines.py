"""Choosing the engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from openadmix import checks
from openadmix.compute.cuda import card
from openadmix.compute.devices import Device, local_engine
from openadmix.compute.engine import Engine
from openadmix.errors import DeviceError
from openadmix.io.labels import Labels, labelled
from openadmix.io.sources import FilePath, Source, open_calls, open_genotypes

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def open_engine(
    source: Source,
    device: Device = "cpu",
    client: Client | str | None = None,
    scratch: FilePath | None = None,
    calls_for: str = "",
    labels: Labels | None = None,
) -> Iterator[Engine]:
    """Workers on a cluster get genotypes that are in no .bed through a temporary one in the folder `scratch`.

    `calls_for` names any part of the work that cannot use genotype likelihoods.
    """
    checks.one_of("device", device, get_args(Device))
    if device == "cuda" and client is None:
        card()
    calls_for = "A GPU" if device == "cuda" else "A cluster" if client is not None else calls_for
    genotypes = open_calls(source, calls_for, scratch) if calls_for else open_genotypes(source, scratch=scratch)
    genotypes = labelled(genotypes, labels)
    if client is None:
        yield local_engine(genotypes, device)
        return
    if find_spec("distributed") is None:
        raise DeviceError("Running on a cluster needs Dask. Install openadmix with the extra [dask].")
    from openadmix.compute.cluster import open_cluster

    with open_cluster(genotypes, device, client, Path(scratch or ".")) as engine:
        yield engine
