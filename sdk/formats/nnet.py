"""The .nnet text format, for ReLU networks with a linear last layer.

Its header has limits, means and ranges. NNet's own readers apply them, and NeuralVerification.jl
skips them. A file that is written here has means of 0 and ranges of 1, so that both agree.

A header with lines of a lone 0, or that NeuralVerification.jl wrote, gives the layers alone. One
with the last layer size twice, an input more than the layers take, or no mean and range for the
output is read as if the line were right, and the output is then not scaled.

An export has the bundle's domain as its limits, and exact weights. A centre goes into the first
biases, rounded to float64, and into a comment from which it is restored; no verdict depends on that
comment. Another comment has the names. A last ReLU gets an identity layer after it.
"""

import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Floats, to_float32
from ouroboros.errors import InputError, place
from ouroboros.formats.chain import Chain, stated_names
from ouroboros.graph.dense import MAX_WIDTH, Layer
from ouroboros.graph.network import MAX_LAYERS, Network
from ouroboros.graph.source import Source
from ouroboros.specs.ranges import Box, Range

# A comment that tells which centre went into the first biases. No other reader knows it, so no
# verdict depends on it. `load_network` uses it to give back the bits that were exported.
_CENTRE = "// The first biases include this centre:"
_LARGEST = float(np.finfo(np.float32).max)
_MAX_LINES = 1 << 21
_MAX_LINE_LENGTH = 1 << 20


@dataclass(frozen=True)
class _Line:
    number: int
    text: str

    def fault(self, message: str) -> InputError:
        return InputError(f"line {self.number}: {message}")

    def values(self, what: str, count: int | None = None, largest: float = _LARGEST) -> Floats:
        values = []
        for word in self.text.rstrip(", \t").split(","):
            try:
                values.append(float(word))
            except ValueError:
                raise self.fault(
                    f"expected {what}, but {word.strip()[:40]!r} is not a number; "
                    "separate numbers by commas"
                ) from None
            if not abs(values[-1]) <= largest:
                raise self.fault(f"{word.strip()[:40]} is not a finite float32 number")
        if count not in (None, len(values)):
            raise self.fault(f"expected {count} number(s) for {what}, but found {len(values)}")
        return np.array(values)

    def sizes(self, what: str, largest: int, count: int | None = None) -> list[int]:
        values = self.values(what, count).tolist()
        if not all(value.is_integer() and 1 <= value <= largest for value in values):
            raise self.fault(f"{what} must be whole numbers from 1 to the limit of {largest}")
        return [int(value) for value in values]


class _Lines:
    """Those that are neither empty nor comments."""

    def __init__(self, content: bytes) -> None:
        self._file = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")
        self._number = 0
        self.centre: _Line | None = None
        self.comments: list[tuple[str, str]] = []  # Of the form `// key: text`, above the header.
        self.next: _Line | None = None
        self.next = self._read()

    def take(self, what: str) -> _Line:
        if self.next is None:
            raise InputError(f"line {self._number + 1}: expected {what}, but the file ends")
        line, self.next = self.next, self._read()
        return line

    def values(self, what: str, count: int) -> Floats:
        return self.take(what).values(what, count)

    def _read(self) -> _Line | None:
        while text := self._file.readline(_MAX_LINE_LENGTH):
            self._number += 1
            line = _Line(self._number, text.strip())
            if len(text) == _MAX_LINE_LENGTH or self._number > _MAX_LINES:
                raise line.fault("the line or the file is longer than the limit")
            if line.text.startswith(_CENTRE):
                self.centre = _Line(self._number, line.text.removeprefix(_CENTRE))
            elif not line.text.startswith("//"):
                if line.text.strip(", \t"):
                    return line
            elif self.next is None:
                key, _, rest = line.text.lstrip("/ ").partition(":")
                self.comments.append((key, rest))
        return None


def read_nnet(content: bytes, centred: bool = False) -> Source:
    """With `centred`, the copy gets back the centre that an export moved into the biases."""
    try:
        return _read(_Lines(content), centred)
    except UnicodeDecodeError:
        raise InputError(
            "it is not UTF-8 text: save it as UTF-8, or end its name in .gz if it is packed"
        ) from None


