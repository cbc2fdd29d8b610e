"""From whatever the user names to `Genotypes`."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.errors import InputError, reading
from openadmix.io.collection import join
from openadmix.io.formats.beagle import named, open_beagle
from openadmix.io.formats.bed import open_bed
from openadmix.io.formats.columns import companion
from openadmix.io.formats.eigenstrat import open_eigenstrat
from openadmix.io.formats.genepop import open_genepop
from openadmix.io.formats.hapmap import open_hapmap
from openadmix.io.formats.lea import open_lfmm
from openadmix.io.formats.ped import open_ped
from openadmix.io.formats.pgen import open_pgen
from openadmix.io.formats.sniffing import Reader, is_oxford, reader_by_content
from openadmix.io.formats.structure import open_structure
from openadmix.io.formats.vcf import open_variant_calls
from openadmix.io.genotypes import Genotypes, from_array, from_likelihoods, needs_calls

FilePath = str | os.PathLike[str]
Source = Genotypes | FilePath | Sequence[FilePath] | NDArray[np.generic]

EIGENSTRAT = (".geno", ".tgeno", ".eigenstratgeno", ".packedancestrymapgeno", ".ancestrymapgeno")
VARIANT_CALLS = (".bcf", ".vcf.gz", ".vcf.bgz", ".vcf")
TEXT_READERS: dict[str, Reader] = {
    **dict.fromkeys((".str", ".stru", ".structure", ".ustr", ".strct_in"), open_structure),
    **dict.fromkeys((".gen", ".genepop"), open_genepop),
    **dict.fromkeys((".hmp.txt", ".hmp"), open_hapmap),
    ".lfmm": open_lfmm,
}
# A bare prefix is tried with each of these in turn.
READERS: dict[str, Reader] = {
    ".bed": lambda path, _: open_bed(path),
    ".pgen": open_pgen,
    **dict.fromkeys(VARIANT_CALLS, open_variant_calls),
    **dict.fromkeys(EIGENSTRAT, open_eigenstrat),
    ".ped": open_ped,
    **dict.fromkeys((".beagle.gz", ".beagle"), open_beagle),
    **{suffix + packing: reader for suffix, reader in TEXT_READERS.items() for packing in ("", ".gz")},
}
# Files with these, or with any other suffix, are known by their first lines.
PLAIN_SUFFIXES = (".txt", ".csv", ".tsv", ".txt.gz", ".csv.gz", ".tsv.gz", ".txt.zip", ".csv.zip", ".zip")
MAIN_FILES = {
    **dict.fromkeys((".bim", ".fam"), (".bed",)),
    **dict.fromkeys((".pvar", ".pvar.zst", ".psam"), (".pgen",)),
    **dict.fromkeys((".snp", ".ind"), EIGENSTRAT),
    ".map": (".ped",),
}
CONVERSIONS = {
    ".bgen": "plink2 --bgen {path} ref-first --sample {stem}.sample --make-bed --out {stem}",
    ".gen": "plink2 --gen {path} ref-first --sample {stem}.sample --make-bed --out {stem}",
    ".haps": "plink2 --haps {path} --sample {stem}.sample --make-bed --out {stem}",
    ".tped": "plink --tfile {stem} --make-bed --out {stem}",
    ".lgen": "plink --lfile {stem} --make-bed --out {stem}",
    **dict.fromkeys((".bed.gz", ".ped.gz", ".geno.gz"), "gunzip --keep {path}"),
    ".vcf.zst": "zstd --decompress {path}",
}


def open_genotypes(
    source: Source,
    *,
    likelihoods: bool | None = None,
    sample_list: FilePath | Iterable[str] | None = None,
    scratch: FilePath | None = None,
    check_hashes: bool = True,
    threads: int | None = None,
    quiet: bool = False,
) -> Genotypes:
    """Opens genotypes in any format that openadmix reads, without loading them into memory.

    Parameters
    ----------
    source : path, list of paths, array or Genotypes
        A file or a PLINK prefix, or several with the same samples, such as one for each chromosome. An array is
        samples × SNPs counts of an allele, with NaN or -1 for a missing call, or samples × SNPs × 3 likelihoods.
    likelihoods : bool, optional
        Whether to use a VCF's genotype likelihoods (PL or GL) or its calls (GT). By default the likelihoods are
        used if some sample's depth is so low that its calls are in doubt.
    sample_list : path or list of str, optional
        The names of a Beagle file's samples, or of their BAM files, in the order of its columns.
    scratch : path, optional
        The folder in which a format other than .bed is packed into a nameless file. By default the system's.
    check_hashes : bool
        If false, a packed EIGENSOFT set is read even though its IDs have changed since it was written.
    threads, quiet
        As for `fit`.

    Returns
    -------
    Genotypes
        What every other function takes.

    Examples
    --------
    >>> oa.open_genotypes("cohort.bed")
    <Genotypes: 120 samples x 3,000 variants>
    """
    with runtime.running(threads, quiet):
        genotypes = _opened(source, "--calls" * (likelihoods is False), likelihoods, scratch, check_hashes)
        if likelihoods and not genotypes.has_likelihoods:
            name = genotypes.files[0] if genotypes.files else "The input"
            raise InputError(f"{name} has no genotype likelihoods, such as PL or GL. Leave out --likelihoods.")
        return genotypes if sample_list is None else named(genotypes, sample_list)


def open_calls(source: Source, purpose: str, scratch: FilePath | None = None, check_hashes: bool = True) -> Genotypes:
    """For work that cannot use genotype likelihoods. `purpose` names it, to begin a sentence."""
    with runtime.running():
        return _opened(source, purpose, False, scratch, check_hashes)


def _opened(
    source: Source, calls_for: str, likelihoods: bool | None, scratch: FilePath | None, check_hashes: bool
) -> Genotypes:
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, np.ndarray) or not (
        isinstance(source, Genotypes) or all(isinstance(item, str | os.PathLike) for item in source)
    ):
        array = np.asanyarray(source)
        source = from_likelihoods(array) if array.ndim == 3 else from_array(array)
    if isinstance(source, Genotypes):
        return source.called(calls_for) if calls_for else source
    if not source:
        raise InputError("No genotype file was given.")
    with_options: dict[Reader, Reader] = {
        open_eigenstrat: partial(open_eigenstrat, check_hashes=check_hashes),
        open_variant_calls: partial(open_variant_calls, likelihoods=likelihoods),
    }

    def read(path: Path) -> Genotypes:
        reader = READERS.get(_split(path)[1]) or _reader_of(path)
        if reader is open_beagle and calls_for:
            raise needs_calls(calls_for, path)
        return with_options.get(reader, reader)(path, None if scratch is None else Path(scratch))

    with reading(), runtime.collecting_dropped() as dropped:
        # A shell pattern such as chr1.* names each set three times.
        return join([*map(read, {path.resolve(): path for path in map(main_file, source)}.values())]).noting(dropped)


def _reader_of(path: Path) -> Reader:
    if reader := reader_by_content(path):
        return reader
    suffixes = ", ".join(suffix for suffix in READERS if suffix.removesuffix(".gz") == suffix)
    raise InputError(
        f"The format of {path} is not known. Unless it is a consumer test's raw data, in UTF-8, its name should end "
        f"in one of {suffixes}."
    )


def stem(name: FilePath) -> str:
    """The default output prefix."""
    return _split(main_file(name))[0].name


def _split(path: Path) -> tuple[Path, str]:
    """The path without a suffix that is known here, and that suffix."""
    known = (*READERS, *MAIN_FILES, *CONVERSIONS, *PLAIN_SUFFIXES)
    suffix = next((s for s in known if path.name.lower().endswith(s)), "")
    return Path(str(path)[: -len(suffix) or None]), suffix


@reading()
def main_file(name: FilePath) -> Path:
    """The file that holds the genotypes."""
    path = Path(name)
    base, suffix = _split(path)
    if suffix in CONVERSIONS and (suffix not in READERS or (path.is_file() and is_oxford(path))):
        command = CONVERSIONS[suffix].format(path=path, stem=base)
        raise InputError(f"{path} is in a format that is not read here. Convert it first: {command}")
    if suffix in READERS and path.is_file():
        return path
    if suffix in MAIN_FILES and path.is_file():
        return companion(Path(f"{base}.x"), *MAIN_FILES[suffix])
    if (found := companion(Path(f"{path}.x"), *READERS)).is_file():
        return found
    if path.is_file():
        _reader_of(path)
        return path
    raise InputError(f"Cannot find {path}, nor a file with that prefix such as {found}.")
