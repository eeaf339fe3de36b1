"""Spec and task files, in TOML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ouroboros.errors import InputError, choice, place
from ouroboros.files import PathLike
from ouroboros.formats.loop_file import is_loop, plant_of
from ouroboros.formats.tables.table import OPTIONS, TableFile
from ouroboros.formats.toml_file import as_table, as_tables, read_toml
from ouroboros.specs.ball import Ball
from ouroboros.specs.form import Spec
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.kinds import Monotonicity, Probability, Reachability, Sensitivity
from ouroboros.specs.plant import Plant
from ouroboros.specs.ranges import as_box
from ouroboros.specs.spec_set import SpecSet, label
from ouroboros.task import SWITCHES, Task

_TASK_KEYS = {
    "data": ("path", "target", "weight", "columns", "holdout", "shuffle", *OPTIONS),
    "model": ("hidden", "activation", "weights", "knots", "plain", "sparsity", "output_bits"),
    "train": (
        *("objective", "threshold", "positive", "start", "seed", "steps", "learning_rate"),
        *("weight_decay", "device", *SWITCHES),
    ),
}
_SPEC_KEYS = {
    "reachability": ("then", "class_in", "ball"),
    "monotonicity": ("output", "increasing", "decreasing", "tolerance"),
    "sensitivity": ("output", "within", "at_most"),
    "probability": ("then", "class_in", "at_least", "histogram"),
}


def specs_of(tree: Mapping[str, Any], folder: Path) -> SpecSet:
    """Of a spec or task file in that folder."""
    if is_loop(tree):
        raise InputError(
            "this is a loop file: give it to verify-loop, or name it in a spec or task file, "
            'as loop = "FILE"'
        )
    return _specs(_checked(tree), folder)


def load_task(path: PathLike) -> Task:
    with place(path):
        tree = _checked(read_toml(Path(path)))
        specs = _specs(tree, Path(path).parent)
        settings = {key: value for part in _TASK_KEYS for key, value in tree.get(part, {}).items()}
        if "data" not in tree:
            raise InputError("this is only a spec file: a task also needs a [data] table")
        with place("[data]"):
            as_table(tree["data"], _TASK_KEYS["data"], needed=("path", "target"))
            if not isinstance(settings["path"], str):
                raise InputError("'path' must be text")
            data: PathLike = Path(path).parent / settings.pop("path")
            if told := {key: settings.pop(key) for key in OPTIONS if key in settings}:
                data = TableFile(data, **told)
        if isinstance(settings.get("start"), str):
            settings["start"] = Path(path).parent / settings["start"]
        return Task(specs, data, **settings)


def load_histogram(path: PathLike) -> Histogram:
    """A file with the keys of one [[spec.histogram]]."""
    with place(path):
        return _histogram(read_toml(Path(path)))


def _checked(tree: Mapping[str, Any]) -> Mapping[str, Any]:
    as_table(tree, ("outputs", "assume", "loop", "inputs", "spec", *_TASK_KEYS), needed=("inputs",))
    for part, keys in _TASK_KEYS.items():
        with place(f"[{part}]"):
            as_table(tree.get(part, {}), keys)
    return tree


def _specs(tree: Mapping[str, Any], folder: Path) -> SpecSet:
    if "outputs" not in tree:
        raise InputError("the key 'outputs' is missing; it goes above the first [table]")
    if not isinstance(tree["inputs"], dict):
        raise InputError("[inputs] must be a table of names and ranges")
    if _are_claims(tree["inputs"].get("assume")):
        raise InputError("'assume' is inside [inputs]; it goes above the first [table]")
    with place("inputs"):
        inputs = as_box(tree["inputs"], of_domain=True)
    specs = []
    for position, table in enumerate(as_tables(tree.get("spec", []))):
        with place(label(position, isinstance(table, dict) and table.get("name"))):
            specs.append(_spec(table))
    loops = [_plant(name, folder) for name in as_tables(tree.get("loop", []))]
    return SpecSet(inputs, tree["outputs"], specs, assume=tree.get("assume", ()), loops=loops)


def _plant(name: object, folder: Path) -> Plant:
    if not isinstance(name, str):
        raise InputError("'loop' must be the path of a file, or a list of those")
    with place(folder / name):
        return plant_of(read_toml(folder / name))


def _are_claims(value: object) -> bool:
    return isinstance(value, list | str) and any({*str(each)} & {*"<=>"} for each in value)


def _spec(value: object) -> Spec:
    shared = ("name", "kind", "when", "assume")
    of_any_kind = dict.fromkeys(key for keys in (shared, *_SPEC_KEYS.values()) for key in keys)
    table = as_table(value, of_any_kind, needed=("kind",))
    kind = choice("kind", table.pop("kind"), _SPEC_KEYS)
    for key in table:
        if key not in shared + _SPEC_KEYS[kind]:
            raise InputError(f"a {kind} spec takes {', '.join(_SPEC_KEYS[kind])}, and no {key!r}")
    if kind == "reachability":
        if "ball" in table:
            with place("ball"):
                ball_keys = ("centre", "radius", "norm")
                table["ball"] = Ball(**as_table(table["ball"], ball_keys, needed=ball_keys))
        return Reachability(**table)
    if kind == "monotonicity":
        return Monotonicity(**as_table(table, of_any_kind, needed=("output",)))
    if kind == "sensitivity":
        return Sensitivity(**as_table(table, of_any_kind, needed=_SPEC_KEYS[kind]))
    with place("histogram"):
        histograms = list(map(_histogram, as_tables(table.pop("histogram", []))))
    return Probability(histograms=histograms, **as_table(table, of_any_kind, needed=("at_least",)))


def _histogram(value: object) -> Histogram:
    keys = ("edges", "weights")
    return Histogram(**as_table(value, keys, needed=keys))
