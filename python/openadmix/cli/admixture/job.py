"""One run, with ADMIXTURE's files and the lines that scripts read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from openadmix import _core, checks
from openadmix.ancestry.fitting import fit
from openadmix.ancestry.orientation import check_orientation
from openadmix.ancestry.result import Fit
from openadmix.ancestry.study_files import write_proportions
from openadmix.arrays import Doubles, Flags, Floats
from openadmix.cli.admixture.options import Request
from openadmix.errors import InputError, reading
from openadmix.io.formats.columns import first_width, read_columns
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import read_pop
from openadmix.io.results import ResultSet
from openadmix.io.sources import main_file, open_calls, stem


def run(request: Request) -> None:
    k, name = checks.populations(request.k), stem(request.file)
    click.echo(f"openadmix {_core.__version__}, with the options and files of ADMIXTURE 1.3")
    click.echo(f"Random seed: {request.options['seed']}")
    endings = ["Q", "P", *(["Q_se", "Q_bias"] if request.options.get("bootstrap") else [])]
    with ResultSet(name, [f".{k}.{ending}" for ending in endings]) as results:
        genotypes = open_calls(request.file, "openadmix-admixture", ".")
        click.echo(f"Size of G: {genotypes.n_samples}x{genotypes.n_variants}")
        options, flipped = request.options | _stop_rules(request, genotypes), _counts_a1(genotypes)
        if request.supervised:
            options["supervised"] = read_pop(main_file(request.file).with_name(f"{name}.pop"), genotypes.n_samples)
        if request.projection:
            given = _read_frequencies(source := Path(f"{name}.{k}.P.in"), (genotypes.n_variants, k))
            options["fixed_p"] = _turned(given, flipped)
        result = fit(genotypes, k, estimator="ml", all_chromosomes=True, ploidy=2, **options)
        if request.projection:
            check_orientation(result, genotypes, str(source))
        click.echo("\n".join(_summary(result)))
        write_proportions(results, result)
        results.write_matrix(f".{k}.P", given if request.projection else _turned(result.p, flipped))


def _stop_rules(request: Request, genotypes: Genotypes) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for rule, tol, sweeps in ((request.stop, "tol", "max_sweeps"), (request.refit_stop, "refit_tol", "refit_sweeps")):
        if any(rule):
            options |= {tol: (rule.gain or 0) / max(1, int(genotypes.sample_counts.sum())), sweeps: rule.sweeps}
    return options


def _counts_a1(genotypes: Genotypes) -> Flags:
    """In a .ped that is coded 1/2, ADMIXTURE counts the allele 1, whether or not it is the commoner."""
    alleles = genotypes.variants.select("a1", "a2")
    coded = alleles.select(pl.all_horizontal(pl.all().is_in(["0", "1", "2"])).all()).item()
    return np.asarray((alleles["a2"] == "2") & (coded and genotypes.files[0].suffix.lower() == ".ped"))


def _turned(p: Floats | Doubles, flipped: Flags) -> Floats | Doubles:
    return np.where(flipped[:, None], 1 - p, p) if flipped.any() else p


def _read_frequencies(path: Path, shape: tuple[int, int]) -> Doubles:
    with reading():
        text = path.read_bytes()
    cells = read_columns(path, [f"p{column + 1}" for column in range(max(1, first_width(text)))], text)
    if cells.shape != shape:
        raise InputError(
            f"{path} has {cells.height:,} rows of {cells.width}, but needs {shape[0]:,} of K = {shape[1]}."
        )
    p = cells.cast(pl.Float64, strict=False).to_numpy()
    if not (valid := ((p >= 0) & (p <= 1)).all(axis=1)).all():
        raise InputError(f"{path}: row {valid.argmin() + 1:,} holds something other than frequencies from 0 to 1.")
    return p


def _summary(result: Fit) -> Iterator[str]:
    yield "Summary: "
    state = "Converged in" if result.converged else "Stopped without converging after"
    yield f"{state} {result.sweeps} iterations ({result.seconds:.3f} sec)"
    yield f"Loglikelihood: {result.loglik:.6f}"
    if penalty := result.options["q_penalty"]:
        yield f"Lambda: {penalty:g}"
        yield f"Objective function: {result.objective:.6f}"
    if result.k > 1:
        yield "Fst divergences between estimated populations: "
        yield "\t" + "".join(f"Pop{column}\t" for column in range(result.k - 1))
        for number, row in enumerate(result.fst):
            yield f"Pop{number}\t" + "".join(f"{value:.3f}\t" for value in row[:number])
    if result.cv:
        yield f"CV error (K={result.k}): {result.cv.error:.5f}"
    yield "Writing output files."
