import ast
import re
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_manual_has_the_layers_that_import_linter_holds():
    table = (ROOT / "docs/architecture.md").read_text().partition("| Part | Job |")[2].partition("\n\n")[0]
    documented = [re.findall(r"`(\w+)(?:/|\.py)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert documented == [layer.split(" | ") for layer in contracts[0]["layers"]]


def test_a_class_name_means_one_thing():
    modules = (ast.parse(path.read_text()) for path in (ROOT / "generator").rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
