"""Atheris's targets: python -m fuzz.parsers NAME [libFuzzer's arguments].

A parser may refuse its input with InputError. Any other exception is a fault, and so is a spec
that its canonical text does not give back.
"""

import gc
import inspect
import random
import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
from fuzz.seeds import EDGES

from ouroboros import InputError, Reachability, SpecSet, load_spec, load_task
from ouroboros.formats.nnet import read_nnet, write_nnet
from ouroboros.formats.vnnlib.reader import read_plainly
from ouroboros.formats.vnnlib.syntax import without_remarks
from ouroboros.specs.expressions import named, parse, parse_margins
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


def expression(data):
    text = data.decode(errors="replace")
    with suppress(InputError):
        survives(SpecSet({"u": (0, 1)}, list(SCOPE), [Reachability(text)]))
    with suppress(InputError):
        parse(text, SCOPE)
    parse_margins(text, SCOPE)


def vnnlib(data):
    """The fast reader must agree with the plain one."""
    path = saved(data, "spec.vnnlib")
    specs = load_spec(path)
    survives(specs)
    try:
        plain = read_plainly(without_remarks(path.read_text(encoding="utf-8-sig"))).specs()
    except InputError as error:
        raise AssertionError("only the fast reader takes it") from error
    assert to_text(plain) == to_text(specs)


def nnet(data):
    network = read_nnet(data, centred=True).network
    write_nnet(network, None, {})


def mutate(data, most, seed):
    """Half of the time by whole tokens or lines, so that the syntax often survives."""
    dice = random.Random(seed)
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
    target = {"spec": spec, "expression": expression, "vnnlib": vnnlib, "nnet": nnet}[name]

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
