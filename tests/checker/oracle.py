"""Looks for a failure of a bundle's specs by trying points, and judges them in exact rationals.

It shares nothing with the checker or the verifier, not even the reading of the spec. Whole inputs
are tried in full, so over those it decides; real ones are tried on a grid.
"""

import itertools
import json
import math
from fractions import Fraction
from functools import partial
from operator import ge, gt, le, lt

import numpy as np
from checker.forging import parts

from ouroboros import Network
from ouroboros.graph.sparse import from_tuple

_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge}
_STEPS = 24


def failure(file: bytes) -> str | None:
    found = parts(file)
    network = partial(integer_outputs, found) if found["arithmetic"] == "int" else _network(found)
    tree = json.loads(found["spec"], parse_float=Fraction, parse_int=Fraction)
    integer = {each["name"]: each["integer"] for each in tree["inputs"]}
    domain = {each["name"]: each["range"] for each in tree["inputs"]}
    judges = {"reachability": _reachability, "monotonicity": _monotonicity, "probability": _share}
    for spec in (each for given in tree["specs"] for each in _without_table(given, domain)):
        for when in spec["when"]:
            axes = {name: _axis(*ends, integer[name]) for name, ends in (domain | when).items()}
            rows = network(np.array(list(itertools.product(*axes.values())), float))
            if not np.isfinite(rows).all():
                return "an output is not finite"
            assert spec["kind"] != "probability" or all(integer.values())
            outputs = [
                dict(zip(tree["outputs"], map(Fraction, row), strict=True)) for row in rows.tolist()
            ]
            if fault := judges[spec["kind"]](spec, axes, outputs):
                return fault
    return None


def _nodes(found: dict) -> list[dict]:
    return json.loads(found["layers" if found["version"] == "1" else "graph"])


def _network(found: dict) -> Network:
    layers = [
        from_tuple(
            (
                found.get(f"layer.{k}.weight"),
                found.get(f"layer.{k}.bias", np.zeros(len(found.get(f"layer.{k}.columns", ())))),
                layer["activation"],
                found.get(f"layer.{k}.activation", ()),
                layer.get("sources", ()),
                layer.get("op", "dense"),
                found.get(f"layer.{k}.columns"),
            )
        )
        for k, layer in enumerate(_nodes(found))
    ]
    return Network(layers, found["centre"])


def integer_outputs(found: dict, rows):
    """As docs/guide/integers.md says, in unbounded integers. What would overflow is infinite."""
    whole = [each["integer"] for each in json.loads(found["spec"])["inputs"]]
    rows = np.where(whole, rows, np.asarray(rows, np.float32)).tolist()
    big = {name: part.astype(object) for name, part in found.items() if not isinstance(part, str)}
    exact = np.array([list(map(Fraction, row)) for row in rows], object)
    fixed = (exact * 2 ** big["input.bits"] + Fraction(1, 2)) // 1
    values = (fixed - big["centre"]) >> big["input.shift"]
    overflow = False
    for k, layer in enumerate(_nodes(found)):
        weight, bias = big[f"layer.{k}.weight"], big[f"layer.{k}.bias"]
        overflow |= (abs(values) @ abs(weight.T) + abs(bias)).max() >= 2**63
        values = (values @ weight.T + bias) >> big["layer.shift"][k]
        values = np.maximum(values, 0) if layer["activation"] == "relu" else values
    overflow |= abs(values).max() > 2**24
    return values.astype(float) * 2.0 ** -big["output.bits"][0] + (np.inf if overflow else 0)


def _without_table(spec: dict, names) -> list[dict]:
    """A table as one spec for each row."""
    if spec["kind"] != "table":
        return [spec]
    specs = []
    for numbers in map(iter, spec["rows"]):
        when = {name: (next(numbers), next(numbers)) for name in names}
        then = [[claim | {"bound": next(numbers)} for claim in clause] for clause in spec["then"]]
        specs.append(spec | {"kind": "reachability", "when": [when], "then": then})
    return specs


def _axis(low: Fraction, high: Fraction, integer: bool) -> list:
    if integer:
        return list(range(int(low), int(high) + 1))
    return [low + (high - low) * step / _STEPS for step in range(_STEPS + 1)]


def _holds(spec: dict, y: dict) -> bool:
    def met(claim):
        total = sum(factor * y[name] for name, factor in claim["terms"].items())
        return _COMPARISONS[claim["op"]](total, claim["bound"])

    tops = {name for name in y if y[name] == max(y.values())}
    return all(any(map(met, clause)) for clause in spec["then"]) and (
        not spec["class_in"] or tops <= set(spec["class_in"])
    )


def _reachability(spec: dict, axes: dict, outputs: list) -> str | None:
    for point, y in zip(itertools.product(*axes.values()), outputs, strict=True):
        if not _holds(spec, y):
            return f"the claim fails at {point}"
    return None


def _monotonicity(spec: dict, axes: dict, outputs: list) -> str | None:
    values = np.array([y[spec["output"]] for y in outputs]).reshape([*map(len, axes.values())])
    best_before = values
    for k, name in enumerate(axes):
        if name in spec["increasing"]:
            best_before = np.maximum.accumulate(best_before, k)
        elif name in spec["decreasing"]:
            best_before = np.flip(np.maximum.accumulate(np.flip(best_before, k), k), k)
    fall = (best_before - values).max()
    return f"the output falls by {float(fall)}" if fall > spec["tolerance"] else None


def _share(spec: dict, axes: dict, outputs: list) -> str | None:
    good = total = 0
    for values, y in zip(itertools.product(*axes.values()), outputs, strict=True):
        point = dict(zip(axes, values, strict=True))
        weight = math.prod(_weight(histogram, point) for histogram in spec["histograms"])
        total += weight
        good += weight * _holds(spec, y)
    return f"the share is {good} of {total}" if good < spec["at_least"] * total else None


def _weight(histogram: dict, point: dict) -> Fraction:
    cell, numbers = 0, 1
    for name, given in histogram["edges"].items():
        edges = [*given[:-1], given[-1] + 1]
        k = max(k for k, edge in enumerate(edges) if edge <= point[name])
        cell = cell * (len(edges) - 1) + k
        numbers *= edges[k + 1] - edges[k]
    return histogram["weights"][cell] / numbers
