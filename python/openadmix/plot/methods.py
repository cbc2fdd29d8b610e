"""The report's paragraph of methods, for pasting into a paper."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from openadmix import defaults
from openadmix.ancestry.records import Record

USUAL = {"start": "search", "method": "newton", "acceleration": "momentum", "tol": defaults.TOL}


def methods_paragraph(records: Mapping[int, Record]) -> str:
    """Values of K that were fitted with different options get sentences of their own."""
    alike: dict[str, list[int]] = {}
    for k, record in records.items():
        alike.setdefault(_sentences(record), []).append(k)
    latest = records[max(records)]
    inputs = ", ".join(PurePath(path).name for path in latest.get("inputs", ()))
    filters = " ".join(_spelled(name, value) for name, value in (latest.get("filters") or {}).items())
    kind = "genotype likelihoods" if latest["from_likelihoods"] else "genotypes"
    source = f"The {kind} of {latest['samples']:,} samples were read from {inputs or 'memory'}"
    parts = [source + (f" and filtered with {filters}." if filters else ".")]
    return " ".join(parts + [f"For K = {', '.join(map(str, ks))}, {text}" for text, ks in alike.items()])


def references(records: Mapping[int, Record], has_pca: bool) -> Iterator[str]:
    """The papers whose methods this study used."""
    yield (
        "The admixture model: Alexander DH, Novembre J, Lange K (2009). Fast model-based estimation of ancestry in "
        "unrelated individuals. Genome Research 19, 1655–1664."
    )
    yield (
        "The choice of markers, and fits at scale: Ko S, Chu BB, Peterson D, et al. (2023). Unsupervised discovery "
        "of ancestry-informative markers and genetic admixture proportions in biobank-scale datasets. American Journal "
        "of Human Genetics 110, 314–325."
    )
    if any(own["cv_error"] is not None or own.get("supervised") for own in records.values()):
        yield (
            "Cross-validation and supervised fits: Alexander DH, Lange K (2011). Enhancements to the ADMIXTURE "
            "algorithm for individual ancestry estimation. BMC Bioinformatics 12, 246."
        )
    if any(own["from_likelihoods"] for own in records.values()):
        yield (
            "Genotype likelihoods: Skotte L, Korneliussen TS, Albrechtsen A (2013). Estimating individual admixture "
            "proportions from next generation sequencing data. Genetics 195, 693–702."
        )
    yield (
        "The correlation of residuals: Garcia-Erill G, Albrechtsen A (2020). Evaluation of model fit of inferred "
        "admixture proportions. Molecular Ecology Resources 20, 936–949."
    )
    if has_pca:
        yield (
            "Principal components: Patterson N, Price AL, Reich D (2006). Population structure and eigenanalysis. "
            "PLoS Genetics 2, e190."
        )


def _sentences(record: Record) -> str:
    options, used = record["options"], record["variants_used"]
    markers = (
        f"{used:,} ancestry-informative markers chosen by sparse K-means"
        if options.get("aims")
        else f"{used:,} variants"
    )
    others = [
        _spelled(name, options[name])
        for name in ("all_chromosomes", "ploidy", "haploid", *USUAL, "refit_tol", "refit_sweeps")
        if options.get(name) not in (None, False, USUAL.get(name))
    ]
    settings = " ".join([f"--seed {record['seed']}", *others])
    sentences = [
        f"ancestry proportions were estimated from {markers} by maximum likelihood under the admixture model, "
        f"with openadmix {record['version']} ({settings})."
    ]
    if record.get("estimator") == "corrected":
        sentences.append(
            "They were corrected for the bias of maximum likelihood by regressing each sample's genotypes on shrunk "
            "allele frequencies estimated without it, with 95% intervals from a block sandwich estimator."
        )
    if record.get("model"):
        sentences.append(f"Allele frequencies were held at those of {PurePath(record['model']).name}.")
    if record.get("supervised"):
        sentences.append("Labelled samples were held wholly in their populations.")
    if options.get("q_penalty"):
        sentences.append(
            f"Proportions were penalised with λ = {options['q_penalty']:g} and ε = {options['epsilon']:g}."
        )
    if options.get("runs", 1) > 1:
        sentences.append(f"The best of {options['runs']} runs was kept.")
    if options.get("cv"):
        sentences.append(f"Prediction error was estimated by {options['cv']}-fold cross-validation over masked calls.")
    if options.get("bootstrap"):
        sentences.append(
            f"Standard errors came from {options['bootstrap']} bootstrap replicates, "
            f"in blocks of up to {record['block_snps']:,} variants."
        )
    return " ".join(sentences)


def _spelled(name: str, value: object) -> str:
    """As an option of the command. Folders are left out, since they may name people."""
    words = [] if value is True else value if isinstance(value, list) else [value]
    return shlex.join([f"--{name.replace('_', '-')}", *(PurePath(str(word)).name for word in words)])
