"""The report's paragraph of methods, for pasting into a paper."""

import shlex
from pathlib import PurePath

from openadmix import defaults
from openadmix.ancestry.files import Record, Stored

USUAL = {"start": "search", "method": "newton", "acceleration": "momentum", "tol": defaults.TOL}


def methods_paragraph(stored: Stored) -> str:
    """Values of K that were fitted with different options get sentences of their own."""
    alike: dict[str, list[int]] = {}
    for k, record in stored.records.items():
        alike.setdefault(_sentences(record), []).append(k)
    latest = stored.latest
    inputs = ", ".join(PurePath(path).name for path in latest.get("inputs", ()))
    filters = " ".join(_spelled(name, value) for name, value in (latest.get("filters") or {}).items())
    source = f"The genotypes of {latest['samples']:,} samples were read from {inputs or 'memory'}"
    parts = [source + (f" and filtered with {filters}." if filters else ".")]
    return " ".join(parts + [f"For K = {', '.join(map(str, ks))}, {text}" for text, ks in alike.items()])


def _sentences(record: Record) -> str:
    options, used = record["options"], record.get("variants_used", record["variants"])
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
