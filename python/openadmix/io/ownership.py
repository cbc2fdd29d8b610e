"""Whether openadmix wrote a file, and so may replace or remove it unasked.

A file's mark settles it. One without, as on another file system or from version 0.1, is known by what it holds or,
if other programs write the same format, by agreeing with the files that were written with it.
"""

import json
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from openadmix.io.marks import mark_of, read_mark
from openadmix.io.models import METADATA_KEY

FIGURE_MAKER = "openadmix, with Matplotlib"
COMPARED_LINES = 200
HEAD_BYTES = 1 << 16
# The files of one run are renamed within a moment of each other.
TOGETHER_SECONDS = 1.0
HEADERS = {
    ".samples.tsv": r"FID IID calls ploidy few_calls( population( superpopulation)?)?",
    ".variants.tsv": r"id chromosome position counted other used",
    ".pca.tsv": r"FID IID calls projected( population( superpopulation)?)?",
    ".loadings.tsv": r"chromosome id cm position a1 a2 mean scale( PC\d+)+",
    ".residuals.tsv": r"(IID|population) samples( \d+)+",
    ".cv.tsv": r"k cv_error cv_se loglik aic bic( prediction_error.*)?",
    ".aims.tsv": r"id chromosome position a1 a2 rank score( clusters)?",
    ".gap.tsv": r"k aims loss shuffled_loss gap sd sparsity_gap",
    ".relatives.tsv": r"FID1 IID1 FID2 IID2 NSNP HETHET IBS0 KINSHIP DEGREE",
    ".selected.tsv": r"CHR SNP EFFECT_ALLELE BETA POS OTHER_ALLELE",
    ".path.tsv": r"lambda selected df .* chosen",
    ".scan.tsv": r"chromosome base_pair_location effect_allele other_allele beta standard_error .* p_value rsid n",
    ".effects.tsv": r"FID IID random_effect",
    ".scores.tsv": r"FID IID score selected background",
}
# The first colour of every bar plot, and 300 dots an inch as PNG stores it.
BLUE, PRINT_RESOLUTION = (0x00, 0x72, 0xB2), b"pHYs" + 2 * (11811).to_bytes(4)


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if (mark := read_mark(path)) and mark.name == path.name:
        with suppress(OSError):
            # A file of another size has been edited, whatever it looks like. A new time alone may be from a copy.
            if (now := mark_of(path, path.name, mark.subject)) == mark or now.size != mark.size:
                return now == mark
    tests = [partial(_is_headed, path, header) for end, header in HEADERS.items() if path.name.endswith(end)]
    for pattern, test in TESTS.items():
        if found := re.fullmatch(pattern, str(path), re.DOTALL):
            tests.append(partial(test, path, *found.groups()))
    for passes in tests:
        with suppress(OSError, ValueError, LookupError, TypeError, SyntaxError, zlib.error, pl.exceptions.PolarsError):
            if passes():
                return True
    return False


def our_record(path: Path) -> dict[str, Any] | None:
    """The JSON that a run left, or None if the file is absent or another program's."""
    try:
        record = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    is_record = isinstance(record, dict) and {"version", "inputs", "seed"} <= set(record)
    return record if is_record and {"options", "curve"} & set(record) else None


def _lines(path: Path | str) -> list[str]:
    with open(path, encoding="utf-8", newline="\n") as file:
        return [line.removesuffix("\n") for line in islice(iter(lambda: file.readline(HEAD_BYTES), ""), COMPARED_LINES)]


def _is_headed(path: Path, header: str) -> bool:
    return bool(re.fullmatch(header.replace(" ", "\t"), _lines(path)[0]))


def _came_with(path: Path, companion: str) -> bool:
    return _is_as_old(path, companion) and is_ours(Path(companion))


def _is_as_old(path: Path, other: str) -> bool:
    return abs(path.stat().st_ctime - Path(other).stat().st_ctime) < TOGETHER_SECONDS


def _is_matrix(path: Path) -> bool:
    return all(re.fullmatch(r"-?\d+\.\d{6}( -?\d+\.\d{6})*", line) for line in _lines(path) or [""])


def _fit(stem: str) -> dict[str, Any]:
    return our_record(Path(f"{stem}.json")) or {}


def _is_table_of_fit(path: Path, stem: str) -> bool:
    names = _lines(path)[0].split("\t")
    return bool(names[2 if names[0] == "FID" else 1 :] == _fit(stem)["populations"])


def _is_intervals(path: Path, stem: str) -> bool:
    return _lines(path)[0].endswith(f"{_fit(stem)['populations'][-1]}_high")


def _is_q(path: Path, stem: str) -> bool:
    table = Path(f"{stem}.ancestry.tsv")
    rows = [" ".join(line.split("\t")[2:]) for line in _lines(table)[1:]]
    return is_ours(table) and _lines(path)[: COMPARED_LINES - 1] == rows


def _is_p(path: Path, stem: str) -> bool:
    if not is_ours(model := Path(f"{stem}.model")) or not _is_matrix(path):
        return False
    stored = pl.read_parquet(model, glob=False, n_rows=COMPARED_LINES).select(r"^p\d+$").to_numpy()
    return bool(np.abs(np.array([line.split() for line in _lines(path)], float) - stored).max() < 1e-6)


def _is_matrix_of_fit(path: Path, stem: str) -> bool:
    """A fit writes its record last. In a copy of the folder, the times are those of the copying, in any order."""
    written = Path(f"{stem}.json").stat().st_mtime
    is_copy = written - datetime.fromisoformat(_fit(stem)["finished"]).timestamp() > TOGETHER_SECONDS
    return _is_matrix(path) and path.stat().st_mtime <= written + TOGETHER_SECONDS * is_copy


