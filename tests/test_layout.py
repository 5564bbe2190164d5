"""Rules of the code's layout that import-linter cannot hold."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import structgen

PACKAGE = Path(structgen.__file__).parent
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def test_no_modules_import_each_other_even_lazily():
    graph = grimp.build_graph("structgen", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    del imports["structgen"]  # It imports the public names only for type checkers.
    assert len(list(TopologicalSorter(imports).static_order())) >= len(imports)


def test_no_two_classes_have_one_name():
    homes = defaultdict(list)
    for path, tree in TREES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_type_checkers_see_each_public_name_where_it_is_defined():
    seen = {
        alias.name: node.module
        for node in ast.walk(TREES[Path("__init__.py")])
        if isinstance(node, ast.ImportFrom) and node.module.startswith("structgen")
        for alias in node.names
    }
    assert seen == {name: getattr(structgen, name).__module__ for name in structgen.__all__}
    assert set(seen) <= set(dir(structgen))


def test_the_architecture_page_follows_a_document_through_a_dozen_real_modules():
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    steps = re.findall(r"^\d+\. `([\w.]+)`", page.partition("## Layers")[0], re.MULTILINE)
    assert 0 < len(steps) <= 12
    assert {Path(step.replace(".", "/") + ".py") for step in steps} <= TREES.keys()
