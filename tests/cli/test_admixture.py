"""The drop-in command, and each of ADMIXTURE's faults."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.starts import em_start
from openadmix.cli.admixture import admixture as command
from openadmix.cli.admixture.options import parse
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Method, Sparsity, Terms
from support import random_calls, write_bed, write_ped


@pytest.fixture
def admixture(cli):
    def run(*words, fails=False):
        result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run


def loglik(log):
    (value,) = re.findall(r"^Loglikelihood: (\S+)$", log, re.MULTILINE)
    return float(value)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["-s 7", "-s7", "--seed=7", "--seed 7"], {"seed": 7}),
        (["--cv", "--cv=5"], {"cv": 5}),
        (["-B", "-B200"], {"bootstrap": 200}),
        (["-m em", "--method=em", "-mEM"], {"method": "em"}),
        (["-a qn4", "--acceleration=qn4"], {"acceleration": "quasi-newton", "secants": 4}),
        (["-a none"], {"acceleration": "none"}),
        (["-l 5 -e 0.2"], {"q_penalty": 5, "epsilon": 0.2}),
        (["--haploid=male:23", "--haploid male:23"], {"haploid": "male:23"}),
    ],
)
def test_spellings_before_and_after_the_positionals(spellings, expected):
    for words in map(str.split, spellings):
        for request in (parse([*words, "a.bed", "3"]), parse(["a.bed", "3", *words])):
            assert (request.file, request.k, request.options) == ("a.bed", 3, {"seed": 43} | expected)


def test_threads_and_stop_rules():
    request = parse(["-j4", "-C=12", "a.bed", "-c", "0.5", "3", "-s", "time"])
    assert (request.threads, request.stop, request.refit_stop) == (4, (12, None), (None, 0.5))
    assert request.options["seed"] > 10**9
    assert parse(["-j", "a.bed", "3"]).threads is None


@pytest.mark.parametrize("words", ["a.bed", "a.bed 2 -x", "a.bed 2 -s", "-j 4 a.bed 2", "a.bed 2 -C 0", "a.bed 2 -m x"])
def test_wrong_commands_fail_on_stderr(admixture, words):
    assert "Error: " in admixture(*words.split(), fails=True)


def test_files_and_lines_are_admixtures(admixture, data):
    folder = data / "hapmap3"
    log, theirs = admixture("--cv", folder / "hapmap3.bed", 3), (folder / "admixture/log3.out").read_text()
    shape = partial(re.sub, r"\d+", "0")
    assert shape(log[log.index("Summary") :]) == shape(theirs[theirs.index("Summary") :])
    assert [log.count(text) for text in ("CV", "Random seed: 43\n", "Size of G: 324x13928\n")] == [1, 1, 1]
    assert loglik(log) == pytest.approx(loglik(theirs), abs=0.1)
    assert sorted(path.name for path in Path().iterdir()) == ["hapmap3.3.P", "hapmap3.3.Q"]
    q, p = (np.loadtxt(folder / f"admixture/hapmap3.3.{ending}") for ending in "QP")
    order = oa.match_columns(np.loadtxt("hapmap3.3.Q"), q)
    assert_allclose(np.loadtxt("hapmap3.3.Q")[:, order], q, atol=0.002)
    assert_allclose(np.loadtxt("hapmap3.3.P")[:, order], p, atol=0.002)

    Path("hapmap3.3.P.in").write_bytes((folder / "admixture/hapmap3.3.P").read_bytes())
    admixture("-P", folder / "hapmap3.bed", 3)
    assert_allclose(np.loadtxt("hapmap3.3.Q"), q, atol=0.002)
    assert Path("hapmap3.3.P").read_bytes() == Path("hapmap3.3.P.in").read_bytes()


def test_supervised_columns_follow_first_appearance(admixture, tmp_path):
    calls, q, _ = random_calls(0, 90, 1500, 3, alpha=0.1)
    names = np.array(["NA", "zeta", "1st"])[q.argmax(axis=1)]
    lines = [name if i % 3 else ["-", "", "?"][i // 3 % 3] for i, name in enumerate(names)]
    (tmp_path / "in.v2.pop").write_text("\n".join(lines) + "\n")
    admixture(f"{write_bed(tmp_path / 'in.v2', calls)}.bed", 3, "--supervised")
    order = np.array(list(dict.fromkeys(line for line in lines if line in names)))
    assert np.mean(order[np.loadtxt("in.v2.3.Q").argmax(axis=1)] == names) > 0.97


def test_a_ped_counts_the_allele_1(admixture):
    calls = random_calls(0, 40, 200, 2)[0]
    path = write_ped("a", calls)
    path.write_text(path.read_text().replace("A", "2").replace("G", "1"))
    admixture("a.ped", 1)
    assert_allclose(np.loadtxt("a.1.P"), calls.mean(axis=0) / 2, atol=1e-4)


def test_haploid_data_give_the_same_q_and_half_the_likelihood(admixture):
    write_bed("a", random_calls(0, 60, 1500, 3)[0] // 2 * 2)
    diploid, q = loglik(admixture("a.bed", 3)), np.loadtxt("a.3.Q")
    assert loglik(admixture("a.bed", 3, "--haploid=*")) == pytest.approx(diploid / 2, abs=0.02)
    assert oa.rmse(np.loadtxt("a.3.Q"), q) < 1e-3


@pytest.mark.parametrize(("spec", "males", "snps"), [("male:23", 1, 300), ("*:X,24", 0, 400), ("male:*", 1, 900)])
def test_haploid_calls_count_once(spec, males, snps, tmp_path):
    (calls, truth, _), sex = random_calls(0, 60, 900, 3), np.arange(60) % 2 + 1
    haploid = np.outer((sex == 1) | (not males), np.arange(900) < snps)
    calls[haploid] = 2 * np.random.default_rng(0).binomial(1, calls[haploid] / 2)
    write_bed(tmp_path / "a", calls, ["23"] * 300 + ["24"] * 100 + ["1"] * 500, sex=sex)
    result = oa.fit(tmp_path / "a", 3, haploid=spec, all_chromosomes=True, ploidy=2, cv=2, bootstrap=2, estimator="ml")
    corrected = oa.fit(tmp_path / "a", 3, haploid=spec, all_chromosomes=True, ploidy=2)
    assert oa.rmse(corrected.q, truth) < 1.1 * oa.rmse(result.q, truth)
    weights, (q, p) = np.where(haploid, 0.5, 1), (result.q.astype(float), result.p.astype(float))
    assert result.loglik == pytest.approx(twins.loglik(calls, q, p, weights), abs=0.05)
    assert_allclose(twins.em_proportions(calls, q, p, weights), q, atol=1e-4)
    assert_allclose(twins.em_frequencies(calls, q, p, weights), p, atol=2e-4)


def test_a_larger_penalty_gives_a_sparser_q(admixture):
    write_bed("a", calls := random_calls(0, 80, 1000, 3)[0])
    zeros = []
    for weight in (0, 5, 50):
        log = admixture("a.bed", 3, "-l", weight, "-e", 0.1)
        q, p = np.loadtxt("a.3.Q"), np.loadtxt("a.3.P")
        zeros.append((q < 1e-4).sum())
        assert loglik(log) == pytest.approx(twins.loglik(calls, q / q.sum(axis=1, keepdims=True), p), abs=0.05)
    assert zeros[0] < zeros[1] < zeros[2]
    objective = float(re.search(r"^Lambda: 50\nObjective function: (\S+)$", log, re.MULTILINE)[1])
    assert objective == pytest.approx(loglik(log) - 50 * np.log1p(q / 0.1).sum() / np.log(11), abs=0.05)


@pytest.mark.parametrize("method", [Method.NEWTON, Method.EM])
@pytest.mark.parametrize("acceleration", ["momentum", "quasi-newton", "none"])
def test_the_penalised_objective_never_falls(method, acceleration):
    calls = random_calls(0, 80, 1000, 3)[0]
    engine, terms = CpuEngine(oa.open_genotypes(calls)), Terms(sparsity=Sparsity(20, 0.1))
    start = em_start(engine, Terms(), 3, np.random.default_rng(0))
    ascent, values = Ascent(engine, terms, start, acceleration, method), []
    for _ in range(80):
        ascent.step()
        q, p = ascent.best
        values.append(twins.loglik(calls, q, p) - 20 * np.log1p(q / 0.1).sum() / np.log(11))
    assert np.diff(values).min() > -0.01
    assert values[-1] > values[0] + 500


@pytest.mark.parametrize("options", ["-m em", "-m em -a qn2", "-m em -a none", "-a qn3", "-a none", "-C 0.001"])
def test_every_method_reaches_the_optimum(admixture, cohort, options):
    log = admixture(f"{cohort[0]}.bed", 3, *options.split())
    assert "Converged in" in log
    assert loglik(log) == pytest.approx(loglik(admixture(f"{cohort[0]}.bed", 3)), abs=0.1)


def test_named_chromosomes_and_empty_rows_are_fitted(admixture):
    calls = random_calls(0, 30, 200, 2)[0]
    calls[4], calls[:, 7] = -1, -1
    write_bed("a", calls, ["scaffold_9"] * 100 + ["chrX"] * 100)
    admixture("a.bed", 2)
    assert_array_equal([np.loadtxt("a.2.Q")[4], np.loadtxt("a.2.P")[7]], 0.5)


def test_one_sample_with_a_missing_call_is_projected(admixture):
    calls, q, p = random_calls(0, 1, 3000, 3)
    calls[0, 5] = -1
    np.savetxt("a.3.P.in", p)
    admixture("-P", f"{write_bed('a', calls)}.bed", 3)
    assert_allclose(np.loadtxt("a.3.Q"), q[0], atol=0.08)


def test_p_follows_an_unsorted_bim(admixture):
    calls = random_calls(0, 30, 200, 2)[0]
    write_bed("a", calls, ["2", "1"] * 100)
    admixture("a.bed", 1)
    assert_allclose(np.loadtxt("a.1.P"), calls.mean(axis=0) / 2, atol=1e-4)


@pytest.mark.parametrize("samples", [slice(None), slice(1), slice(200, 260)])
def test_frequencies_of_the_other_allele_or_in_another_order_are_refused(admixture, data, samples):
    calls = oa.open_genotypes(data / "hapmap3/hapmap3").to_numpy()[samples]
    p, rng = np.loadtxt(data / "hapmap3/admixture/hapmap3.3.P"), np.random.default_rng(0)
    write_bed("a", calls)
    wrong = [("other allele", 1 - p), ("another order", rng.permutation(p)), ("another order", np.roll(p, 1, axis=0))]
    wrong += [("rows", p[1:]), ("rows of 2", p[:, :2]), ("row 1 ", p - 1)]
    if len(calls) > 1:
        wrong.append(("Some rows", np.vstack([p[:11_000], p[11_000:][::-1]])))
        wrong.append(("other allele for at least", np.where(rng.random((len(p), 1)) < 0.2, 1 - p, p)))
    for cause, frequencies in wrong:
        np.savetxt("a.3.P.in", frequencies, "%.6f")
        assert cause in admixture("-P", "a.bed", 3, fails=True)
        assert not Path("a.3.Q").exists()
    np.savetxt("a.3.P.in", p, "%.6f")
    admixture("-P", "a.bed", 3)


def test_a_population_that_the_reference_lacks_is_projected(admixture, data):
    genotypes = oa.open_genotypes(data / "hapmap3/hapmap3")
    african = np.asarray(oa.read_labels(data / "hapmap3/labels.tsv", genotypes.samples)["population"] == "YRI")
    european = np.asarray(oa.read_labels(data / "hapmap3/labels.tsv", genotypes.samples)["population"] == "CEU")
    np.savetxt("a.2.P.in", oa.fit(genotypes.subset(european), 2, all_chromosomes=True).p, "%.6f")
    write_bed("a", genotypes.to_numpy()[african])
    admixture("-P", "a.bed", 2)
    assert len(np.loadtxt("a.2.Q")) == african.sum()


@pytest.mark.parametrize("gap", [0, 1])
def test_the_bootstrap_takes_short_or_unplaced_data(admixture, gap):
    write_bed("a", random_calls(0, 30, 200, 2)[0])
    Path("a.bim").write_text("".join(f"1 rs{j} 0 {gap * j} A G\n" for j in range(200)))
    admixture("-B20", "a.bed", 2)
    assert np.loadtxt("a.2.Q_se").mean() > 0.01
    assert np.loadtxt("a.2.Q_bias").shape == (30, 2)


def test_a_heterozygote_among_haploid_calls_fails(admixture, cohort):
    assert "heterozygous" in admixture(f"{cohort[0]}.bed", 2, "--haploid=*", fails=True)
    assert "male:23" in admixture(f"{cohort[0]}.bed", 2, "--haploid=men", fails=True)


def test_running_out_of_iterations_is_not_called_convergence(admixture, cohort):
    log = admixture(f"{cohort[0]}.bed", 3, "-C", 2)
    assert "Converged" not in log
    assert "after 2 iterations" in log
