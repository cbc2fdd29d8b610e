"""The engine for a Dask cluster. Each worker takes a range of SNPs, or a whole job where there are many."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import dask.config
import numpy as np
from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import FutureCancelledError

from openadmix import _core, runtime
from openadmix.arrays import Counts, Doubles, Floats, Indices, Labels, floats, spread
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.devices import Device
from openadmix.compute.engine import Engine, LocalEngine
from openadmix.compute.frequencies import Frequencies, LocalFrequencies, SnpSums, add_sums, share_of_models
from openadmix.compute.regression import Predictors, Regressed
from openadmix.compute.shards import Files, Shard, check_files, on_shard, signature
from openadmix.compute.steps import Fold, Method, Terms
from openadmix.errors import DeviceError, reading
from openadmix.io.formats.bed_writing import bed_chunks
from openadmix.io.formats.spool import spooling
from openadmix.io.genotypes import Genotypes

# A pass over a thinned view with fewer calls ends here sooner than its messages would arrive.
LOCAL_CALLS = 50_000_000
# The sums of more shards than this are added up on the workers, in a tree.
DIRECT_SHARDS = 8
FAN_IN = 8
# Shards start at multiples of a block of SNPs, so that short stretches of linked SNPs are the same as on one machine.
SHARD_UNIT = 128
CONNECT_SECONDS = 20


class Cluster(NamedTuple):
    client: Client
    files: Files
    device: Device
    local_calls: int

    def workers(self) -> list[str]:
        while not (addresses := sorted(self.client.nthreads())):
            runtime.status("Waiting for the cluster's first worker")
            self.client.wait_for_workers(1)
        return addresses

    def submit(self, task: Callable[..., Any], *arguments: object, near: str | None = None) -> Future[Any]:
        place = {"workers": [near], "allow_other_workers": True} if near else {}
        future: Future[Any] = self.client.submit(task, *arguments, pure=False, **place)
        return future

    def share(self, value: object, near: str | None = None) -> Future[Any]:
        """Unlike scattered data, the result of a task is made again if its worker is lost."""
        return self.submit(partial(_itself, value), near=near)

    def for_all(self, value: object, tasks: int) -> object:
        """An argument for so many tasks."""
        return self.share(value) if tasks > DIRECT_SHARDS else value

    def unzip(self, pairs: list[Future[Any]]) -> tuple[list[Future[Any]], list[Future[Any]]]:
        firsts, seconds = ([self.submit(operator.getitem, pair, half) for pair in pairs] for half in (0, 1))
        return firsts, seconds

    def total[Total](self, parts: list[Future[Any]], add: Callable[[Total, Total], Total]) -> Total:
        while len(parts) > DIRECT_SHARDS:
            parts = [self.submit(reduce, add, parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
        gathered: list[Total] = self.client.gather(parts)
        return reduce(add, gathered)


class ClusterEngine(Engine):
    def __init__(self, genotypes: Genotypes, cluster: Cluster) -> None:
        super().__init__(genotypes)
        self._cluster = cluster
        self._is_small = genotypes.n_samples * genotypes.n_variants < cluster.local_calls
        self._local = CpuEngine(genotypes)

    def on(self, genotypes: Genotypes) -> Engine:
        engine = ClusterEngine(genotypes, self._cluster)
        if not engine._is_small:
            genotypes._count_with(engine._count)
        return engine

    def frequencies(self, p: Floats, terms: Terms) -> Frequencies:
        if self._is_small:
            return self._local.frequencies(p, terms)
        share, total = self._cluster.share, len(p)
        homes = [
            _Home(worker, shard, share(terms.subset(slice(None), snps), worker), len(p[snps]) / total)
            for snps, worker, shard in self._shards
        ]
        rows = [share(_Rows(p[snps], None), worker) for snps, worker, _ in self._shards]
        return RemoteFrequencies(self._cluster, homes, rows)

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        if self._is_small:
            return self._local.product(coding, operand, by_snp=by_snp)

        def work(snps: slice) -> Callable[..., tuple[Floats | None, Floats | int]]:
            return partial(_product, coding[snps], None if by_snp else operand[snps])

        rows, total = self._pass(work, operand if by_snp else None, operator.add)
        return np.vstack([part for part in rows if part is not None]) if by_snp else floats(total)

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        if self._is_small:
            return self._local.counts(labels, clusters, fold)
        return np.concatenate(self._pass(lambda _: partial(_counts, clusters, fold), labels, operator.add)[0])

    def regress_region(self, q: Floats, terms: Terms, predictors: Predictors, linked: int) -> Regressed:
        if self._is_small:
            return self._local.regress_region(q, terms, predictors, linked)

        def work(snps: slice) -> Callable[..., tuple[Floats, tuple[Doubles, Floats]]]:
            return partial(_regress, terms.subset(slice(None), snps), predictors.take(snps), linked)

        rows, totals = self._pass(work, q, _add_pairs)
        return Regressed(np.concatenate(rows), *totals)

    def each[Job, Result](
        self, work: Callable[[Engine, Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        cluster = self._cluster
        limits = [worker["memory_limit"] for worker in cluster.client.scheduler_info()["workers"].values()]
        # A worker that cannot cache all the genotypes would read them from shared storage in every sweep.
        fits = all(not limit or self.genotypes.n_samples * self.genotypes.n_variants / 4 < limit for limit in limits)
        if len(jobs) < 2 or not fits or (len(jobs) < len(cluster.workers()) and not self._is_small):
            yield from super().each(work, jobs)
            return
        shard = cluster.share(Shard.of(self.genotypes.packed, cluster.files, cluster.device))
        task = cluster.share(work)
        waiting = {cluster.submit(on_shard, shard, task, job): job for job in jobs}
        for future in as_completed(list(waiting)):
            runtime.status(f"{len(waiting):,} of {len(jobs):,} fits are left on the cluster")
            yield waiting.pop(future), future.result()

    def _count(self) -> tuple[Counts, Indices]:
        by_variant, by_sample = self._pass(lambda _: _own_counts, None, operator.add)
        return np.concatenate(by_variant), by_sample

    @cached_property
    def _shards(self) -> list[tuple[slice, str, Future[Any]]]:
        """Each range of SNPs, the worker that should keep it, and the shard."""
        cluster, total = self._cluster, self.genotypes.n_variants
        workers, shards = cluster.workers(), []
        starts = spread(-(-total // SHARD_UNIT), len(workers)) * SHARD_UNIT
        for worker, (start, stop) in zip(workers, pairwise([*starts, total]), strict=False):
            packed = self.genotypes.packed.select_snps(np.arange(start, stop))
            shard = Shard.of(packed, cluster.files, cluster.device, (stop - start) / total)
            shards.append((slice(start, stop), worker, cluster.share(shard, worker)))
        return shards

    def _pass[Rows, Total](
        self,
        work: Callable[[slice], Callable[..., tuple[Rows, Total]]],
        by_sample: object,
        add: Callable[[Total, Total], Total],
    ) -> tuple[list[Rows], Total]:
        """Each shard's work gives rows for its own SNPs, and its part of a total over all SNPs."""
        cluster = self._cluster
        common = cluster.for_all(by_sample, len(self._shards))
        tasks = [cluster.submit(on_shard, shard, work(snps), common, near=near) for snps, near, shard in self._shards]
        rows, parts = cluster.unzip(tasks)
        return cluster.client.gather(rows), cluster.total(parts, add)


