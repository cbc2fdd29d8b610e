import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix.io.chromosomes import find_autosomes
from support import random_calls, write_bed


def test_named_chromosomes_are_set_aside_in_any_spelling(tmp_path, capsys):
    names = ["1", "chrX", "x", "scaffold_X1", "MT", "chrM", "0", "Z", "W", "XY", "30"]
    autosomes = find_autosomes(oa.open_genotypes(write_bed(tmp_path / "a", np.ones((2, 11), int), names)))
    assert np.compress(autosomes, names).tolist() == ["1", "scaffold_X1", "0", "30"]
    assert "Set aside 7 variants" in capsys.readouterr().err


@pytest.mark.parametrize(("sex", "hemizygous", "kept"), [(1, True, 200), (1, False, 300), (0, True, 300)])
def test_codes_23_to_26_depend_on_the_males(tmp_path, sex, hemizygous, kept):
    calls = random_calls(0, 20, 300, 2)[0]
    if hemizygous:
        calls[:10, 200:280] &= 2
    prefix = write_bed(tmp_path / "a", calls, ["1"] * 200 + ["23"] * 80 + ["26"] * 20, sex=[sex] * 10 + [2] * 10)
    assert find_autosomes(oa.open_genotypes(prefix)).sum() == kept


def test_variants_set_aside_take_no_part_but_keep_their_rows(tmp_path):
    calls = random_calls(0, 80, 500, 2)[0]
    on_x = np.arange(500) % 5 == 0
    prefix = write_bed(tmp_path / "a", calls, np.where(on_x, "X", "7"))
    result, alone = oa.fit(prefix, 2), oa.fit(calls[:, ~on_x], 2)
    assert_array_equal(result.q, alone.q)
    assert_array_equal(result.p[~on_x], alone.p)
    assert_array_equal(result.variants["used"], ~on_x)
    p = result.p[on_x].astype(float)
    assert_allclose(twins.em_frequencies(calls[:, on_x], result.q.astype(float), p), p, atol=1e-4)
    assert not on_x[oa.select_aims(prefix, 2, 300).ranking].any()
    assert oa.fit(prefix, 2, all_chromosomes=True).variants["used"].all()


def test_no_autosomes_is_an_error(tmp_path):
    with pytest.raises(oa.InputError, match="--all-chromosomes"):
        oa.fit(write_bed(tmp_path / "a", np.ones((3, 2), int), ["X", "Y"]), 2)
