"""ADMIXTURE's command line, whose attached and optional values no option parser takes."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import click

from openadmix import defaults

ADMIXTURE_SEED = 43
USAGE = """openadmix-admixture [OPTIONS] FILE K

  Takes ADMIXTURE's options, and writes its files in the working directory.

  -jN, -j               threads [all that it may use]
  --cv, --cv=N          cross-validation [5 folds]
  -B, -BN               bootstrap [200 replicates]
  -s N, --seed=N        seed, or `time` [43]
  --supervised          read labels from STEM.pop, beside FILE
  -P                    hold P at STEM.K.P.in, in the working directory
  -m em, --method=em    EM in place of Newton's method (`block`)
  -a none, -a qnN       acceleration; also --acceleration=qnN [momentum]
  -C X                  stop after X iterations or, if X is no whole number, at that gain
  -c X                  the same for each fold and replicate
  -l LAMBDA -e EPS      penalised estimation
  --haploid=SPEC        *, *:23,24, male:* or male:23"""

LONG_NAMES = {"--seed": "-s", "--method": "-m", "--acceleration": "-a"}
NEED_VALUES = ("-s", "-m", "-a", "-C", "-c", "-l", "-e", "--haploid")


class StopRule(NamedTuple):
    sweeps: int | None = None
    gain: float | None = None
    """Of log-likelihood in all, not for each call."""


@dataclass
class Request:
    file: str = ""
    k: int = 0
    threads: int | None = None
    supervised: bool = False
    projection: bool = False
    stop: StopRule = field(default_factory=StopRule)
    refit_stop: StopRule = field(default_factory=StopRule)
    options: dict[str, Any] = field(default_factory=lambda: {"seed": ADMIXTURE_SEED})
    """For `fit`."""


def parse(words: Sequence[str]) -> Request:
    request, positionals, rest = Request(), [], iter(words)
    for word in rest:
        if not (parts := re.fullmatch(r"(--[^=]+|-[^-\d])=?(.*)", word)):
            positionals.append(word)
            continue
        name, value = LONG_NAMES.get(parts[1], parts[1]), parts[2]
        if name in NEED_VALUES and not (value := value or next(rest, "")):
            raise click.UsageError(f"{word} needs a value.")
        try:
            _apply(request, name, value)
        except ValueError:
            raise click.UsageError(f"{parts[1]} cannot take the value {value!r}.") from None
    if len(positionals) != 2 or not positionals[1].isdecimal():
        raise click.UsageError("Give the input file and then K. Attach the numbers of -j, -B and --cv: -j4, --cv=10.")
    request.file, request.k = positionals[0], int(positionals[1])
    return request


def _apply(request: Request, name: str, value: str) -> None:
    options = request.options
    match name, value.lower():
        case "-j", _:
            request.threads = _positive(value) if value else None
        case "--cv", _:
            options["cv"] = _positive(value) if value else defaults.FOLDS
        case "-B", _:
            options["bootstrap"] = _positive(value) if value else defaults.REPLICATES
        case "-s", seed:
            options["seed"] = int(time.time()) if seed == "time" else int(seed)
        case "--supervised", "":
            request.supervised = True
        case "-P", "":
            request.projection = True
        case "-m", "em" | "block" as method:
            options["method"] = "em" if method == "em" else "newton"
        case "-a", "none":
            options["acceleration"] = "none"
        case "-a", scheme if scheme.startswith("qn"):
            options |= {"acceleration": "quasi-newton", "secants": _positive(scheme[2:] or str(defaults.SECANTS))}
        case "-C", _:
            request.stop = _stop_rule(value)
        case "-c", _:
            request.refit_stop = _stop_rule(value)
        case "-l" | "-e", _:
            options["q_penalty" if name == "-l" else "epsilon"] = float(value)
        case "--haploid", _:
            options["haploid"] = value
        case "--supervised" | "-P" | "-m" | "-a", _:
            raise ValueError
        case _:
            raise click.UsageError(f"No such option: {name}")


def _positive(value: str) -> int:
    if int(value) < 1:
        raise ValueError
    return int(value)


def _stop_rule(value: str) -> StopRule:
    if not float(value) > 0:
        raise ValueError
    return StopRule(sweeps=int(value)) if value.isdecimal() else StopRule(gain=float(value))
