"""From whatever the user names to `Genotypes`."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.errors import InputError, reading
from openadmix.forks import refuse_forks
from openadmix.io.collection import join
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
from openadmix.io.genotypes import Genotypes, from_array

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
    scratch: FilePath | None = None,
    check_hashes: bool = True,
    threads: int | None = None,
    quiet: bool = False,
) -> Genotypes:
    """Opens a file, a PLINK prefix, several of them as one, or a samples × SNPs array.

    A format other than .bed is packed into a nameless file in the folder `scratch`, by default the system's.
    Without `check_hashes`, a packed EIGENSOFT set is read even if its IDs have changed since it was written.
    """
    refuse_forks()
    if isinstance(source, Genotypes):
        return source
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, np.ndarray) or not all(isinstance(item, str | os.PathLike) for item in source):
        return from_array(np.asanyarray(source))
    if not source:
        raise InputError("No genotype file was given.")
    folder = None if scratch is None else Path(scratch)
    with runtime.running(threads, quiet), reading():
        # A shell pattern such as chr1.* names each set three times.
        paths = {path.resolve(): path for path in map(main_file, source)}
        readers = READERS | dict.fromkeys(EIGENSTRAT, partial(open_eigenstrat, check_hashes=check_hashes))
        return join([(readers.get(_split(path)[1]) or _reader_of(path))(path, folder) for path in paths.values()])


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
