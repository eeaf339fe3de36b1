"""Specs from a file, in TOML or VNN-LIB. Each format is imported when it is used."""

from pathlib import Path

from ouroboros.errors import place
from ouroboros.files import PathLike
from ouroboros.specs.spec_set import SpecSet


def is_vnnlib(path: PathLike) -> bool:
    return Path(path).name.lower().endswith((".vnnlib", ".vnnlib.gz"))


def load_spec(path: PathLike) -> SpecSet:
    """The specs of a spec, task or VNN-LIB file. A task's data is not opened."""
    if is_vnnlib(path):
        from ouroboros.formats.vnnlib.reader import load_vnnlib

        return load_vnnlib(path)
    from ouroboros.formats.task_file import parse_specs
    from ouroboros.formats.toml_file import read_text

    with place(path):
        return parse_specs(read_text(Path(path)))


def load_requirement(path: PathLike) -> SpecSet | str:
    """Specs, or the canonical text that `inspect --spec` prints."""
    if is_vnnlib(path):
        return load_spec(path)
    from ouroboros.formats.task_file import parse_specs
    from ouroboros.formats.toml_file import read_text

    with place(path):
        text = read_text(Path(path))
        return text.strip() if text.lstrip().startswith("{") else parse_specs(text)
