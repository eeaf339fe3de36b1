"""Each folder uses only those below it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Any file may use the small modules at the package's top level.
ORDER = ["specs", "graph", "bundles", "formats", "verify", "train", "repair"]
ORDER += ["recipes", "report", "cli"]
MAY_USE = {"": set()} | {folder: set(ORDER[:k]) for k, folder in enumerate(ORDER)}
MAY_USE["train"].add("torch")
MAY_USE["repair"].add("torch")
MAY_USE["report"] = MAY_USE["report"] - {"train", "repair", "recipes"} | {"matplotlib"}
# These take a file's name, a data frame or a torch module in the place of a value.
ALSO = {
    "__main__.py": {"cli"},
    "closed_loop.py": {"specs", "graph", "bundles"},
    "estimators.py": {"specs", "bundles", "formats", "train", "recipes"},
    "task.py": {"specs", "graph"},
    "bundles/filter.py": {"formats"},
    "bundles/index.py": {"formats"},
    "bundles/model.py": {"formats"},
    "bundles/samples.py": {"formats"},
    "formats/torch/reader.py": {"torch"},
    "formats/torch/steps.py": {"torch"},
}
WATCHED = {*MAY_USE, "torch", "matplotlib", "bench", "integrations"} - {""}


def imported(node):
    if isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from (f"{node.module}.{each.name}" for each in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_python():
    extra = {}
    for path in (ROOT / "sdk").rglob("*.py"):
        name = path.relative_to(ROOT / "sdk")
        folder = name.parts[0] if len(name.parts) > 1 else ""
        modules = imported(ast.parse(path.read_text()))
        used = {each.removeprefix("ouroboros.").split(".")[0] for each in modules} & WATCHED
        if beyond := used - MAY_USE[folder] - {folder}:
            extra[name.as_posix()] = beyond
    assert extra == ALSO


@pytest.mark.parametrize(
    ("folder", "headers"),
    [
        ("runtime/cpp/src", ["runtime/cpp/src", "runtime/cpp/include"]),
        ("runtime/cpp/structures", ["runtime/cpp/structures", "runtime/cpp/include"]),
        # The search shares no code with the checker.
        ("sdk/verify/native", ["sdk/verify/native", "sdk/native"]),
        ("integrations", ["integrations", "runtime/cpp/include", "runtime/cpp/tests"]),
    ],
)
def test_native(folder, headers):
    def under(*folders):
        return [p for f in folders for p in (ROOT / f).rglob("*.*") if p.suffix[1:] in kinds]

    kinds = ("c", "cpp", "cu", "cuh", "h", "hpp")
    allowed, every = under(*headers), under("runtime", "sdk", "integrations", "bindings", "bench")
    assert under(folder)
    for path in under(folder):
        for name in re.findall(r'#\s*include ["<](.+?)[">]', path.read_text()):
            ours = [each for each in every if each.as_posix().endswith(f"/{name}")]
            assert ".." not in name and (not ours or {*ours} & {*allowed}), f"{path}: {name}"
            assert folder != "runtime/cpp/src" or not re.match("Python|pybind", name)


def test_the_runtime_builds_from_its_own_folder():
    for path in (ROOT / "runtime/cpp").rglob("*"):
        if path.name == "CMakeLists.txt" or path.suffix == ".cmake":
            assert "integrations" not in path.read_text(), path


def test_the_trusted_files_are_listed():
    """The checker is its sources and all that they include. A size may be off by a tenth."""
    folder = ROOT / "runtime/cpp/src"
    sources = re.search(
        r"set\(checker_sources(.*?)\)", (folder / "../cmake/checker.cmake").read_text(), re.S
    )
    files = [f"{name}.cpp" for name in [*sources[1].split(), "check/main"]]
    for name in files:
        included = re.findall(r'#include "(.*)"', (folder / name).read_text())
        if "listed/bounded_curves.h" in included:
            included += (f"check/curves/{path.name}" for path in folder.glob("check/curves/*"))
        files += [each for each in included if (folder / each).exists() and each not in files]
    page = (ROOT / "docs/internals/architecture.md").read_text().partition("## What you trust")[2]
    listed = []
    for patterns, lines in re.findall(r"^\| (`.*?`) \|.*\| ([\d,]+) \|$", page, re.M):
        own = [path for each in re.findall("`(.*?)`", patterns) for path in folder.glob(each)]
        size = sum(len(path.read_text().splitlines()) for path in own)
        assert size == pytest.approx(int(lines.replace(",", "")), rel=0.1), patterns
        listed += [path.relative_to(folder).as_posix() for path in own]
    assert sorted(listed) == sorted(files)