class _Home(NamedTuple):
    """Where a range of SNPs is kept."""

    worker: str
    shard: Future[Any]
    terms: Future[Any]
    share: float


class _Rows(NamedTuple):
    p: Floats
    multipliers: Floats | None


@dataclass(frozen=True, eq=False)
class RemoteFrequencies(Frequencies):
    """Each range's rows are the result of a task, so Dask makes them again if their worker is lost."""

    cluster: Cluster
    homes: list[_Home]
    rows: list[Future[Any]]

    def stepped(self, q: Floats, method: Method) -> tuple[Self, SnpSums]:
        cluster, common = self.cluster, self.cluster.for_all(q, len(self.homes))
        tasks = [
            cluster.submit(on_shard, home.shard, _step, home.terms, own, common, method, home.share, near=home.worker)
            for home, own in zip(self.homes, self.rows, strict=True)
        ]
        rows, sums = cluster.unzip(tasks)
        return replace(self, rows=rows), cluster.total(sums, add_sums)

    def extrapolated(self, previous: Self, factor: float) -> Self:
        return self._moved(partial(_extrapolate, factor), previous.rows)

    def rebased(self, basis: Floats) -> Self:
        return self._moved(_rebase, [basis] * len(self.rows))

    def fetch(self) -> Floats:
        return np.concatenate([own.p for own in self.cluster.client.gather(self.rows)])

    def _moved(self, move: Callable[..., _Rows], others: Sequence[object]) -> Self:
        rows = [
            self.cluster.submit(on_shard, home.shard, move, home.terms, own, other, near=home.worker)
            for home, own, other in zip(self.homes, self.rows, others, strict=True)
        ]
        return replace(self, rows=rows)


