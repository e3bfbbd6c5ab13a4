"""A new kind of step is one module and one word in the registry."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from evenkeel.steps.registry import MODULES, kinds

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "bot/evenkeel"
SAMPLE = Path(__file__).parent / "sample"


def python(*arguments, **environ):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environ, capture_output=True, text=True)


def test_a_new_kind_is_stored_claimed_staged_verified_and_rolled_back(tmp_path):
    package = shutil.copytree(SOURCE, tmp_path / "evenkeel")
    shutil.copytree(SAMPLE, package / "steps/sample")
    registry = package / "steps/registry.py"
    registry.write_text(registry.read_text().replace("MODULES = (", 'MODULES = ("sample.kind", '))

    done = python(SAMPLE / "story.py", tmp_path, PYTHONPATH=os.pathsep.join(map(str, (tmp_path, ROOT))))

    assert done.returncode == 0, done.stderr
    titles = [f"Count to {count}" for count in (1, 2, 3)]
    assert done.stdout.splitlines() == [*titles, *(f"Roll back: {title}" for title in reversed(titles))]


def test_the_type_checker_names_each_part_that_a_kind_lacks(tmp_path):
    whole = (SAMPLE / "kind.py").read_text()
    parts = ("edit", "intent", "draft", "observe", "undo", "describe")
    lacking = {part: re.sub(rf"(?m)^    {part}=.*\n", "", whole) for part in parts}
    lacking |= {
        part: whole.replace(f"def {part}(", "def other(") for part in ("ids", "cluster_names", "claims")
    }
    for name, text in {"whole": whole, **lacking}.items():
        (tmp_path / f"kind_{name}.py").write_text(text)

    errors = python("-m", "mypy", *tmp_path.glob("*.py")).stdout

    assert "kind_whole.py" not in errors
    for part in lacking:
        assert re.search(rf'kind_{part}\.py:\d+: error: .*"{part}"', errors), errors


def types_checked(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.MatchClass):
            yield node.cls
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance":
            yield node.args[1]


def test_only_its_own_folder_tests_for_a_kind():
    homes = {
        each.__name__: SOURCE / "steps" / (name.removesuffix(".kind") if "." in name else f"{name}.py")
        for each, name in zip(kinds(), MODULES, strict=True)
    }
    strays = [
        f"{path}:{tested.lineno}"
        for path in SOURCE.rglob("*.py")
        for tested in types_checked(ast.parse(path.read_text(encoding="utf-8")))
        for name in re.findall(r"\w+", ast.unparse(tested))
        if name in homes and not path.is_relative_to(homes[name])
    ]
    assert strays == []
