"""The engines of one machine."""

from typing import Literal

from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine
from openadmix.compute.engine import LocalEngine
from openadmix.io.genotypes import Genotypes

Device = Literal["cpu", "cuda"]


def local_engine(genotypes: Genotypes, device: Device, share: float = 1.0) -> LocalEngine:
    return CudaEngine(genotypes) if device == "cuda" else CpuEngine(genotypes, share)
