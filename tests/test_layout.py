"""Rules that hold across the tree."""

import ast
import inspect
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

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
PACKAGE, CRATES = Path(oa.__file__).parent, Path(__file__).resolve().parents[1] / "rust"


def imported(node, for_types=False):
    """The dotted names that code imports, at the top or in a function."""
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("openadmix"):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif for_types or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, for_types)


@pytest.fixture(scope="module")
def modules():
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    return {name.removesuffix(".__init__"): ast.parse(path.read_text()) for name, path in paths.items()}


def test_packages_import_only_those_below_them(modules):
    for name in set(modules) - {"openadmix", "openadmix.__main__"}:
        own = name.split(".")[1]
        for other in (target.split(".")[1] for target in imported(modules[name], for_types=True)):
            assert other == own or other not in LEVELS or LEVELS[other] < LEVELS.get(own, 0), (name, other)


def test_no_python_modules_import_each_other(modules):
    graph = {
        name: {own if own in modules else own.rpartition(".")[0] for own in imported(tree)}
        for name, tree in modules.items()
    }
    assert len([*TopologicalSorter({name: others - {name} for name, others in graph.items()}).static_order()]) > 100


@pytest.mark.parametrize(
    "folder",
    sorted({path.parent for path in CRATES.glob("*/src/**/*.rs")}),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_no_rust_modules_use_each_other(folder):
    texts = {
        path.stem: re.sub(r"(?m)//.*|#\[cfg\(test\)\][\s\S]*", "", path.read_text()) for path in folder.glob("*.rs")
    }
    root = texts.pop("lib", None) or texts.pop("mod")
    # The root passes some of its modules' names on.
    homes = {
        name: home for home, names in re.findall(r"pub use (\w+)::([^;]+);", root) for name in re.findall(r"\w+", names)
    }
    start, graph = "crate" if folder.name == "src" else "super", {}
    for module, text in texts.items():
        names = re.findall(r"\w+", " ".join(re.findall(rf"\b{start}::(\w+|{{[^;]+}})", text)))
        graph[module] = {homes.get(name, name) for name in names} & set(texts) - {module}
    assert set(TopologicalSorter(graph).static_order()) == set(texts)


@pytest.mark.parametrize("name", [name for name in oa.__all__ if inspect.isfunction(getattr(oa, name))])
def test_every_public_function_says_what_it_takes_and_gives(name):
    function = inspect.unwrap(getattr(oa, name))
    text = inspect.getdoc(function) + inspect.getdoc(oa.fit) * (name == "fit_range")
    headings = re.findall(r"(?m)^\*{0,2}([\w, ]+?)(?: : .*)?$", text)
    described, code = set(re.findall(r"\w+", " ".join(headings))), function.__code__
    assert set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) <= described
    assert "Returns" in described or name == "save_figure"


def test_an_option_is_spelled_alike_in_every_command():
    spellings = defaultdict(set)
    for command in commands.commands.values():
        for option in command.params:
            spellings[option.opts[-1]].add(tuple(option.opts))
    assert all(len(found) == 1 for found in spellings.values())
