"""Opening packed calls, here or in another process."""

import copyreg
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openadmix import _core, machine, runtime
from openadmix.arrays import Counts
from openadmix.errors import InputError, reading

if TYPE_CHECKING:
    from openadmix._core import Layout

# A pickle holds calls up to this size itself, and so outlives their files. Larger ones it holds by their paths.
PICKLED_BYTES = 32 << 20


def open_rows(bed: Path, n_variants: int, n_samples: int, table: Counts | None = None) -> _core.Packed:
    """With a `table`, the rows hold genotype likelihoods."""
    # Page faults are slow over a network, and a map of more than fits in memory reads out of order.
    mapped = bed.stat().st_size < machine.usable_memory() / 2 and not machine.is_on_network(bed)
    return _core.Packed.open_bed(bed.absolute(), n_variants, n_samples, mapped, table)


def reopen(layout: Layout, opener: Callable[[Path, int, int], _core.Packed] = open_rows) -> _core.Packed:
    """The view that `_core.layout` described. Each of its parts must be in a file."""
    parts = []
    for part in layout["parts"]:
        rows = opener(Path(str(part["path"])), part["snps"], part["samples"])
        parts.append(rows if part["chosen"] is None else rows.select_samples(part["chosen"].astype(np.int64)))
    packed = _core.Packed.stack(parts)
    if layout["rows"] is not None:
        packed = packed.select_snps(layout["rows"].astype(np.int64))
    if layout["shuffle_seed"] is not None:
        packed = packed.shuffled(layout["shuffle_seed"])
    chosen = layout["shuffled_chosen"]
    return packed if chosen is None else packed.select_samples(chosen.astype(np.int64))


def _reduce(packed: _core.Packed) -> tuple[Callable[..., _core.Packed], tuple[Any, ...]]:
    if packed.has_likelihoods:
        calls = packed.called()
        return _from_likelihoods, (packed.likelihoods(runtime.workers()), calls and calls.bed_rows(runtime.workers()))
    layout = _core.layout(packed)
    paths = [part["path"] for part in layout["parts"] if part["path"]]
    if len(paths) < len(layout["parts"]) or packed.snps * packed.samples <= 4 * PICKLED_BYTES:
        return _from_rows, (packed.bed_rows(runtime.workers()), packed.samples)
    return _from_files, (layout, {path: path.stat().st_mtime_ns for path in paths})


def _from_rows(rows: Any, n_samples: int) -> _core.Packed:
    return _core.Packed.from_rows(rows, n_samples)


def _from_likelihoods(triples: Any, rows: Any) -> _core.Packed:
    packed = _core.Packed.pack_likelihoods(triples)
    return packed if rows is None else packed.with_calls(_from_rows(rows, packed.samples))


def _from_files(layout: Layout, times: dict[Path, int]) -> _core.Packed:
    with reading():
        if changed := next((path for path, time in times.items() if path.stat().st_mtime_ns != time), None):
            raise InputError(f"{changed} has changed since these genotypes were pickled. Open it again.")
        return reopen(layout)


copyreg.pickle(_core.Packed, _reduce)
