"""No module or package is in a circle of imports, counting those inside functions and for type checkers."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import cosa_lattice


def imports_of(root):
    """(importer, imported) for every import inside the package at `root`, each as a tuple of names."""
    paths = {path.relative_to(root.parent).with_suffix("").parts: path for path in root.rglob("*.py")}
    for importer, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            prefix = node.module.split(".") if getattr(node, "module", None) else []
            if getattr(node, "level", 0):
                prefix = [*importer[: -node.level], *prefix]
            for alias in node.names:
                name = (*prefix, *alias.name.split("."))
                candidates = (name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__"))
                if imported := next((each for each in candidates if each in paths), None):
                    yield importer, imported


def check(root):
    """Raises `CycleError`. An import counts between the two children of its ends' nearest shared package."""
    needs = defaultdict(set)
    for importer, imported in imports_of(root):
        depth = next(depth for depth, (a, b) in enumerate(zip(importer, imported, strict=False), 1) if a != b)
        needs[".".join(importer[:depth])].add(".".join(imported[:depth]))
    TopologicalSorter(needs).prepare()
    return needs


def test_the_package_has_no_circle():
    assert "cosa_lattice.workers" in check(Path(cosa_lattice.__file__).parent)["cosa_lattice.sweeps"]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "import top.b", "b.py": "def f():\n    from top.a import g"},
        {"a/x.py": "from top.b import x", "b/x.py": "", "b/y.py": "from ..a.y import z", "a/y.py": ""},
        {"__init__.py": "from top.a import f", "a.py": "if TYPE_CHECKING:\n    from top import g"},
    ],
)
def test_a_circle_is_found(files, tmp_path):
    for name, text in files.items():
        (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "top" / name).write_text(text)
    with pytest.raises(CycleError):
        check(tmp_path / "top")
