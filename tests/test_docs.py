import os
import re
import subprocess
import sys
from pathlib import Path

import make_reference

ROOT = Path(__file__).resolve().parents[1]


def test_the_tutorial_runs_and_prints_what_it_says(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    programs, output = {"python": [sys.executable, "-c"], "sh": ["bash", "-ec"]}, ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        if language == "text":
            assert code in output
            continue
        result = subprocess.run(
            [*programs[language], code], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        output = result.stdout
    assert all((tmp_path / name).exists() for name in ("study.html", "study.pdf", "scored.scores.tsv"))


def test_the_reference_is_current():
    for path, text in make_reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run make reference"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
