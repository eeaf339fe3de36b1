"""The file of a closed loop, in TOML."""

from pathlib import Path

from ouroboros.bundles.model import load
from ouroboros.closed_loop import ClosedLoop, Goal
from ouroboros.errors import InputError, Rejected, place
from ouroboros.files import PathLike
from ouroboros.formats.networks import files_of, load_source
from ouroboros.formats.toml_file import as_table, as_tables, read_toml

_NAMED = ("initial", "rates", "controls", "disturbances", "definitions")
_CONTROLLER = ("network", "period", "inputs", "outputs")


def files_of_loop(path: PathLike) -> list[Path]:
    """Of a file that `load_loop` has read: itself, and those of its controller."""
    return [
        Path(path),
        *files_of(Path(path).parent / read_toml(Path(path))["controller"]["network"]),
    ]


def load_loop(path: PathLike) -> ClosedLoop:
    with place(path):
        keys = ("controller", "goal", *_NAMED)
        tree = as_table(read_toml(Path(path)), keys, needed=keys[:4])
        for key in _NAMED:
            if not isinstance(tree.get(key, {}), dict):
                raise InputError(f"[{key}] must be a table of names")
        goals = []
        for number, table in enumerate(as_tables(tree.pop("goal")), 1):
            with place(f"goal {number}"):
                goals.append(Goal(**as_table(table, ("name", "at", "during", "then"), ["then"])))
        with place("[controller]"):
            controller = as_table(tree.pop("controller"), _CONTROLLER, needed=_CONTROLLER)
            if not isinstance(name := controller.pop("network"), str):
                raise InputError("'network' must be the path of a file")
            file = Path(path).parent / name
            try:
                network = load(file) if file.suffix.lower() == ".ouro" else load_source(file)
            except Rejected as rejection:
                raise InputError(f"{file}: {rejection}") from None
        return ClosedLoop(network, goals=goals, **controller, **tree)
