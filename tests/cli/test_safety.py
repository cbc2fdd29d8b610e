"""No run may lose a file that openadmix did not write, another trait's results, or a checkpoint."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import openadmix as oa
from openadmix.cli import commands
from openadmix.compute.checkpoint import Checkpoint
from openadmix.io import marks
from openadmix.io.results import ResultSet
from support import random_calls, write_bed, write_vcf

RUNS = {
    "convert": "convert ../c.vcf",
    "merge": "merge ../c.bed ../others.vcf",
    "fit": "fit ../c.bed -k 2-3 --cv 2 --runs 2 --bootstrap 3 --aims 100",
    "project": "project ../c.2.model ../c.bed --bootstrap 3",
    "aims": "aims ../c.bed -k 2 --aims 50,100 --gap --shuffles 2",
    "kinship": "kinship ../c.bed --relatives --pcs 2",
    "pca": "pca ../c.bed --pcs 2 --project ../others.vcf",
    "select": "select ../c.bed --pheno ../y.csv --pheno-name y --n-lambdas 5",
    "scan": "scan ../c.bed --pheno ../y.csv --pheno-name y",
    "score": "score ../c.model ../c.bed",
    "plot": "plot ../c.2.Q --format png --format pdf --format svg",
    "report": "report c",
    "simulate": "simulate --samples 20 --snps 50",
    "demo": "demo",
    "example": "example",
    "compare": "compare ../c.2.Q ../c.2.Q",
}


def folder():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def forget_marks():
    """As in a copy of the folder, or in results that version 0.1 wrote."""
    for path in folder():
        if marks.read_mark(path):
            os.removexattr(path, marks.ATTRIBUTE)


@pytest.fixture
def study(cli, monkeypatch):
    """The inputs, in the folder above the empty one."""
    for name, value in {"SAMPLES": 40, "VARIANTS": 400, "AIMS": 100}.items():
        monkeypatch.setattr(sys.modules["openadmix.cli.demo"], name, value)
    calls, rng = random_calls(0, 40, 300, 2)[0], np.random.default_rng(0)
    write_bed("../c", calls), write_vcf("../c.vcf", calls)
    write_vcf("../others.vcf", calls[:9], [f"other{i}" for i in range(9)])
    rows = (f"id{i},{3 * row[0] + rng.normal()},{3 * row[1] + rng.normal()}\n" for i, row in enumerate(calls))
    Path("../y.csv").write_text("IID,y,z\n" + "".join(rows))

    def prepare(command):
        if command in ("project", "plot", "compare", "report"):
            cli("fit", "../c.bed", "-k", 2, "--out", "c" if command == "report" else "../c")
        if command == "score":
            oa.MixedLasso(n_lambdas=5).fit(
                oa.open_genotypes("../c"), 3 * calls[:, 0] + rng.normal(size=40)
            ).model_.save("../c.model")
        return RUNS[command].split()

    return prepare


@pytest.mark.parametrize("command", commands.commands)
def test_a_command_runs_again_over_its_own_files_and_leaves_all_others(cli, study, monkeypatch, command):
    words, names, check = study(command), set(), ResultSet.check
    given = set(folder())
    with monkeypatch.context() as patch:
        patch.setattr(ResultSet, "check", lambda results: (names.update(results.paths.values()), check(results)))
        cli(*words)
    written = set(folder()) - given
    assert written <= names
    forget_marks()
    cli(*words)

    for name in names - given:
        name.unlink(missing_ok=True)
        name.parent.mkdir(exist_ok=True)
        name.write_text("0.500000 0.500000\n" * 40)
    before = folder()
    output = cli(*words, status=int(bool(written)))
    assert folder() == before
    assert not written or ("openadmix did not write" in output and "--out" in output)


def test_each_file_of_a_fit_is_safe_on_its_own(cli, study):
    cli(*(words := study("fit")))
    for _ in range(2):
        for path in folder():
            shutil.copy2(path, "../kept")
            path.write_text("0.500000 0.500000\n" * 40)
            assert "openadmix did not write" in cli(*words, status=1)
            assert path.read_text() == "0.500000 0.500000\n" * 40
            Path("../kept").replace(path)
        forget_marks()


@pytest.mark.parametrize("out", [[], ["--out", "c"]])
def test_only_our_own_stale_files_are_removed(cli, study, out):
    foreign = [Path(name) for name in ("c.2.Q_se", "c.runs/run7.2.Q", "c.cv.tsv", "c.2.checkpoint")]
    Path("c.runs").mkdir()
    for path in foreign:
        path.write_text("0.010000 0.010000\n")
    cli("fit", "../c.bed", "-k", 2, "--checkpoint-every", 0, *out)
    assert all(path.read_text() == "0.010000 0.010000\n" for path in foreign)
    cli("fit", "../c.bed", "-k", 3, "--bootstrap", 3, *out)
    cli("fit", "../c.bed", "-k", 3, *out)
    assert not Path("c.3.Q_se").exists()


def test_phenotypes_written_into_a_converted_set_are_kept(cli, study):
    cli("convert", "../c.vcf")
    Path("c.fam").write_text(text := Path("c.fam").read_text().replace("-9", "17"))
    assert "c.fam" in cli("convert", "../c.vcf", status=1)
    assert Path("c.fam").read_text() == text
    cli("convert", "../c.vcf", "--out", "c")
    assert "17\n" not in Path("c.fam").read_text()


def test_the_results_of_another_trait_are_kept(cli, study):
    words = study("select")
    cli(*words)
    cli("score", "c.model", "../c.bed")
    before = folder()
    assert "another trait: y in ../y.csv" in cli(*words, "--pheno-name", "z", status=1)
    assert folder() == before
    cli(*words, "--pheno-name", "z", "--out", "z")
    for _ in range(2):
        assert "scores of another model" in cli("score", "z.model", "../c.bed", status=1)
        forget_marks()
    assert Path("c.scores.tsv").read_bytes() == before[Path("c.scores.tsv")]


def test_a_file_that_appears_during_a_run_loses_nothing(cli):
    def run():
        with ResultSet("a", [".txt"], guarded=True) as results, results.open(".txt") as file:
            file.write(b"ours")
            Path("a.txt").write_text("theirs")

    with pytest.raises(oa.OutputError, match="The results are in a"):
        run()
    assert sorted(folder().values()) == [b"ours", b"theirs"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(cli, study, mode):
    cli("fit", "../c.bed", "-k", 2)
    Path("c.2.Q").chmod(mode)
    cli("fit", "../c.bed", "-k", 2)
    assert stat.S_IMODE(Path("c.2.Q").stat().st_mode) == mode


@pytest.mark.parametrize("stop", range(5))
def test_an_interrupt_leaves_the_old_set_and_no_moment_has_some_of_each(cli, monkeypatch, stop):
    def write(suffixes, text):
        with ResultSet("a", [".Q", ".P", ".Q_se"]) as results:
            for suffix in suffixes:
                with results.open(suffix) as file:
                    file.write(text)

    def interrupted(source, target):
        assert len({path.read_bytes() for path in Path().glob("a.[QP]")}) < 2
        replace(source, target)
        if next(renames) == stop:
            raise KeyboardInterrupt

    write([".Q", ".P"], b"old")
    before, replace, renames = folder(), Path.replace, iter(range(99))
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write([".Q", ".P", ".Q_se"], b"new")
    assert folder() == before


def test_a_checkpoint_outlives_runs_that_do_not_resume_it(cli):
    def run(data, finish, **settings):
        with Checkpoint("a.checkpoint", every=0, **settings) as checkpoint:
            checkpoint.begin(data, {})
            earlier = checkpoint.get("work")
            checkpoint.put("work", of=data)
            if not finish:
                raise KeyboardInterrupt
        return earlier and earlier["of"]

    for data in ("first", "second"):
        with pytest.raises(KeyboardInterrupt):
            run(data, finish=False)
    before = folder()
    assert run("third", finish=True) is None
    assert folder() == before
    assert [run(data, finish=True, resume=True) for data in ("first", "second")] == ["first", "second"]
    assert not folder()


def test_temporary_files_go_only_when_their_job_is_dead(cli):
    code = (
        "from openadmix.io.results import ResultSet\n"
        "with ResultSet('job', ['.Q']) as results:\n"
        "    results.write_matrix('.Q', [[1.0]])\n"
        "    input('written')"
    )

    def start_another():
        ResultSet("other", [".Q"]).check()
        return set(folder())

    elsewhere = Path(".job.Q.00000000-999999999-0123abcd.tmp")
    elsewhere.touch()
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout.read(7) == b"written"
        assert len(start_another()) == 2
        job.kill()
    assert start_another() == {elsewhere}