def _read(lines: _Lines, centred: bool) -> Source:
    counts = lines.take("the number of layers")
    depth = counts.values("the number of layers")[0]
    if depth not in range(1, MAX_LAYERS + 1):
        raise counts.fault(f"a network has 1 to {MAX_LAYERS} layers, not {depth:g}")
    listed = lines.take("the layer sizes")
    widths = listed.sizes("the layer sizes", MAX_WIDTH)
    if len(widths) != depth + 2 or widths[-1] != widths[-2]:  # Some files repeat the last.
        listed.sizes("the layer sizes", MAX_WIDTH, int(depth) + 1)
    widths = widths[: int(depth) + 1]
    flag, lows, highs, means, ranges = (
        lines.take(what)
        for what in ("the unused flag", "the minima", "the maxima", "the means", "the ranges")
    )
    # Files for NeuralVerification.jl often have a lone 0 on each of these lines.
    spans = set(ranges.values("the ranges").tolist())
    scaled = bool(means.values("the means").any()) or spans not in ({0}, {1})
    by_julia = flag.text == "This line extraneous"
    if by_julia and widths[0] == widths[-1] and lines.next:
        # Its writer, which leaves that mark, gives the size of the output for the input too.
        widths[0] = len(lines.next.values("a row of weights"))

    chain = Chain((1, widths[0]), ["float64"])
    is_filled_in = scaled or (spans == {1} and not by_julia)
    # Some files list an input more than the layers have, and some have nothing for the output.
    stated, count = len(lows.values("the minima", largest=math.inf)), len(means.values("the means"))
    stated = stated if scaled and stated == widths[0] + 1 == count - 1 else widths[0]
    if scaled:
        count = count if count == stated == len(ranges.values("the ranges")) else stated + 1
        mean = np.r_[means.values("the means of the inputs and the output", count), 0][: stated + 1]
        span = np.r_[ranges.values("the ranges of the inputs and the output", count), 1][
            : stated + 1
        ]
        chain.subtract(mean[: widths[0]])
        with place(f"line {ranges.number}"):
            chain.divide(span[: widths[0]])
    limits = _limits(lows, highs, stated, scaled)[: widths[0]] if is_filled_in else []
    for k, (inputs, outputs) in enumerate(pairwise(widths), 1):
        row, bias = f"a row of weights of layer {k}", f"a bias of layer {k}"
        weights = np.array([lines.values(row, inputs) for _ in range(outputs)])
        biases = np.concatenate([lines.values(bias, 1) for _ in range(outputs)])
        if k > 1:
            chain.relu()
        elif centred and lines.centre and not scaled:
            centre = lines.centre.values("the centre", inputs)
            if (restored := _before_export(biases, _products(weights, centre))) is not None:
                chain.subtract(centre)
                biases = restored
        chain.dense(weights, biases)
    if lines.next:
        raise lines.next.fault("the network is complete, but the file goes on")
    if scaled:
        chain.multiply(span[-1])
        chain.add(mean[-1])
    return replace(chain.source(), names=stated_names(lines.comments), limits=limits)


def _limits(lows: _Line, highs: _Line, width: int, scaled: bool) -> list[Range]:
    """In a file that does not scale, a lone 0 stands for no limits."""
    if not scaled and {lows.text.strip(", "), highs.text.strip(", ")} <= {"0", "0.0"}:
        return []
    low = lows.values("the minima", width, math.inf).clip(-_LARGEST, _LARGEST)
    high = highs.values("the maxima", width, math.inf).clip(-_LARGEST, _LARGEST)
    with place(f"lines {lows.number} and {highs.number}"):
        return list(map(Range, low.tolist(), high.tolist()))


def _before_export(biases: Floats, moved: Floats) -> Floats | None:
    """The float32 biases from which an export took `moved`; None if there were none such."""
    restored = to_float32(biases + moved).astype(np.float64)
    fits = np.abs(restored - moved - biases) <= 2.0**-50 * (np.abs(biases) + np.abs(moved))
    return restored if fits.all() else None


def _products(weights: Floats, centre: Floats) -> Floats:
    """weights @ centre. For float32 numbers, it is rounded only once."""
    return np.array([math.fsum((row * centre).tolist()) for row in weights])


def write_nnet(network: Network, domain: Box | None, names: Mapping[str, Sequence[str]]) -> bytes:
    """Each list of `names` becomes a comment."""
    layers = list(network.chain("a network in .nnet"))
    if layers[-1].activation == "relu":
        layers.append(Layer(np.eye(network.widths[-1]), np.zeros(network.widths[-1])))
    for k, layer in enumerate(layers, 1):
        if layer.activation != ("relu" if k < len(layers) else "linear"):
            raise InputError(
                f".nnet holds only hidden layers with ReLU, and a last one with ReLU or nothing, "
                f"but layer {k} of {len(network.layers)} is {layer.activation}; export to ONNX"
            )
    widths = [network.widths[0], *(len(layer.bias) for layer in layers)]
    centre = network.centre.astype(np.float64)
    limits = [(-_LARGEST, _LARGEST)] * len(centre)
    if domain is not None:
        ends = np.array([[float(side.low), float(side.high)] for side in domain.values()])
        # A proof covers the ends after their conversion to float32, too.
        both = np.hstack([ends, to_float32(ends)]).clip(-_LARGEST, _LARGEST)
        limits = list(zip(both.min(axis=1).tolist(), both.max(axis=1).tolist(), strict=True))

    lines = ["// Written by Ouroboros."]
    lines += [f"// {key}: {json.dumps(list(listed))}" for key, listed in names.items()]
    if centre.any():
        lines.append(f"{_CENTRE} {_row(centre.tolist())}")
    lines += [_row([len(layers), widths[0], widths[-1], max(widths)]), _row(widths), "0,"]
    lines += [_row(low for low, _ in limits), _row(high for _, high in limits)]
    lines += [_row([0.0] * (widths[0] + 1)), _row([1.0] * (widths[0] + 1))]
    for k, layer in enumerate(layers):
        weights, biases = layer.weight.astype(np.float64), layer.bias.astype(np.float64)
        if k == 0 and centre.any():
            biases -= _products(weights, centre)
            if np.abs(biases).max() > _LARGEST:
                raise InputError("the centre does not fit into the first biases; export to ONNX")
        lines += [_row(row.tolist()) for row in weights]
        lines += [_row([bias]) for bias in biases.tolist()]
    return "".join(f"{line}\n" for line in lines).encode()


def _row(values: Iterable[float]) -> str:
    """With the digits that give the same number to a reader of float64, and one of float32."""
    return "".join(f"{value!r}," for value in values)
