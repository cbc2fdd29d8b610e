"""Rules that hold across the tree."""

import ast
from collections import defaultdict
from pathlib import Path

import openadmix as oa
from openadmix.cli import commands

LEVELS = {
    "io": 1,
    "compute": 2,
    "aims": 3,
    "components": 3,
    "ancestry": 4,
    "association": 5,
    "evaluate": 5,
    "plot": 6,
    "cli": 7,
}


def test_imports_run_one_way():
    root = Path(oa.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py", root / "__main__.py"}:
        own = path.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("openadmix."):
                other = node.module.split(".")[1]
                assert other == own or other not in LEVELS or LEVELS[other] < LEVELS.get(own, 0), (path, node.module)


def test_every_public_name_loads_and_is_described():
    assert all(getattr(oa, name).__doc__ for name in oa.__all__)


def test_an_option_is_spelled_alike_in_every_command():
    spellings = defaultdict(set)
    for command in commands.commands.values():
        for option in command.params:
            spellings[option.opts[-1]].add(tuple(option.opts))
    assert all(len(found) == 1 for found in spellings.values())
