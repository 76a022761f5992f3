"""Imports run one way, as docs/architecture.md lists the modules."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_module_imports_only_those_above_it():
    page = (ROOT / "docs/architecture.md").read_text()
    order = re.findall(r"^\| `(\w+)(?:\.py|/)` ", page, re.M)
    for file in (ROOT / "dkselect").rglob("*.py"):
        layer = file.relative_to(ROOT / "dkselect").parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for package, *inner in (name.split(".") for name in imports(file)):
            if package == "dkselect":
                assert order.index(inner[0]) <= order.index(layer), (file, inner)
            assert package not in (("dask",) if layer == "kernels" else ("numba", "llvmlite")), file


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, dkselect.cli; print(*{'numpy', 'dask', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
