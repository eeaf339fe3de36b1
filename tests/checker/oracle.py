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
    judges |= {"sensitivity": _sensitivity, "relation": _relation}
    for spec in (each for given in tree["specs"] for each in _without_table(given, domain)):
        spec = spec | {"domain": tree.get("assume", []), "assume": spec.get("assume", [])}
        for when in spec["when"]:
            axes = {name: _axis(*ends, integer[name]) for name, ends in (domain | when).items()}
            grid = list(itertools.product(*axes.values()))
            rows = network(np.array(grid, float))
            if not np.isfinite(rows).all():
                return "an output is not finite"
            assert spec["kind"] != "probability" or all(integer.values())
            points = [dict(zip(axes, each, strict=True)) for each in grid]
            outputs = [
                dict(zip(tree["outputs"], map(Fraction, row), strict=True)) for row in rows.tolist()
            ]
            if fault := judges[spec["kind"]](spec, axes, list(zip(points, outputs, strict=True))):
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


def _met(claim: dict, values: dict) -> bool:
    total = sum(factor * values[name] for name, factor in claim["terms"].items())
    return _COMPARISONS[claim["op"]](total, claim["bound"])


def _assumed(spec: dict, x: dict, keys=("domain", "assume")) -> bool:
    return all(_met(claim, x) for key in keys for claim in spec[key])


def _holds(spec: dict, x: dict, y: dict) -> bool:
    tops = {name for name in y if y[name] == max(y.values())}
    return all(any(_met(claim, x | y) for claim in clause) for clause in spec["then"]) and (
        not spec["class_in"] or tops <= set(spec["class_in"])
    )


def _reachability(spec: dict, axes: dict, runs: list) -> str | None:
    for x, y in runs:
        if _assumed(spec, x) and not _holds(spec, x, y):
            return f"the claim fails at {x}"
    return None


def _measured(spec: dict, axes: dict, runs: list):
    """On the grid: the output or the sum of outputs; and where the assumptions hold."""
    terms, shape = spec.get("outputs") or {spec["output"]: 1}, [*map(len, axes.values())]
    values = np.array([sum(factor * y[name] for name, factor in terms.items()) for _, y in runs])
    return values.reshape(shape), np.reshape([_assumed(spec, x) for x, _ in runs], shape)


def _monotonicity(spec: dict, axes: dict, runs: list) -> str | None:
    values, assumed = _measured(spec, axes, runs)
    best_before = np.where(assumed, values, values.min())
    for k, name in enumerate(axes):
        if name in spec["increasing"]:
            best_before = np.maximum.accumulate(best_before, k)
        elif name in spec["decreasing"]:
            best_before = np.flip(np.maximum.accumulate(np.flip(best_before, k), k), k)
    fall = (best_before - values)[assumed].max(initial=0)
    return f"the output falls by {float(fall)}" if fall > spec["tolerance"] else None


def _sensitivity(spec: dict, axes: dict, runs: list) -> str | None:
    values, assumed = _measured(spec, axes, runs)
    best_near = np.where(assumed, values, values.min())
    for k, (name, axis) in enumerate(axes.items()):
        most = spec["within"].get(name, 0)
        near = [[most is None or abs(a - b) <= most for b in axis] for a in axis]
        best_near = np.stack([best_near.compress(each, k).max(axis=k) for each in near], k)
    move = (best_near - values)[assumed].max(initial=0)
    return f"the output moves by {float(move)}" if move > spec["at_most"] else None


def _relation(spec: dict, axes: dict, runs: list) -> str | None:
    def can_move(name, change):
        least, most = spec["moves"].get(name, (0, 0))
        return (least is None or change >= least) and (most is None or change <= most)

    def met(claim, first, second):
        rest = sum(factor * second[name] for name, factor in claim.get("second", {}).items())
        return _met(claim | {"bound": claim["bound"] - rest}, first)

    inside = [x | y for x, y in runs if _assumed(spec, x, ["domain"])]
    for both in itertools.product(inside, repeat=2):
        moves = all(can_move(name, both[1][name] - both[0][name]) for name in axes)
        holds = (any(met(claim, *both) for claim in clause) for clause in spec["then"])
        if moves and all(met(claim, *both) for claim in spec["assume"]) and not all(holds):
            return f"the claim fails at {both}"
    return None


def _share(spec: dict, axes: dict, runs: list) -> str | None:
    good = total = 0
    for x, y in runs:
        weight = _assumed(spec, x) * math.prod(_weight(each, x) for each in spec["histograms"])
        total += weight
        good += weight * _holds(spec, x, y)
    return f"the share is {good} of {total}" if good < spec["at_least"] * total else None


def _weight(histogram: dict, point: dict) -> Fraction:
    cell, numbers = 0, 1
    for name, given in histogram["edges"].items():
        edges = [*given[:-1], given[-1] + 1]
        k = max(k for k, edge in enumerate(edges) if edge <= point[name])
        cell = cell * (len(edges) - 1) + k
        numbers *= edges[k + 1] - edges[k]
    return histogram["weights"][cell] / numbers
