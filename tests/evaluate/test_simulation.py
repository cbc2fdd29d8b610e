import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa


def test_calls_follow_the_truth():
    truth = oa.simulate(400, 3000, 3, fst=0.2, frequency=0.3, missing=0.1)
    calls, h = truth.genotypes.to_numpy(), truth.q @ truth.p.T
    called = calls >= 0
    assert called.mean() == pytest.approx(0.9, abs=0.002)
    assert (calls - 2 * h)[called].mean() == pytest.approx(0, abs=0.002)
    assert ((calls == 1) - 2 * h * (1 - h))[called].mean() == pytest.approx(0, abs=0.002)
    assert (truth.p.mean(), truth.p.var()) == pytest.approx((0.3, 0.2 * 0.3 * 0.7), rel=0.05)
    assert oa.simulate(5, 3000, 3, frequency=0.5, weak=True).p.var() == pytest.approx(0.005 / 4, rel=0.1)


def test_fst_is_plink2s(cli, plink2):
    cli("simulate", "--samples", 90, "--snps", 500, "-k", 3, "--alpha", 0.01, "--fst", 0.1, "--missing", 0.05)
    genotypes, labels = oa.open_genotypes("simulated"), np.minimum(np.loadtxt("simulated.true.Q").argmax(axis=1), 1)
    np.savetxt(
        "pops",
        [[iid, iid, f"p{label}"] for iid, label in zip(genotypes.samples["IID"], labels, strict=True)],
        "%s",
        header="FID IID pop",
        comments="#",
    )
    plink2("--bfile", "simulated", "--maf", 0.01, "--pheno", "pops", "--fst", "pop", "method=wc", "report-variants")
    expected = np.loadtxt("plink2.p0.p1.fst.var", usecols=-1).clip(1e-4)
    assert_allclose(oa.panel_parameters(genotypes, labels)[1], expected, atol=1e-5)


def test_the_command_draws_from_a_panel_and_repeats_with_its_seed(cli, cohort, tmp_path):
    (tmp_path / "pops").write_text("a\nb\n" * 30 + "a\n")
    for out in ("x", "y"):
        cli("simulate", "--panel", cohort[0], "--labels", tmp_path / "pops", "--samples", 30, "--snps", 900, "-o", out)
    assert_array_equal(oa.open_genotypes("x").to_numpy(), oa.open_genotypes("y").to_numpy())
    # Alternate samples hardly differ, so neither do the populations.
    assert np.loadtxt("x.true.P").std(axis=1).mean() < 0.03
    assert np.loadtxt("x.true.Q").shape == (30, 5)
    assert "go together" in cli("simulate", "--panel", cohort[0], status=2)


@pytest.mark.parametrize(
    "options", [{"fst": 2}, {"frequency": [0.1, 0.2], "fst": [0.1] * 3}, {"alpha": 0}, {"missing": -1}]
)
def test_bad_settings(options):
    with pytest.raises(oa.InputError):
        oa.simulate(10, 10, 2, **options)
