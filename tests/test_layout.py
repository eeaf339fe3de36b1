"""Each folder uses only those below it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# The package's top level holds the values, which every folder may use.
MAY_USE = {
    "": set(),
    "formats": set(),
    "verify": set(),
    "train": {"verify", "torch"},
    "report": {"verify", "matplotlib"},
    "recipes": {"train", "verify", "formats"},
    "cli": {"formats", "verify", "train", "recipes", "report"},
}
# These take a file's name, a data frame or a torch module in the place of a value, or re-export.
ALSO = {
    "__init__.py": {"formats"},
    "__main__.py": {"cli"},
    "filter.py": {"formats"},
    "index.py": {"formats"},
    "model.py": {"formats"},
    "formats/torch_module.py": {"torch"},
    "formats/torch_steps.py": {"torch"},
    "train/data.py": {"formats"},
    "verify/__init__.py": {"formats"},
    "verify/verifier.py": {"formats"},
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
        ("sdk/verify/native", ["sdk/verify/native"]),  # The search shares no code with the checker.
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
