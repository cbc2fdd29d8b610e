"""Genotypes on the card: how they get there, and the passes that need no model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix import _core, runtime
from openadmix.arrays import floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine
from openadmix.compute.gpu import calls as card_calls
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.calls import CardCalls
from openadmix.compute.gpu.card import card
from openadmix.compute.gpu.launching import kernels
from openadmix.compute.steps import Fold, Point, Terms
from support import random_calls


def unpacked(calls):
    """SNPs × samples, as a kernel sees them."""
    rows = []
    for snps, chunk in calls.chunks(7):
        count = snps.stop - snps.start
        copy, places = CardArray.empty(count, calls.words, dtype=np.uint32), CardArray.of(np.arange(count), np.uint32)
        source = chunk, calls.words, places, None, None, None, None
        kernels().launch("cut_out", count * calls.words, *source, copy, count, 16 * calls.words, calls.words)
        rows.append(copy)
    words = np.concatenate([copy.fetch() for copy in rows])
    counts = np.array([0, -1, 1, 2])[words[:, :, None] >> np.arange(0, 32, 2) & 3].reshape(len(words), -1)
    assert (counts[:, calls.samples :] == -1).all()
    return counts[:, : calls.samples]


def keep_only(monkeypatch, size):
    """Lets about this many bytes of each view stay on the card."""
    monkeypatch.setattr(card_calls, "RESIDENT_SHARE", size / card().free_bytes())


@pytest.mark.parametrize("room", [10**6, 1000])
def test_views_on_the_card_are_those_on_the_host(gpu, monkeypatch, room):
    keep_only(monkeypatch, room)
    rng, stored = np.random.default_rng(0), oa.open_genotypes(random_calls(0, 150, 60, 2, 0.1)[0]).packed
    stacked = _core.Packed.stack([stored, stored.select_samples(rng.permutation(150))])
    for whole in (stored, stored.select_samples(rng.permutation(150)[:131]).select_snps(np.arange(5, 60)), stacked):
        larger = CardCalls(whole)
        assert larger.is_resident == (room > 1000)
        views = [
            whole,
            whole.select_samples(np.arange(70)),
            whole.select_samples(rng.integers(131, size=97)).select_snps(rng.integers(55, size=40)),
            whole.shuffled(1),
            stored,
        ]
        for view in views + [view.masked(1, 3, 5, held_out) for view in views[:3] for held_out in (False, True)]:
            assert_array_equal(unpacked(CardCalls(view, larger)), view.unpack(runtime.workers()))


def test_rows_pass_through_both_stages_in_turn(gpu):
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(5, 32 * 4096), dtype=np.int8)
    places = rng.integers(5, size=1100)
    words = CardCalls(_core.Packed.pack(rows).select_snps(places)).resident.fetch()
    assert_array_equal(words.view(np.uint8), _core.Packed.pack(rows).bed_rows(runtime.workers())[places])


def test_folds_and_thinned_views_are_not_sent(driver):
    calls, q, p = random_calls(0, 64, 300, 2)
    genotypes, before = oa.open_genotypes(calls), driver("bytes_sent").value
    engine = CudaEngine(genotypes)
    for held_out in (False, True):
        engine.on(genotypes).score(Point(floats(q), floats(p)), Terms(fold=Fold(0, 5, 1, held_out)))
    # The kernels' check sends its own.
    sent = driver("bytes_sent").value
    view = engine.on(genotypes.subset(np.arange(60), np.arange(10, 300)))
    view.score(Point(floats(q[:60]), floats(p[10:])), Terms(fold=Fold(1, 5, 1)))
    engine.score(Point(floats(q), floats(p)), Terms(fold=Fold(2, 5, 1)))
    assert isinstance(view, CudaEngine)
    assert before + calls.size // 4 <= sent == driver("bytes_sent").value


@pytest.mark.parametrize(("shape", "width"), [((3, 2), 1), ((70, 900), 11), ((4500, 40), 8)])
def test_counts_and_products(gpu, shape, width):
    rng, calls = np.random.default_rng(0), random_calls(0, *shape, 2, 0.1)[0]
    genotypes, cpu = oa.open_genotypes(calls), CpuEngine(oa.open_genotypes(calls))
    engine = CudaEngine(genotypes).on(genotypes)
    assert_array_equal(genotypes.sample_counts, cpu.genotypes.sample_counts, strict=True)
    assert_array_equal(genotypes.variant_counts, cpu.genotypes.variant_counts, strict=True)
    labels = rng.integers(-1, 3, shape[0], np.int32)
    for fold in (None, Fold(0, 3, 1, held_out=True)):
        assert_array_equal(engine.counts(labels, 3, fold), cpu.counts(labels, 3, fold), strict=True)
    coding = floats(rng.normal(size=(shape[1], 3)))
    matrix = np.where(calls < 0, 0.0, coding[np.arange(shape[1]), calls.astype(int)])
    for by_snp, left in ((True, matrix.T), (False, matrix)):
        operand = floats(rng.normal(size=(left.shape[1], width)))
        assert_allclose(engine.product(coding, operand, by_snp=by_snp), left @ operand, rtol=1e-5, atol=1e-4)