def _is_from_bootstrap(path: Path, stem: str) -> bool:
    return bool(_fit(stem)["options"]["bootstrap"]) and is_ours(Path(f"{stem}.Q")) and _is_matrix_of_fit(path, stem)


def _is_other_run(path: Path, prefix: str, run: str, k: str) -> bool:
    stem = f"{prefix}.{k}"
    return any(other["number"] == int(run) for other in _fit(stem)["runs"][1:]) and _is_matrix_of_fit(path, stem)


def _is_of_aims(path: Path, prefix: str) -> bool:
    if not _came_with(path, f"{prefix}.aims.tsv"):
        return False
    fam, clusters = ([line.split("\t")[:2] for line in _lines(prefix + end)] for end in (".aims.fam", ".clusters.tsv"))
    n_samples, n_variants = (Path(prefix + end).read_bytes().count(b"\n") for end in (".aims.fam", ".aims.bim"))
    is_whole = Path(f"{prefix}.aims.bed").stat().st_size == 3 + n_variants * -(-n_samples // 4)
    return is_whole and fam[: COMPARED_LINES - 1] == clusters[1:]


def _is_simulated(path: Path, prefix: str) -> bool:
    with open(f"{prefix}.fam", "rb") as file:
        is_numbered = all(line == b"sample%d\tsample%d\t0\t0\t0\t-9\n" % (n, n) for n, line in enumerate(file, 1))
    is_whole = _lines(f"{prefix}.bim")[0] == "0\tsnp1\t0.0\t1\t1\t2" and _is_matrix(Path(f"{prefix}.true.Q"))
    return is_numbered and is_whole and _is_as_old(path, f"{prefix}.fam")


def _is_eigenvec(path: Path) -> bool:
    """plink2 has the same layout, but never more than six digits."""
    header, *rows = _lines(path)
    digits = (value.partition("e")[0].lstrip("-0.").replace(".", "") for row in rows for value in row.split("\t")[2:])
    return header.startswith("#FID\tIID\tPC1") and max(map(len, digits)) in (7, 8, 9)


def _is_of_kinship(path: Path, prefix: str) -> bool:
    is_with = _came_with(path, f"{prefix}.eigenvec") or _came_with(path, f"{prefix}.relatives.tsv")
    sizes = {Path(prefix + end).stat().st_size for end in (".grm.bin", ".grm.N.bin")}
    size = len(Path(f"{prefix}.grm.id").read_bytes().splitlines())
    return is_with and sizes == {2 * size * (size + 1)}


def _is_figure(path: Path) -> bool:
    data = path.read_bytes()
    if b"Matplotlib" not in data:
        return False
    if FIGURE_MAKER.encode() in data:
        return True
    if data.startswith(b"%PDF"):
        streams = re.findall(rb"stream\n(.*?)\nendstream", data, re.DOTALL)
        return any(b"0 0.4470588235 0.6980392157 rg" in b" ".join(_inflated(stream).split()) for stream in streams)
    if not data.startswith(b"\x89PNG"):
        return b"fill: #%02x%02x%02x" % BLUE in data and b"font-size: 7px" in data
    from matplotlib.image import imread

    if PRINT_RESOLUTION not in data:
        return False
    if chart := re.fullmatch(r"(.*)\.(path|criterion|risk|poptime)\.png", str(path)):
        return _came_with(path, f"{chart[1]}.select.json")
    return bool(((255 * imread(path)[::4, ::4, :3]).round() == BLUE).all(axis=2).mean() > 0.01)


def _inflated(stream: bytes) -> bytes:
    return zlib.decompressobj().decompress(stream) if stream.startswith(b"x") else stream


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'http-equiv="Content-Security-Policy"><title>Ancestry: ' in file.read(HEAD_BYTES)


# By the pattern of its path, whose groups follow the path as arguments.
TESTS: dict[str, Callable[..., bool]] = {
    r".*\.json": lambda path: our_record(path) is not None,
    r".*\.model": lambda path: METADATA_KEY in pl.read_parquet_metadata(path.read_bytes()),
    r"(.*\.\d+)\.(?:ancestry|fst)\.tsv": _is_table_of_fit,
    r"(.*\.\d+)\.intervals\.tsv": _is_intervals,
    r"(.*\.\d+)\.Q": _is_q,
    r"(.*\.\d+)\.P": _is_p,
    r"(.*\.\d+)\.Q_(?:se|bias)": _is_from_bootstrap,
    r"(.*)\.runs.run(\d+)\.(\d+)\.Q": _is_other_run,
    r"(.*)\.clusters\.tsv": lambda path, p: _is_headed(path, "FID IID cluster") and is_ours(Path(f"{p}.aims.tsv")),
    r"(.*)\.aims\.(?:bed|bim|fam)": _is_of_aims,
    r"(.*)\.(?:bed|bim|fam|true\.Q|true\.P)": _is_simulated,
    r".*\.eigenvec": _is_eigenvec,
    r"(.*)\.eigenval": lambda path, prefix: _is_matrix(path) and is_ours(Path(f"{prefix}.eigenvec")),
    r"(.*)\.grm\.(?:bin|N\.bin|id)": _is_of_kinship,
    r"(.*)\.unrelated\.tsv": lambda path, p: _is_headed(path, "#FID IID") and _came_with(path, f"{p}.relatives.tsv"),
    r"(?i:.*\.(?:png|pdf|svg))": _is_figure,
    r".*\.html": _is_report,
}
