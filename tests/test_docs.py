import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import openadmix as oa

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {page.stem: re.findall(r"(?ms)^```(sh|python|text)\n(.*?)^```", page.read_text()) for page in PAGES}


@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_a_page_runs_and_prints_what_it_says(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in BLOCKS[page]:
        output = "".join(capfd.readouterr())
        if language == "text":
            assert code.strip() in output
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)
        else:
            exec(code, names)
    assert any(tmp_path.iterdir())


@pytest.mark.parametrize("name", [name for name in oa.__all__ if name != "__version__"])
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oa.write_example()
    example = doctest.DocTestParser().get_doctest(getattr(oa, name).__doc__, {"oa": oa}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
