from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from openadmix.arrays import Bytes, Counts, Doubles, Flags, Floats, Indices, Labels
from openadmix.compute.cpu import Plan

__all__ = [
    "BOUND",
    "Card",
    "CardMark",
    "CardMemory",
    "CardModule",
    "Models",
    "Packed",
    "Workers",
    "__version__",
    "best_shift",
    "convert_ped",
    "convert_tgeno",
    "convert_variant_calls",
    "extrapolate",
    "feature_scores",
    "fst",
    "kernel_constants",
    "kmeans",
    "layout",
    "maximise",
    "minimise",
    "pair_counts",
    "places_in",
    "rebase",
    "regress",
    "residual_sums",
    "screen_pairs",
    "shared_calls",
    "simd_levels",
    "similar_sketches",
    "sweep",
    "with_tabs",
]

__version__: str
BOUND: float

@final
class Workers:
    def __new__(cls, threads: int, simd: str | None = None) -> Workers: ...
    @property
    def threads(self) -> int: ...
    @property
    def simd(self) -> str: ...
    def map[Result](self, jobs: Sequence[Callable[[], Result]]) -> list[Result]: ...

@final
class Packed:
    @staticmethod
    def open_bed(
        path: str | PathLike[str], snps: int, samples: int, mapped: bool, table: Counts | None = None
    ) -> Packed: ...
    @staticmethod
    def from_rows(rows: NDArray[np.uint8], samples: int) -> Packed: ...
    @staticmethod
    def pack(counts: NDArray[np.int8]) -> Packed: ...
    @staticmethod
    def pack_likelihoods(triples: Floats) -> Packed: ...
    @staticmethod
    def stack(views: Sequence[Packed]) -> Packed: ...
    @property
    def snps(self) -> int: ...
    @property
    def samples(self) -> int: ...
    @property
    def has_likelihoods(self) -> bool: ...
    def with_calls(self, calls: Packed) -> Packed: ...
    def called(self) -> Packed | None: ...
    def likelihoods(self, workers: Workers) -> Floats: ...
    def likeliest_frequencies(self, workers: Workers) -> Floats: ...
    def log_scale(self, workers: Workers) -> float: ...
    def select_snps(self, snps: Indices) -> Packed: ...
    def select_samples(self, samples: Indices) -> Packed: ...
    def masked(self, index: int, count: int, seed: int, held_out: bool) -> Packed: ...
    def shuffled(self, seed: int) -> Packed: ...
    def unpack(self, workers: Workers) -> NDArray[np.int8]: ...
    def decode(self, workers: Workers, coding: Floats) -> Floats: ...
    def bed_rows(self, workers: Workers) -> Bytes: ...
    def counts_by_cluster(self, workers: Workers, labels: Labels, clusters: int) -> Counts: ...
    def counts_by_sample(self, workers: Workers) -> NDArray[np.uint64]: ...
    def prune(self, workers: Workers, starts: Indices, threshold: float) -> Flags: ...
    def product(self, workers: Workers, coding: Floats, operand: Floats, by_snp: bool) -> Floats: ...

@final
class Models:
    def __new__(
        cls, workers: Workers, rows: Floats, gradients: Floats, hessians: Floats, *, simplex: bool
    ) -> Models: ...
    def solve(self, shift: Floats | None = None) -> tuple[Floats, float, Doubles]: ...

@final
class Card:
    def __new__(cls) -> Card: ...
    @property
    def name(self) -> str: ...
    @property
    def capability(self) -> int: ...
    @property
    def processors(self) -> int: ...
    def free_bytes(self) -> int: ...
    def trim(self) -> None: ...
    def mark(self) -> CardMark: ...
    def allocate(self, bytes: int) -> CardMemory: ...
    def load(self, code: bytes) -> CardModule: ...
    def send(
        self, workers: Workers, packed: Packed, snps: tuple[int, int], memory: CardMemory, after: CardMark
    ) -> None: ...

@final
class CardMark: ...

@final
class CardMemory:
    @property
    def address(self) -> int: ...
    def clear(self) -> None: ...
    def write(self, source: Bytes) -> None: ...
    def read(self, target: Bytes) -> None: ...

