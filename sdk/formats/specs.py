"""Specs from a file, in TOML or VNN-LIB. Each format is imported when it is used."""

from pathlib import Path

from ouroboros.errors import place
from ouroboros.files import PathLike
from ouroboros.specs.plant import Plant
from ouroboros.specs.spec_set import SpecSet


def is_vnnlib(path: PathLike) -> bool:
    return Path(path).name.lower().endswith((".vnnlib", ".vnnlib.gz"))


def load_spec(path: PathLike) -> SpecSet:
    """The specs of a spec, task or VNN-LIB file. A task's data is not opened."""
    if is_vnnlib(path):
        from ouroboros.formats.vnnlib.reader import load_vnnlib

        return load_vnnlib(path)
    from ouroboros.formats.task_file import specs_of
    from ouroboros.formats.toml_file import read_toml

    with place(path):
        return specs_of(read_toml(Path(path)), Path(path).parent)


def load_requirement(path: PathLike) -> SpecSet | Plant | str:
    """Specs, a loop, or the canonical text that `inspect --spec` prints."""
    if is_vnnlib(path):
        return load_spec(path)
    from ouroboros.formats.loop_file import is_loop, plant_of
    from ouroboros.formats.task_file import specs_of
    from ouroboros.formats.toml_file import parse_toml, read_text

    with place(path):
        text = read_text(Path(path))
        if text.lstrip().startswith("{"):
            return text.strip()
        tree = parse_toml(text)
        return plant_of(tree) if is_loop(tree) else specs_of(tree, Path(path).parent)
