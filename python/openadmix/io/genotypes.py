"""The one input type."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from openadmix import _core, runtime
from openadmix.arrays import Counts, Flags, Floats, Indices, floats
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io import packing  # noqa: F401  (it teaches pickle the packed calls)
from openadmix.io.column_names import SAMPLE_COLUMNS
from openadmix.io.formats.bed_writing import PLINK_SUFFIXES, write_plink
from openadmix.io.results import ResultSet

Rows = ArrayLike | slice | pl.Series

NAMES_IN_A_MESSAGE = 10


class Reserve(NamedTuple):
    """Rows of a VCF that are no biallelic variants, but in which a model's variants may be found."""

    packed: _core.Packed
    variants: pl.DataFrame
    """With the `end` of a gVCF's block of reference calls, or 0 for one ALT of a multi-allelic record."""


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """Packed genotypes, with a row of `samples` for each sample and a row of `variants` for each SNP.

    A genotype is the number of copies of the allele `a2`, either called or as the likelihoods of 0, 1 and 2 copies.
    Make one with `open_genotypes`.

    Examples
    --------
    >>> cohort = oa.open_genotypes("cohort.bed")
    >>> cohort.subset(samples=[0, 1], variants=slice(5)).to_numpy().shape
    (2, 5)
    """

    packed: _core.Packed
    samples: pl.DataFrame
    """Each sample's FID and IID, and whatever else its file says of it."""
    variants: pl.DataFrame
    """Each variant's `chromosome`, `id`, `cm`, `position` and alleles `a1` and `a2`."""
    files: tuple[Path, ...] = ()
    """Those that were read."""
    reserve: Reserve | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)
    """The filters, what was dropped, and where any labels came from."""

    def __repr__(self) -> str:
        kind = ", as likelihoods" * self.has_likelihoods
        return f"<Genotypes: {self.n_samples:,} samples x {self.n_variants:,} variants{kind}>"

    @property
    def n_samples(self) -> int:
        """The number of samples."""
        return self.packed.samples

    @property
    def n_variants(self) -> int:
        """The number of variants."""
        return self.packed.snps

    @property
    def has_likelihoods(self) -> bool:
        """Whether fits use genotype likelihoods, rather than calls."""
        return self.packed.has_likelihoods

    @property
    def provenance(self) -> dict[str, Any]:
        """For a result's record: the files, and the `origin`."""
        return {"inputs": [str(path) for path in self.files], "filters": {}, **self.origin}

    def noting(self, dropped: Sequence[str] = (), **facts: object) -> Self:
        """With more in its `origin`."""
        earlier = {"dropped": [*self.origin.get("dropped", ()), *dropped]} if dropped else {}
        noted = replace(self, origin={**self.origin, **earlier, **facts})
        vars(noted).update({name: value for name, value in vars(self).items() if name not in vars(noted)})
        return noted

    def called(self, purpose: str = "This") -> Self:
        """The same genotypes as calls, which a VCF may hold beside its likelihoods. `purpose` is named if not."""
        if not self.has_likelihoods:
            return self
        if (packed := self.packed.called()) is None:
            raise needs_calls(purpose, self.files[0] if self.files else "the array")
        runtime.note(f"{purpose} cannot use genotype likelihoods, so it uses the calls, which low depth makes unsure.")
        held = self.reserve and self.reserve.packed.called()
        return replace(self, packed=packed, reserve=self.reserve and held and self.reserve._replace(packed=held))

    def subset(self, samples: Rows | None = None, variants: Rows | None = None) -> Self:
        """A view of some samples and variants, each given as indices, a slice or a mask. No call is copied."""
        refuse_forks()
        view = self
        if (rows := _indices(samples, self.n_samples, "samples")) is not None:
            reserve = view.reserve and view.reserve._replace(packed=view.reserve.packed.select_samples(rows))
            view = replace(view, packed=view.packed.select_samples(rows), samples=view.samples[rows], reserve=reserve)
        if (rows := _indices(variants, self.n_variants, "variants")) is not None:
            view = replace(view, packed=view.packed.select_snps(rows), variants=view.variants[rows], reserve=None)
        return view

    def to_numpy(self) -> NDArray[np.int8]:
        """Samples × variants, with -1 for a missing call. Likelihoods without calls give the likeliest genotype."""
        return (self.packed.called() or self.packed).unpack(runtime.workers()).T

    def likelihoods(self) -> Floats:
        """Samples × variants × 3: the likelihoods of 0, 1 and 2 copies, scaled to add up to 1."""
        triples = self.packed.likelihoods(runtime.workers()).swapaxes(0, 1)
        return np.asarray(triples / triples.sum(axis=2, keepdims=True))

    def write_bed(self, prefix: str | os.PathLike[str]) -> None:
        """Writes a PLINK set, as `openadmix convert` does.

        Parameters
        ----------
        prefix : str or path
            The files are PREFIX.bed, PREFIX.bim and PREFIX.fam. Any that exist are replaced, unless these
            genotypes were read from them.
        """
        with ResultSet(prefix, PLINK_SUFFIXES, self.files) as results:
            write_plink(results, "", self.called("A .bed file"))

    def name_samples(self, which: Flags) -> str:
        """For a message: how many they are, and the first few."""
        ids = self.samples["IID"].filter(which)
        more = ", ..." if len(ids) > NAMES_IN_A_MESSAGE else ""
        return f"{len(ids):,} sample{'s' * (len(ids) != 1)} ({', '.join(ids.head(NAMES_IN_A_MESSAGE))}{more})"

    @cached_property
    def variant_counts(self) -> Counts:
        """Variants × 3: the samples with 0, 1 and 2 copies."""
        return self.packed.counts_by_cluster(runtime.workers(), np.zeros(self.n_samples, np.int32), 1)[:, 0]

    @cached_property
    def sample_counts(self) -> Indices:
        """Samples × 3: the variants with 0, 1 and 2 copies."""
        return self.packed.counts_by_sample(runtime.workers()).view(np.int64)

    def _count_with(self, counter: Callable[[], tuple[Counts, Indices]]) -> None:
        """Lets a GPU or a cluster count the calls, unless the counts are known."""
        if not {"variant_counts", "sample_counts"} <= set(vars(self)):
            vars(self).update(zip(("variant_counts", "sample_counts"), counter(), strict=True))

    @cached_property
    def digest(self) -> str:
        """Tells these genotypes from others, whatever their files are called: by sample IDs and counts of calls."""
        ids = self.samples["IID"].str.join("\n").item().encode()
        kind = [b"likelihoods"] * self.has_likelihoods
        return digest_of(ids, self.sample_counts.tobytes(), self.variant_counts.tobytes(), *kind)


