"""Atheris's targets: python -m fuzz.parsers NAME [libFuzzer's arguments].

A parser may refuse its input with InputError. Any other exception is a fault, and so is a spec
that its canonical text does not give back.
"""

import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ouroboros"]):
    from ouroboros import InputError, Reachability, SpecSet, load_spec, load_task
    from ouroboros.expressions import named, parse, parse_margins
    from ouroboros.formats.nnet import read_nnet, write_nnet
    from ouroboros.formats.vnnlib import read_plainly
    from ouroboros.formats.vnnlib_syntax import without_remarks
    from ouroboros.spec_text import from_text, to_text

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
    network = read_nnet(data)
    write_nnet(network, None, {})


def main(name, *arguments):
    target = {"spec": spec, "expression": expression, "vnnlib": vnnlib, "nnet": nnet}[name]

    def one(data):
        with suppress(InputError):
            target(data)

    warnings.simplefilter("error")
    atheris.Setup([name, *arguments], one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
