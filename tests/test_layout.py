"""Rules of the source's layout that import-linter cannot hold."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

from evenkeel.kinds.entries import BUILT_IN_GROUPS
from evenkeel.kinds.table import kinds_where

SOURCE = Path(__file__).resolve().parents[1] / "bot/evenkeel"
MODULES = {path.relative_to(SOURCE): ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py")}


def test_no_two_public_types_share_a_name():
    homes = defaultdict(list)
    for path, module in MODULES.items():
        for node in module.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_a_package_holds_no_code_of_its_own():
    """The top one imports its exports on first use, which takes a function."""
    with_code = [
        str(path)
        for path, module in MODULES.items()
        if path.name == "__init__.py" and path.parent.name
        if any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in module.body)
    ]
    assert with_code == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too. The error names the modules of one circle."""
    graph = grimp.build_graph("evenkeel", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(MODULES)


def test_no_code_names_a_workload_or_route_of_an_addon():
    """A list of them in code would miss the next kind that joins the table."""
    kinds = kinds_where(lambda kind: (kind.pod_template or kind.routes) and kind.group not in BUILT_IN_GROUPS)
    names = {name for kind in kinds for name in (kind.name, kind.key)}
    found = {
        (str(path), node.value)
        for path, module in MODULES.items()
        for node in ast.walk(module)
        if isinstance(node, ast.Constant) and node.value in names
    }
    # How records store a Rollout, and a rule that is about Istio alone.
    assert found <= {("kinds/table.py", "Rollout"), ("checks/cluster.py", "VirtualService")}
