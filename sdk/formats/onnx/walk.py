"""Goes through the nodes of an ONNX graph, and keeps what each of its tensors is."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.formats.chain import Chain, unsupported
from ouroboros.formats.onnx.constants import EVALUATORS, MOVES, RESHAPES, Node, split
from ouroboros.formats.onnx.doubts import allowance, doubt_of
from ouroboros.formats.onnx.patterns import Form, as_a_curve, form_of, without_thresholds
from ouroboros.formats.onnx.steps import (
    ANY_SIDE,
    ATTRIBUTES,
    COMPARISONS,
    DEFAULTS,
    STEPS,
    TRAINING,
)
from ouroboros.formats.onnx.tensors import (
    STRING,
    Message,
    Tensor,
    element_type,
    read_attribute,
    read_tensor,
)
from ouroboros.graph.source import Source

_MAX_CONSTANT_BYTES = 1 << 30
_STANDARD = ("", "ai.onnx")
_OWN_RULE = ("Shape", "Split", "Erf", "ArgMax", "ArgMin", "ai.onnx.ml.ZipMap")
_KEEP_A_LABEL = (*RESHAPES, "Cast", "Gather", "ai.onnx.ml.ArrayFeatureExtractor")


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]
    element: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class _Flow:
    """A tensor that depends on the input. It is given as the output `name`."""

    name: str
    chain: Chain
    shape: tuple[int, ...]
    element: np.dtype[Any]
    form: Form | None = None
    fault: str = ""  # Why it cannot be used, unless it is part of a GELU.


@dataclass(frozen=True, eq=False)
class _Label:
    """The class with the highest or lowest of these scores; or, with none, what comes of one."""

    scores: _Flow | None
    where: str


_Value: TypeAlias = Tensor | _Flow | _Label


def _needed(graph: Message, outputs: Sequence[str]) -> list[tuple[int, Message]]:
    """The nodes that an output depends on, with their positions."""
    wanted, needed = set(outputs), []
    for position, node in reversed(list(enumerate(without_thresholds(graph.node)))):
        if wanted.intersection(filter(None, node.output)):
            wanted.update(node.input)
            needed.append((position, node))
    return needed[::-1]


class Walk:
    def __init__(
        self,
        model: Message,
        folder: Path,
        inputs: Sequence[Input],
        outputs: Sequence[str],
        rows: int,
        may_be_a_batch: bool,
    ) -> None:
        self._wanted, self._folder = outputs, folder
        versions = [each.version for each in model.opset_import if each.domain in _STANDARD]
        self._opset = min(versions, default=1)
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        if len(self._stored) != len(model.graph.initializer):
            raise InputError("two of the graph's weights have the same name")
        self._values: dict[str, _Value] = {}
        self._doubts: dict[str, Floats] = {}
        self._bytes = 0
        self._nodes = _needed(model.graph, outputs)
        self._readers = (
            Counter(  # Of values, and not only of a shape or a type.
                name
                for _, node in self._nodes
                for name in node.input[: {"Shape": 0, "CastLike": 1}.get(node.op_type)]
            )
            + Counter(outputs)
        )

        widths = [math.prod(each.shape) // rows for each in inputs]
        types = {each.element.name for each in inputs if each.element.kind == "f"} or {"float32"}
        whole = Chain(inputs[0].shape if len(inputs) == 1 else (rows, sum(widths)), types, rows)
        whole.may_be_a_batch, self._built = may_be_a_batch, whole.built
        for each, end, width in zip(inputs, np.cumsum(widths), widths, strict=True):
            chain = whole
            if len(inputs) > 1:
                chain = whole.of(whole.numbers()[:, end - width : end].reshape(each.shape))
            self._values[each.name] = _Flow(each.name, chain, each.shape, each.element)

    def source(self) -> tuple[Source, list[str]]:
        """With the names of the tensors that it gives."""
        for position, node in self._nodes:
            kind = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
            where = f"node {node.name!r}" if node.name else f"node {position + 1}"
            self._built.place = where = f"{where} ({str(kind)[:100]})"
            try:
                with np.errstate(all="ignore"):  # The chain refuses what is not finite.
                    self._visit(node, kind)
            except InputError as error:
                raise type(error)(f"{where}: {error}") from None
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                raise InputError(f"{where}: it is malformed: {error}") from None
        self._built.place = "the output"
        flows = self._outputs()
        chain = flows[0].chain
        if len(flows) > 1:
            parts = [each.chain.numbers().reshape(chain.rows, -1) for each in flows]
            chain = chain.of(np.concatenate(parts, axis=1))
        return chain.source(), [each.name for each in flows]

    def _outputs(self) -> list[_Flow]:
        """A label gives way to its scores, unless an output has those or their probabilities.
        What is computed from a label is left out, if no other output comes after it."""
        given = [(name, self._values.get(name)) for name in self._wanted]
        while len(given) > 1 and isinstance(last := given[-1][1], _Label) and not last.scores:
            given.pop()
        own, flows = [value for _, value in given if isinstance(value, _Flow)], []
        for name, value in given:
            if isinstance(value, _Label):
                if not value.scores:
                    raise InputError(
                        f"the output {name!r} is computed from the indices of {value.where}"
                    )
                flows += [value.scores] * (
                    not any(self._scales(value.scores, each) for each in own)
                )
            elif not isinstance(value, _Flow):
                raise InputError(f"the output {name!r} is not computed from the input's values")
            else:
                flows.append(value)
        if fault := next((each.fault for each in flows if each.fault), ""):
            raise InputError(fault)
        return flows

    def _scales(self, scores: _Flow, output: _Flow) -> bool:
        """Whether the output is as wide as the scores, and is computed from them."""
        wanted = {output.name}
        for _, node in reversed(self._nodes):
            wanted.update(node.input if wanted.intersection(node.output) else ())
        return scores.name in wanted and math.prod(scores.shape) == math.prod(output.shape)

    def _visit(self, node: Message, kind: str) -> None:
        inputs = [self._value(name) if name else None for name in node.input]
        if twice := next(
            (n for n in node.output if n and (n in self._values or n in self._stored)), ""
        ):
            raise InputError(f"its output {twice!r} is defined twice")
        if label := next((each for each in inputs if isinstance(each, _Label)), None):
            keeps = kind in _KEEP_A_LABEL and not any(isinstance(each, _Flow) for each in inputs)
            return self._values.update(
                dict.fromkeys(node.output, label if keeps else replace(label, scores=None))
            )
        if not (kind in STEPS or kind in EVALUATORS or kind in _OWN_RULE):
            raise unsupported()
        attributes = {}
        for each in node.attribute:
            if (is_known := each.name in ATTRIBUTES.get(kind, ())) or (kind, each.name) in DEFAULTS:
                attributes[each.name] = read_attribute(each, self._folder)
            if not is_known and attributes.get(each.name) != DEFAULTS.get((kind, each.name), ...):
                raise InputError(f"its attribute {each.name!r} is not supported")

        output, *more = node.output
        if kind == "Shape" and isinstance(inputs[0], _Flow | np.ndarray):
            part = slice(attributes.get("start"), attributes.get("end"))
            return self._define(output, np.array(inputs[0].shape[part], np.int64))
        if kind == "CastLike" and isinstance(inputs[1], _Flow):
            inputs[1] = np.zeros((), inputs[1].element)
        flows = {k: each for k, each in enumerate(inputs) if isinstance(each, _Flow)}
        constants = [each if isinstance(each, np.ndarray) else None for each in inputs]
        doubts = {k: self._doubts[n] for k, n in enumerate(node.input) if n in self._doubts}
        seen = Node(kind, constants, attributes, self._opset, outputs=len(node.output))
        if kind == "CastLike" and flows:
            seen = replace(
                seen,
                kind="Cast",
                attributes={"to": {"float32": 1, "float64": 11}.get(seen.constant(1).dtype.name)},
            )
        if kind == "BatchNormalization" and any(more):
            raise InputError(TRAINING)
        if flows:
            return self._flow(node, seen, flows, doubts)
        if kind == "Split" and not doubts:
            for name, part_of_it in zip(node.output, split(seen), strict=True):
                self._define(name, part_of_it)
            return None
        if kind not in EVALUATORS:
            raise InputError("it is supported only on values that come from the input")
        self._define(output, result := np.asarray(EVALUATORS[kind](seen)))
        if (doubt := doubt_of(seen, result, doubts)) is not None:
            self._doubts[output] = doubt

    def _flow(
        self, node: Message, seen: Node, flows: dict[int, _Flow], doubts: dict[int, Floats]
    ) -> None:
        kind, (output, *more), first = seen.kind, node.output, flows[min(flows)]
        if kind not in STEPS and kind not in _OWN_RULE:
            raise InputError("it is supported only on constants and shapes")
        if 0 not in flows and kind not in ANY_SIDE:
            raise InputError(f"its input {min(flows) + 1} must be a constant")
        _confirm_elements(kind, flows)
        if kind in ("ArgMax", "ArgMin"):
            if first.shape[seen.attributes.get("axis", 0)] != first.chain.width:
                raise InputError("it must pick one of all the values of a row")
            scores = replace(first, chain=self._chain_from(node.input[0]))
            self._values[output] = _Label(scores, self._built.place)
            return None
        forms = {k: self._form_of(node.input[k]) for k in flows}
        form = None if doubts else form_of(seen, forms)
        chains = {k: self._chain_from(node.input[k]) for k in flows}
        chain, fault = chains[min(chains)], next((f.fault for f in flows.values() if f.fault), "")
        if kind == "Erf":
            fault = fault or f"{self._built.place}: this type of node is supported only in a GELU"
        if kind == "Split":
            parts = split(
                replace(
                    seen,
                    inputs=[chain.numbers(), *seen.inputs[1:]],
                    chains=dict.fromkeys(flows.keys() - {0}, chain),
                )
            )
            for name, part in zip(node.output, parts, strict=True):
                self._values[name] = _Flow(
                    name, chain.of(part), part.shape, first.element, None, fault
                )
            return None
        if form and (curve := as_a_curve(form)):
            curve.reshape(
                np.broadcast_shapes(
                    *(each.shape for each in (*flows.values(), *seen.inputs) if each is not None)
                )
            )
            chain, form, fault = curve, None, ""
        elif kind in STEPS:
            seen = replace(seen, chains=chains)
            self._built.doubt = allowance(seen, doubts)
            STEPS[kind](chain, seen)
            self._built.doubt = 0, 0.0

        element = element_type(seen.attributes["to"]) if kind == "Cast" else first.element
        if kind in COMPARISONS:
            element = np.dtype(np.bool_)
        elif kind == "Where" and 0 in flows:
            element = seen.constant(1).dtype
        elif kind.startswith("ai.onnx.ml.") and kind not in (*MOVES, "ai.onnx.ml.Imputer"):
            element = np.dtype(np.float32)
        if kind == "ai.onnx.ml.LinearClassifier":
            flow = self._values[more[0]] = _Flow(more[0], chain, chain.shape, element, None, fault)
            self._values[output] = _Label(replace(flow, chain=chain.branch()), self._built.place)
            return None
        name = first.name if kind in ("ai.onnx.ml.ZipMap", "Identity") else output
        self._values[output] = _Flow(name, chain, chain.shape, element, form, fault)
        self._values |= dict.fromkeys(
            more if kind in ("TopK", "MaxPool") else (), _Label(None, self._built.place)
        )

    def _form_of(self, name: str) -> Form | None:
        """One starts at each tensor that several nodes read."""
        flow = self._values[name]
        assert isinstance(flow, _Flow)
        return (
            Form(flow.chain, {1: 1.0}) if self._readers[name] > 1 and not flow.fault else flow.form
        )

    def _chain_from(self, name: str) -> Chain:
        flow = self._values[name]
        assert isinstance(flow, _Flow)
        return flow.chain.branch() if self._readers[name] > 1 else flow.chain

    def _value(self, name: str) -> _Value:
        if name not in self._values:
            if name not in self._stored:
                raise InputError(f"its input {name!r} is not a weight or an earlier node's result")
            if (tensor := self._stored[name]).data_type == STRING:  # The names of classes.
                return np.zeros(0, np.str_)
            self._define(name, read_tensor(tensor, self._folder))
        return self._values[name]

    def _define(self, name: str, constant: Tensor) -> None:
        self._bytes += constant.nbytes
        if self._bytes > _MAX_CONSTANT_BYTES:
            raise InputError(f"the constants exceed the limit of {_MAX_CONSTANT_BYTES >> 20} MiB")
        self._values[name] = constant


def _confirm_elements(kind: str, flows: dict[int, _Flow]) -> None:
    for position, flow in flows.items():
        if kind in ("Cast", *RESHAPES):
            continue
        if (flow.element.kind == "b") != (kind == "Where" and position == 0):
            raise InputError("a comparison must go into a Where or a Cast, and a Where needs one")
        if flow.element.kind == "i" and kind not in (*MOVES, "Split", "ai.onnx.ml.Scaler"):
            raise InputError("it computes with integers; cast them to float32 first")
