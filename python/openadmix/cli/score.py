from pathlib import Path
from typing import TYPE_CHECKING

import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs
from openadmix.errors import OutputError

if TYPE_CHECKING:
    import polars as pl


@click.command()
@click.argument("model_file", metavar="MODEL")
@genotype_inputs
@common.running
def score(model_file: str, inputs: Inputs) -> None:
    """Give new samples polygenic scores, from the PREFIX.model of `select`."""
    from openadmix.association import scoring
    from openadmix.io.marks import read_mark
    from openadmix.io.model_sites import with_model_sites

    model = scoring.load_score_model(model_file)
    genotypes = inputs.narrowed(with_model_sites(model.variants, inputs.open()))
    source = str(Path(model_file).resolve())
    with inputs.results([".scores.tsv"], genotypes, model_file, subject=source) as results:
        path = results.paths[".scores.tsv"]
        earlier = mark.subject if (mark := read_mark(path)) else ""
        is_in_doubt = results.guarded and path.exists() and earlier != source
        if is_in_doubt and Path(earlier).is_file():
            raise _of_another_model(path)
        # Without a mark, or after a move, only the numbers can tell.
        scores = scoring.score(model, genotypes)
        if is_in_doubt and not _holds(path, scores):
            raise _of_another_model(path)
        results.write_table(".scores.tsv", scores, exact=True)
    common.say_written(results)


def _of_another_model(path: Path) -> OutputError:
    return OutputError(f"{path} holds the scores of another model. Move it, or choose a name with --out.")


def _holds(path: Path, scores: pl.DataFrame) -> bool:
    import numpy as np
    import polars as pl

    from openadmix.io.results import read_result

    both = read_result(path, ("FID", "IID", "score"), only=True).join(scores, on=["FID", "IID"], suffix="_new")
    old, new = both.select("score", "score_new").cast(pl.Float64, strict=False).drop_nulls().to_numpy().T
    return len(old) > 0 and np.allclose(old, new, rtol=1e-4, atol=1e-6)
