"""Atheris's targets: python -m fuzz.parsers NAME [libFuzzer's arguments].

A parser may refuse its input with InputError. Any other exception is a fault, and so is a spec
that its canonical text does not give back.
"""

import gc
import inspect
import random
import re
import struct
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
from fuzz.seeds import EDGES

from ouroboros import InputError, Reachability, SpecSet, load_spec, load_task
from ouroboros.formats.allocation_trace import read_traces
from ouroboros.formats.fio_log import read_fio_log
from ouroboros.formats.nnet import read_nnet, write_nnet
from ouroboros.formats.onnx.reader import read_onnx
from ouroboros.formats.onnx.schema import decode
from ouroboros.formats.onnx.steps import STEPS
from ouroboros.formats.onnx.writer import write_onnx
from ouroboros.formats.specs import load_requirement
from ouroboros.formats.tables.index_keys import index_keys
from ouroboros.formats.tables.reader import read_table
from ouroboros.formats.vnnlib.reader import read_plainly
from ouroboros.formats.vnnlib.syntax import without_remarks
from ouroboros.formats.vnnlib.version2 import is_version_2
from ouroboros.graph.deviation import covering
from ouroboros.graph.tolerance import implies
from ouroboros.recipes import draft_task, load_rules
from ouroboros.specs.expressions import named, parse, parse_clauses
from ouroboros.specs.loop_text import loop_sentences
from ouroboros.specs.plant import Plant
from ouroboros.specs.text import from_text, to_text

SCOPE = {name: named(name) for name in "abxy"}


def survives(specs):
    text = to_text(specs)
    try:
        assert to_text(from_text(text)) == text
    except InputError as error:
        raise AssertionError(text) from error


def saved(data, name):
    Path(name).write_bytes(data)
    return Path(name)


def spec(data):
    path = saved(data, "spec.toml")
    survives(load_spec(path))
    load_task(path)


def loop(data):
    """The checker must read whatever a loop file becomes."""
    plant = load_requirement(saved(data, "loop.toml"))
    if isinstance(plant, Plant):
        inputs = {f"input {k}": (0, 1) for k in range(len(plant.inputs))}
        survives(specs := SpecSet(inputs, plant.outputs, [], loops=[plant]))
        assert implies(specs, to_text(specs))
        loop_sentences(plant.discrete, list(inputs), plant.outputs)


def expression(data):
    text = data.decode(errors="replace")
    with suppress(InputError):
        survives(SpecSet({"u": (0, 1)}, list(SCOPE), [Reachability(text)]))
    with suppress(InputError):
        parse(text, SCOPE)
    parse_clauses(text, SCOPE)


def vnnlib(data):
    """The fast reader must agree with the plain one."""
    path = saved(data, "spec.vnnlib")
    specs = load_spec(path)
    survives(specs)
    if is_version_2(text := without_remarks(path.read_text(encoding="utf-8-sig"))):
        return
    try:
        plain = read_plainly(text)
    except InputError as error:
        raise AssertionError("only the fast reader takes it") from error
    assert to_text(plain) == to_text(specs)


def nnet(data):
    network = read_nnet(data, centred=True).network
    write_nnet(network, None, {})


def onnx(data):
    source = read_onnx(data, Path()).source
    network = covering(source, rounds=True)
    write_onnx(network, {})
    network([[0.5] * network.widths[0]])


def table(data):
    """What `init` drafts from a table must be a task."""
    path = saved(data, "rows.csv")
    with suppress(InputError):
        read_table(path, ["a", "y"])
    text = draft_task(path, "y")
    try:
        load_task(saved(text.encode(), "task.toml"))
    except InputError as error:
        raise AssertionError(text) from error


def keys(data):
    for key_type in ("uint64", "int64", "float64", "text"):
        for name in ("keys.txt", "keys.npy"):
            with suppress(InputError):
                index_keys(saved(data, name), key_type)


def logs(data):
    for read in (read_traces, read_fio_log, load_rules):
        with suppress(InputError):
            read(saved(data, "some.log"))


def mutate_graph(data, dice):
    """One node's type, input or attribute, or one number of a shape or a constant."""
    graph = (model := decode(data)).graph
    node, other = dice.choice(graph.node), dice.choice(graph.node)
    whole = dice.choice([0, 1, -1, 2, 3, 5, -7, 4097, 2**31, -(2**63)])
    lists = [each.ints for each in node.attribute] + [each.dims for each in graph.initializer]
    way = dice.randrange(6)
    if way == 0:
        node.op_type = dice.choice(sorted(STEPS)).removeprefix("ai.onnx.ml.")
    elif way == 1:
        node.input[dice.randrange(len(node.input))] = dice.choice([*other.input, *other.output, ""])
    elif way == 2:
        dice.choice(node.attribute).i = whole
    elif way == 3:
        (picked := dice.choice(lists))[dice.randrange(len(picked))] = whole
    elif way == 4:
        dice.choice(graph.input[0].type.tensor_type.shape.dim).dim_value = whole
    else:
        tensor = dice.choice(graph.initializer)
        number = (
            struct.pack("<q", whole)
            if tensor.data_type == 7
            else struct.pack("<f", float(dice.choice(["0", "nan", "inf", "3e38", "1e-44", "-1"])))
        )
        tensor.raw_data = tensor.raw_data[: -len(number)] + number
    return model.SerializeToString()


def mutate(data, most, seed):
    """Half of the time by whole tokens or lines, so that the syntax often survives."""
    dice = random.Random(seed)
    with suppress(InputError, IndexError, ValueError):
        if dice.random() < 0.9:
            return mutate_graph(data, dice)[:most]
    pattern = dice.choice([rb'"[^"\n]*"|\[[^][\n]*\]|[\w.-]+', rb"[\w.-]+|[<>=]+", rb".*\n"])
    found = list(re.finditer(pattern, data))
    if not found or dice.random() < 0.5:
        return atheris.Mutate(data, most)
    old, other = dice.choice(found), dice.choice(found)[0]
    new = dice.choice([other, other, old[0] + other, b"", dice.choice(EDGES), dice.choice(EDGES)])
    return (data[: old.start()] + new + data[old.end() :])[:most]


def is_ours(function):
    return str(function.__module__).startswith("ouroboros") and "<" not in function.__qualname__


def main(name, *arguments):
    target = globals()[name]

    def one(data):
        with suppress(InputError):
            target(data)

    # Atheris's import hook does not see the modules of an editable install.
    own = (each for each in filter(inspect.isfunction, gc.get_objects()) if is_ours(each))
    for function in sorted(own, key=lambda each: (each.__module__, each.__qualname__)):
        atheris.instrument_func(function)
    warnings.simplefilter("error")
    atheris.Setup([name, *arguments], one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