def needs_calls(purpose: str, source: object) -> InputError:
    return InputError(
        f"{purpose} needs called genotypes, but {source} is read as genotype likelihoods. Give a VCF or .bed file of "
        "calls. Likelihoods work with fit, project and pca, on this machine's CPUs."
    )


def digest_of(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def _indices(selector: Rows | None, length: int, name: str) -> Indices | None:
    """None stands for all rows in order."""
    if selector is None:
        return None
    everything = np.arange(length, dtype=np.int64)
    try:
        if not isinstance(selector, slice):
            selector = np.asarray(selector) if np.size(selector) else slice(0)
        chosen = np.ravel(everything[selector])
    except IndexError as error:
        raise InputError(f"Cannot select these {name} from {length:,}: {error}.") from None
    return None if np.array_equal(chosen, everything) else chosen


def sample_frame(ids: Sequence[str] | pl.Series, **columns: pl.Series) -> pl.DataFrame:
    """Samples with PLINK's defaults for what is not given."""
    defaults = {"FID": pl.col("IID"), "father": pl.lit("0"), "mother": pl.lit("0"), "sex": pl.lit("0")}
    frame = pl.DataFrame({"IID": pl.Series(ids, dtype=pl.String)})
    return frame.with_columns(**(defaults | {"phenotype": pl.lit("-9")} | columns)).select(SAMPLE_COLUMNS)


def from_array(counts: ArrayLike) -> Genotypes:
    """Packs samples × SNPs counts of an allele, in which NaN or a negative number is a missing call."""
    array = (
        np.ma.filled(np.ma.asarray(counts).astype(np.float32), np.nan)
        if np.ma.is_masked(counts)
        else np.asarray(counts)
    )
    if array.ndim != 2 or array.dtype.kind not in "buif" or array.size == 0:
        raise InputError(
            f"Genotypes must be a samples x SNPs array of numbers, not {array.dtype} of shape {array.shape}."
        )
    called = array >= 0
    wrong = called & (array != 0) & (array != 1) & (array != 2)
    if wrong.any():
        sample, snp = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"Genotypes must be 0, 1, 2 or missing (NaN or negative), but [{sample}, {snp}] is {array[sample, snp]}."
        )
    calls = np.full(array.shape, -1, np.int8)
    np.copyto(calls, array, casting="unsafe", where=called)
    return numbered(_core.Packed.pack(calls.T))


def from_likelihoods(triples: NDArray[np.generic]) -> Genotypes:
    """Packs samples × SNPs × 3 likelihoods of 0, 1 and 2 copies. Equal values or NaN mean no reads."""
    if triples.shape[2] != 3 or triples.dtype.kind not in "buif" or triples.size == 0:
        raise InputError(f"Genotype likelihoods must be a samples x SNPs x 3 array, not one of shape {triples.shape}.")
    values = floats(triples.swapaxes(0, 1))
    if (values < 0).any() or np.isinf(values).any():
        raise InputError("Genotype likelihoods must be finite numbers of 0 or more, and not logarithms.")
    return numbered(_core.Packed.pack_likelihoods(values))


def numbered(packed: _core.Packed) -> Genotypes:
    """Genotypes with made-up names, on no known chromosome."""
    refuse_forks()
    position = pl.int_range(1, packed.snps + 1, dtype=pl.Int64)
    variants = pl.select(
        chromosome=pl.lit("0"),
        id=pl.format("snp{}", position),
        cm=0.0,
        position=position,
        a1=pl.lit("1"),
        a2=pl.lit("2"),
    )
    return Genotypes(packed, sample_frame([f"sample{i + 1}" for i in range(packed.samples)]), variants)