@final
class CardModule:
    def launch(self, kernel: str, grid: tuple[int, int, int], threads: int, arguments: Sequence[int]) -> None: ...

@type_check_only
class Outcome(TypedDict):
    p: Floats
    multipliers: Floats
    p_gain: float
    p_slope: Doubles
    p_models: Floats
    loglik: float
    q_gradient: Floats
    q_hessian: Floats

@type_check_only
class CallsSummary(TypedDict):
    samples: list[str]
    variants: bytes
    reserved: NDArray[np.uint64]
    multiallelic: int
    without_genotypes: int
    uncalled: NDArray[np.uintp]
    with_likelihoods: int
    table: Counts | None
    without_reads: int
    odd: int
    first_fault: str | None

@type_check_only
class Stored(TypedDict):
    path: Path | None
    snps: int
    samples: int
    chosen: NDArray[np.uintp] | None

@type_check_only
class Layout(TypedDict):
    parts: list[Stored]
    rows: NDArray[np.uintp] | None
    shuffle_seed: int | None
    shuffled_chosen: NDArray[np.uintp] | None

def sweep(
    workers: Workers, packed: Packed, q: Floats, p: Floats, plan: Plan, stored: Floats | None = None
) -> Outcome: ...
def extrapolate(workers: Workers, rows: Floats, previous: Floats, factor: float, *, simplex: bool) -> Floats: ...
def rebase(workers: Workers, p: Floats, multipliers: Floats | None, basis: Floats) -> Floats: ...
def best_shift(
    workers: Workers,
    models: tuple[Models, Models],
    weights: tuple[float, float],
    slope: Doubles,
    whitening: tuple[Doubles, Doubles],
    damping: float,
    evaluations: int,
) -> tuple[Doubles, float]: ...
def regress(
    workers: Workers, packed: Packed, q: Floats, ploidy: Bytes | None, predictors: Floats, *, given: bool, linked: int
) -> tuple[Floats, Doubles, Floats]: ...
def maximise(
    objective: Callable[[Doubles], tuple[float, Doubles]], size: int, evaluations: int, least_gain: float
) -> Doubles: ...
def fst(workers: Workers, p: Floats) -> Doubles: ...
def residual_sums(workers: Workers, packed: Packed, q: Floats, p: Floats, groups: Labels, count: int) -> Floats: ...
def screen_pairs(workers: Workers, packed: Packed, least_kinship: float) -> Counts: ...
def similar_sketches(workers: Workers, bits: NDArray[np.uint64], least_agreement: float) -> Counts: ...
def shared_calls(workers: Workers, packed: Packed) -> Counts: ...
def pair_counts(workers: Workers, packed: Packed, pairs: Counts) -> Counts: ...
def minimise(
    workers: Workers,
    gram: Floats,
    slope: Doubles,
    start: Doubles,
    lambdas: Doubles,
    *,
    shape: tuple[str, float],
    solver: str,
    tolerance: float,
    target: float,
    max_iterations: int,
) -> tuple[Doubles, float, int]: ...
def layout(packed: Packed) -> Layout: ...
def feature_scores(workers: Workers, counts: Counts, slope: Doubles, intercept: Doubles) -> Doubles: ...
def kmeans(workers: Workers, points: Floats, k: int, seeds: Sequence[int]) -> list[tuple[Floats, float]]: ...
def kernel_constants() -> dict[str, str]: ...
def places_in(
    view: Packed, whole: Packed
) -> tuple[Counts, Counts, tuple[NDArray[np.uint64], Counts, Counts] | None] | None: ...
def simd_levels() -> list[str]: ...
def convert_variant_calls(
    workers: Workers,
    path: str | PathLike[str],
    bed: str | PathLike[str],
    cells: str | PathLike[str],
    *,
    likelihoods: bool | None,
    is_beagle: bool,
) -> CallsSummary: ...
def convert_ped(
    workers: Workers, path: str | PathLike[str], snps: int, bed: str | PathLike[str]
) -> tuple[bytes, list[list[str]], list[bool]]: ...
def convert_tgeno(
    workers: Workers, path: str | PathLike[str], snps: int, samples: int, bed: str | PathLike[str]
) -> None: ...
def with_tabs(text: bytes, columns: int) -> bytes: ...