def _itself(value: object) -> object:
    return value


# Arrays that come off the network may be misaligned, so these copy them or pass them through `floats`.
def _held(engine: LocalEngine, terms: Terms, rows: _Rows) -> LocalFrequencies:
    multipliers = None if rows.multipliers is None else floats(rows.multipliers)
    return LocalFrequencies(engine.halves, terms, floats(rows.p), multipliers)


def _step(
    engine: LocalEngine, terms: Terms, rows: _Rows, q: Floats, method: Method, share: float
) -> tuple[_Rows, SnpSums]:
    moved, sums = _held(engine, terms, rows).stepped(floats(q), method)
    return _Rows(moved.p, moved.multipliers), share_of_models(sums, share)


def _extrapolate(factor: float, engine: LocalEngine, terms: Terms, rows: _Rows, previous: _Rows) -> _Rows:
    return _Rows(_held(engine, terms, rows).extrapolated(_held(engine, terms, previous), factor).p, None)


def _rebase(engine: LocalEngine, terms: Terms, rows: _Rows, basis: Floats) -> _Rows:
    return _Rows(_held(engine, terms, rows).rebased(floats(basis)).p, None)


def _product(
    coding: Floats, own: Floats | None, engine: Engine, by_sample: Floats
) -> tuple[Floats | None, Floats | int]:
    if own is None:
        return engine.product(coding, by_sample, by_snp=True), 0
    return None, engine.product(coding, own, by_snp=False)


def _regress(
    terms: Terms, predictors: Predictors, linked: int, engine: Engine, q: Floats
) -> tuple[Floats, tuple[Doubles, Floats]]:
    rows, moments, sums = engine.regress_region(q, terms, predictors, linked)
    return rows, (moments, sums)


def _add_pairs(first: tuple[Doubles, Floats], second: tuple[Doubles, Floats]) -> tuple[Doubles, Floats]:
    return first[0] + second[0], first[1] + second[1]


def _counts(clusters: int, fold: Fold | None, engine: Engine, labels: Labels) -> tuple[Counts, int]:
    return engine.counts(labels.copy(), clusters, fold), 0


def _own_counts(engine: Engine, _: None) -> tuple[Counts, Indices]:
    return engine.genotypes.variant_counts, engine.genotypes.sample_counts


@contextmanager
def open_cluster(genotypes: Genotypes, device: Device, given: Client | str, scratch: Path) -> Iterator[Engine]:
    with ExitStack() as stack:
        # Q and P are the tasks' arguments, and are meant to be large.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        client: Client = stack.enter_context(_connect(given)) if isinstance(given, str) else given
        paths = [part["path"] for part in _core.layout(genotypes.packed)["parts"]]
        if not all(path and path.exists() for path in paths):
            spool = stack.enter_context(spooling(Path("genotypes"), scratch))
            for chunk in bed_chunks(genotypes):
                spool.write(chunk)
            paths = [spool.path]
            genotypes = replace(genotypes, packed=spool.genotypes(genotypes.samples, genotypes.variants).packed)
        with reading():
            files = Files(tuple((path.absolute(), signature(path)) for path in set(paths) if path), Path.cwd())
        cluster = Cluster(client, files, device, min(LOCAL_CALLS, genotypes.n_samples * genotypes.n_variants // 4))
        try:
            cluster.workers()
            client.run(check_files, files)
            yield ClusterEngine(genotypes, cluster)
        except KilledWorker:
            raise DeviceError("Several workers died on one task. Give each more memory, or use more.") from None
        except ModuleNotFoundError as error:
            raise DeviceError(f"The cluster lacks a package: {error}. Install openadmix on all of it.") from None
        except (FutureCancelledError, ConnectionError) as error:
            raise DeviceError(f"The cluster dropped the job: {error}") from None


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DeviceError(f"Cannot reach a Dask scheduler at {address}: {error}.") from None
