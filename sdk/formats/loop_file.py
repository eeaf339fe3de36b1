"""The file of a closed loop, in TOML."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ouroboros.errors import InputError, Rejected, place
from ouroboros.files import PathLike
from ouroboros.formats.toml_file import as_table, as_tables, read_toml
from ouroboros.specs.plant import Goal, Plant

if TYPE_CHECKING:
    from ouroboros.closed_loop import ClosedLoop

_NAMED = ("initial", "rates", "next", "controls", "disturbances", "definitions", "invariant")
_CONTROLLER = ("network", "period", "inputs", "outputs", "domain")
_GOAL = ("name", "at", "during", "always", "then")


def is_loop(tree: Mapping[str, Any]) -> bool:
    return "controller" in tree


def files_of_loop(path: PathLike) -> list[Path]:
    """Of a file that `load_loop` has read: itself, and those of its controller."""
    from ouroboros.formats.networks import files_of

    return [
        Path(path),
        *files_of(Path(path).parent / read_toml(Path(path))["controller"]["network"]),
    ]


def plant_of(tree: Mapping[str, Any]) -> Plant:
    """For a controller that is given in some other way."""
    keys = _keys(tree, needed=("inputs", "outputs"))
    return Plant(**{key: keys[key] for key in keys if key not in ("network", "domain")})


def load_loop(path: PathLike) -> "ClosedLoop":
    from ouroboros.bundles.model import load
    from ouroboros.closed_loop import ClosedLoop
    from ouroboros.formats.networks import load_source

    with place(path):
        keys = _keys(read_toml(Path(path)), needed=("network", "inputs", "outputs"))
        with place("[controller]"):
            if not isinstance(name := keys.pop("network"), str):
                raise InputError("'network' must be the path of a file")
            file = Path(path).parent / name
            try:
                network = load(file) if file.suffix.lower() == ".ouro" else load_source(file)
            except Rejected as rejection:
                raise InputError(f"{file}: {rejection}") from None
        return ClosedLoop(network, **keys)


def _keys(given: Mapping[str, Any], needed: tuple[str, ...]) -> dict[str, Any]:
    keys = ("controller", "goal", *_NAMED)
    tree = as_table(given, keys, needed=keys[:3])
    for key in _NAMED:
        if not isinstance(tree.get(key, {}), dict):
            raise InputError(f"[{key}] must be a table of names")
    goals = []
    for number, table in enumerate(as_tables(tree.pop("goal")), 1):
        with place(f"goal {number}"):
            if isinstance(table, dict) and not isinstance(table.get("always", True), bool):
                raise InputError("write 'always = true', and the claims in 'then'")
            goals.append(Goal(**as_table(table, _GOAL, ["then"])))
    with place("[controller]"):
        return as_table(tree.pop("controller"), _CONTROLLER, needed) | tree | {"goals": goals}
