"""Imports follow the data, and only Inspect's public modules are used."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

from holdfire.benchmarks import BUILT_IN
from tests.conftest import ROOT

# A package may import only those before it.
LAYERS = [
    *("errors", "limits", "grouping", "package_data", "markup", "reply", "stored", "episode", "judge", "measure"),
    *("files", "tools", "models", "datasets", "solvers", "scorers", "benchmark", "bundled"),
    *("results", "stats", "reports", "benchmarks", "evals", "run", "review", "study", "starter"),
    *("cli", "api", "_registry", "__main__"),
]
OUTSIDE_THE_FLOW = {
    # The metrics in an Inspect log have intervals too, so these two modules import nothing of the flow.
    "holdfire.stats.intervals",
    "holdfire.stats.measures",
    # The lists of entry points.
    "holdfire.benchmarks.BUILT_IN",
}
# These two types name what comes after them: a benchmark spans the flow, and a measure reads rows.
SPANNING = ("holdfire.benchmark", "holdfire.measure")


def imports():
    """(importing module, imported name) for the whole package, including imports inside functions."""
    folders = {f"holdfire.{name}": ROOT / name for name in ("evals", "datasets", "solvers", "tools", "scorers")}
    for package, folder in {"holdfire": ROOT / "src" / "holdfire", **folders}.items():
        for path in folder.rglob("*.py"):
            module = ".".join([package, *path.relative_to(folder).with_suffix("").parts])
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    assert node.level == 0, f"{module} has a relative import"
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def layer(module):
    if re.search(r"\.benchmarks\.\w+\.(\w*command|preview)\b", module):
        return LAYERS.index("cli")
    return LAYERS.index(module.split(".")[1])


def test_no_package_imports_one_that_comes_later_in_the_flow():
    own = [(module, name) for module, name in imports() if name.startswith("holdfire.") and module not in SPANNING]
    own = [(module, name) for module, name in own if not name.startswith(tuple(OUTSIDE_THE_FLOW))]
    assert len(own) > 500
    assert [(module, name) for module, name in own if layer(name) > layer(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checkers alone, count too."""
    pairs = [(module.removesuffix(".__init__"), name) for module, name in imports()]
    modules, needs = {module for module, _ in pairs}, defaultdict(set)
    for module, name in pairs:
        needs[module].add(name if name in modules else name.rpartition(".")[0])
    assert "holdfire.benchmark" in needs["holdfire.api"]
    TopologicalSorter(needs).prepare()  # raises CycleError, with the circle


def test_shared_code_names_no_benchmark():
    package = ROOT / "src" / "holdfire"
    files = [path for path in package.rglob("*.*") if "benchmarks" not in path.relative_to(package).parts]
    files += [
        path for folder in ("datasets", "evals", "scorers", "solvers", "tools") for path in (ROOT / folder).glob("*.py")
    ]
    files = [path for path in files if path.is_file() and path.suffix != ".pyc" and path.stem not in BUILT_IN]
    files.remove(package / "results" / "upgrade.py")  # old data has the faults of particular benchmarks
    assert len(files) > 100
    named = re.compile("|".join(BUILT_IN), re.IGNORECASE)
    assert [str(path.relative_to(ROOT)) for path in files if named.search(path.name + path.read_text("utf-8"))] == []


def test_no_benchmark_imports_another():
    def owner(name):
        return next((each for each in BUILT_IN if each in re.split(r"[._]", name)), None)

    crossing = [
        pair for pair in imports() if pair[1].startswith("holdfire.") and len(set(map(owner, pair)) - {None}) > 1
    ]
    assert crossing == []


def test_no_private_part_of_inspect_is_imported():
    assert [pair for pair in imports() if pair[1].startswith("inspect_ai") and "._" in pair[1]] == []


def test_no_group_has_a_possessive_repeat():
    """Python before 3.11.5, as in Debian 12, matches those wrongly. An atomic group does the same job."""
    sources = [path for folder in ("src", "datasets", "scorers") for path in (ROOT / folder).rglob("*.py")]
    assert [path.name for path in sources if re.search(r"\)([*+?]|\{[\d,]+\})\+", path.read_text("utf-8"))] == []


def test_help_imports_nothing_slow():
    script = """
import sys
from holdfire.cli.main import holdfire
holdfire(["--help"], standalone_mode=False)
print("slow:", sorted({"inspect_ai", "numpy", "pandas", "pydantic", "PIL", "datasets"} & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    assert "killbench" in output
    assert "slow: []" in output
