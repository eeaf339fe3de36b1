"""Reads a torch module by tracing its forward pass."""

import copy
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.formats.building import PADDING
from ouroboros.formats.chain import Chain, unsupported
from ouroboros.formats.torch.steps import (
    LABELS,
    LINEAR,
    MATMUL,
    MOVES,
    RESHAPES,
    REVERSED_STEPS,
    STEPS,
    batch_norm,
    numbers,
)
from ouroboros.graph.curves import CURVES
from ouroboros.graph.source import Source

# These are read through the functions that they call, which also covers their subclasses.
_TRACED = (
    *(nn.Linear, nn.Identity, nn.Flatten, nn.Unflatten, nn.Conv1d, nn.Conv2d),
    *(nn.MaxPool1d, nn.MaxPool2d, nn.AvgPool1d, nn.AvgPool2d, nn.ConstantPad1d, nn.ConstantPad2d),
    *(nn.AdaptiveMaxPool1d, nn.AdaptiveMaxPool2d, nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d),
    *(nn.Softmax, nn.LogSoftmax, nn.LayerNorm, nn.RMSNorm, nn.GroupNorm),
    *(nn.LeakyReLU, nn.PReLU, nn.Hardtanh, nn.ELU, nn.CELU, nn.SELU, nn.GELU, nn.Softplus),
    *(nn.LogSigmoid, nn.Hardsigmoid, nn.Hardswish, nn.Mish, nn.Softsign),
    *(getattr(nn, kind.torch[0]) for kind in CURVES.values() if kind.torch),
    *(nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout),
)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return not isinstance(m, _TRACED) and super().is_leaf_module(m, module_qualified_name)


@contextmanager
def _users_code(failure: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{failure}: {error}") from error


def read_module(module: nn.Module, inputs: int = 0, outputs: int = 0) -> Source:
    """Works on a copy, in eval mode on the CPU. The input has the shape (1, inputs); by default, as
    wide as a first dense layer takes. If its first tensors hold that many `outputs`, the others are
    left out."""
    for name, part in module.named_modules():
        if part._forward_hooks or part._forward_pre_hooks:
            raise InputError(
                f"{_label(name, type(part).__name__)} has a forward hook, which may change what it "
                "computes; remove the hook first"
            )
    with _users_code("cannot copy the module to the CPU"):
        root: nn.Module = nn.Sequential(copy.deepcopy(module)).cpu().eval()
        stored = [each for each in root.state_dict().values() if each.is_floating_point()]
        types = {_type_name(each) for each in stored}
        if types - {"float32", "float64"}:  # No verdict is about this run; it checks the import.
            root.to(torch.float32)
        matrices = (each for each in root.state_dict().values() if each.ndim >= 2)
        element = next(matrices, torch.zeros(())).dtype
    with torch.no_grad():
        with _users_code("forward must take one tensor, and no branch may depend on it"):
            graph = _Tracer().trace(root)
        source = _Walk(root, graph).source(types | {str(element).removeprefix("torch.")}, inputs, outputs)
    if any(node.target in LABELS for node in graph.nodes):
        root = fx.GraphModule(root, _without_labels(graph))

    @torch.no_grad()
    def run(rows: Floats) -> Floats:
        with _users_code(f"the module fails on an input of shape (1, {rows.shape[1]})"):
            given = (_leaves(root(torch.tensor(row[None], dtype=element))) for row in rows)
            whole = [torch.cat([each.double().ravel() for each in own]).numpy() for own in given]
            return np.array(whole)[:, : outputs or None]

    return replace(
        source, runner="torch", runs=[run], curves_stay_in_range=True, batch_matters=True
    )


def _leaves(given: Any) -> list[Any]:
    """Of nested tuples, lists and dicts."""
    if isinstance(given, dict):
        given = list(given.values())
    return (
        [leaf for each in given for leaf in _leaves(each)]
        if isinstance(given, tuple | list)
        else [given]
    )


def _scores(output: fx.Node) -> list[Any]:
    """What it returns. A label gives way to its scores, unless those are returned too."""
    given = _leaves(output.args[0])
    is_label = [isinstance(each, fx.Node) and each.target in LABELS for each in given]
    pairs = zip(given, is_label, strict=True)
    return [
        each.args[0] if label else each
        for each, label in pairs
        if not (label and each.args[0] in given)
    ]


def _without_labels(graph: fx.Graph) -> fx.Graph:
    output = next(iter(reversed(graph.nodes)))
    output.args = (tuple(_scores(output)),)
    return graph


def _type_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _label(path: str, kind: str) -> str:
    return f"layer {path!r} ({kind})" if path else f"the module ({kind})"


class _Walk:
    def __init__(self, root: nn.Module, graph: fx.Graph) -> None:
        self._root, self._nodes = root, list(graph.nodes)
        self._interpreter = fx.Interpreter(root, garbage_collect_values=False, graph=graph)
        # Constants, and for each value that flows, a blank tensor of its shape.
        self._values = self._interpreter.env
        # For what flows: its chain, or several; and the node whose memory it may share.
        self._flows: dict[fx.Node, Any] = {}
        self._memory: dict[fx.Node, fx.Node] = {}

    def source(self, types: set[str], inputs: int, outputs: int) -> Source:
        first, *nodes, output = self._nodes
        for node in nodes:  # The weights come first, since they tell the width of the input.
            if all(each in self._values for each in node.all_input_nodes):
                with self._at(node):
                    self._evaluate(node)
        constants = (each for each in self._values.values() if isinstance(each, torch.Tensor))
        types |= {_type_name(each) for each in constants if each.is_floating_point()}
        chain = Chain((1, self._width(nodes, inputs)), types)
        self._define(first, chain)
        for node in nodes:
            if node not in self._values:
                with self._at(node) as chain.built.place:
                    self._visit(node)
        chains = [
            each
            for given in _scores(output)
            for each in _leaves(self._flows.get(given) if isinstance(given, fx.Node) else None)
        ]
        if not chains or not all(isinstance(each, Chain) for each in chains):
            raise InputError(
                "forward must return tensors that are computed from the input's values"
            )
        if outputs in (ends := np.cumsum([each.width for each in chains]).tolist()):
            del chains[ends.index(outputs) + 1 :]
        if len(chains) > 1:
            return chain.of(np.concatenate([each.numbers().ravel() for each in chains])).source()
        last: Chain = chains[0]
        return last.source()

    def _evaluate(self, node: fx.Node) -> None:
        if node.op != "get_attr" and self._kind(node).endswith("_"):
            raise InputError("it changes a constant in place")
        self._values[node] = self._interpreter.run_node(node)

    def _define(self, node: fx.Node, flow: Any) -> None:
        self._flows[node] = flow
        self._values[node] = fx.node.map_aggregate(
            flow, lambda each: torch.zeros(getattr(each, "shape", ()))
        )

    def _width(self, nodes: list[fx.Node], inputs: int) -> int:
        """That of the first matrix, if the input reaches it whole."""
        for node in (each for each in nodes if each not in self._values):
            if node.target in LINEAR | MATMUL:
                given = node.args[1] if len(node.args) > 1 else node.kwargs.get("weight")
                weight = self._values.get(given) if isinstance(given, fx.Node) else None
                if isinstance(weight, torch.Tensor) and weight.ndim and not inputs:
                    return weight.shape[-1 if node.target in LINEAR else -min(weight.ndim, 2)]
            if node.op == "call_module" and not self._batch_norm(node):
                with self._at(node):
                    raise unsupported()
            if node.target in MOVES or "conv" in self._kind(node) or "pool" in self._kind(node):
                break
        if not inputs:
            raise InputError("the width of its input is unknown: give `load_network` a domain")
        return inputs

    def _asks_shape(self, node: fx.Node) -> bool:
        if node.target is getattr:
            return node.args[1] in ("shape", "ndim", "dtype", "device")
        return node.op == "call_method" and node.target in ("size", "dim", "numel")

    def _visit(self, node: fx.Node) -> None:
        uses: list[fx.Node] = []
        fx.node.map_arg((node.args, node.kwargs), uses.append)
        flowing = [each for each in uses if each in self._flows]
        if self._asks_shape(node) or not flowing:
            return self._evaluate(node)
        head = flowing[0]
        if node.target in (operator.getitem, getattr) and isinstance(self._flows[head], tuple):
            self._memory[node] = self._memory.get(head, head)
            picked = self._flows[head][{"values": 0, "indices": 1}.get(node.args[1], node.args[1])]  # type: ignore[arg-type]
            return self._define(node, picked and picked.branch())
        if not all(isinstance(self._flows[each], Chain) for each in flowing):
            raise InputError("it takes a label, or indices, that come from the input")
        if node.target in LABELS:
            if self._interpreter.run_node(node).numel() != 1:
                raise InputError("it must pick one of all the values")
            return self._define(node, None)

        def given(each: fx.Node) -> Any:
            if each not in self._flows:
                return self._values[each]
            is_shared = sum(not self._asks_shape(n) for n in each.users) > 1 or uses.count(each) > 1
            return self._flows[each].branch() if is_shared else self._flows[each]

        arguments, keywords = (
            list(fx.node.map_arg(node.args, given)),
            dict(fx.node.map_arg(node.kwargs, given)),
        )
        if "out" in keywords and keywords["out"] is not None:
            raise InputError("it writes into another tensor")
        if node.target in MOVES:
            self._define(node, self._moved(node, arguments, keywords))
        else:
            self._define(node, self._stepped(node, arguments, keywords))
        in_place = self._kind(node).endswith("_") or keywords.get("inplace")
        if in_place or node.target in MOVES | RESHAPES or "dropout" in self._kind(node):
            self._memory[node] = self._memory.get(head, head) if node.target != "clone" else node
        if in_place:
            self._after_a_change(node, head)

    def _after_a_change(self, node: fx.Node, changed: fx.Node) -> None:
        """Later steps see the change in place, through that tensor and through any view of it."""
        if any(user > node for user in changed.users):
            self._define(changed, self._flows[node].branch())
        for other in self._flows.keys() - {node, changed}:
            is_read_later = any(user > node and not self._asks_shape(user) for user in other.users)
            if is_read_later and self._memory.get(other, other) is self._memory[node]:
                raise InputError(
                    "it changes in place a tensor that a later step reads through a view"
                )

    def _moved(self, node: fx.Node, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Numbers are moved less PADDING, so that what torch pads with 0 is PADDING again."""
        chain = next(each for each in _leaves([arguments, keywords]) if isinstance(each, Chain))

        def numbered(each: Any) -> Any:
            if isinstance(each, torch.Tensor) and each.is_floating_point():
                return torch.tensor(chain.constant(numbers(each)) - PADDING)
            return torch.tensor(each.numbers() - PADDING) if isinstance(each, Chain) else each

        if not isinstance(_leaves(arguments[0])[0], Chain | torch.Tensor) or any(
            isinstance(each, Chain) for each in _leaves([arguments[1:], keywords])
        ):
            raise InputError("its indices must be constants")
        if self._kind(node) == "pad" and (keywords.get("value") or any(arguments[3:])):
            raise InputError("it may pad only with 0")
        if any(
            isinstance(each, torch.Tensor) and not each.is_floating_point()
            for each in _leaves(arguments[0])
        ):
            raise InputError("it joins values and integers")
        moving = fx.node.map_aggregate(arguments[0], numbered)
        run = getattr(self._interpreter, node.op)
        moved = run(node.target, (moving, *arguments[1:]), keywords)
        if isinstance(moved, torch.Tensor):
            return chain.of(moved.numpy() + PADDING)
        return tuple(chain.of(each.numpy() + PADDING) for each in moved)

    def _stepped(self, node: fx.Node, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        first, second = (isinstance(each, Chain) for each in (*arguments, None, None)[:2])
        chain = arguments[0 if first else 1] if first or second else None
        if node.op == "call_module":
            norm = self._batch_norm(node)
            if norm is None or chain is None:
                raise unsupported()
            statistics = (norm.running_mean, norm.running_var)
            batch_norm(chain, *statistics, norm.weight, norm.bias, norm.training, eps=norm.eps)
        elif chain and first and node.target in RESHAPES:
            blank = self._interpreter.run_node(node)
            if any(isinstance(each, torch.dtype) for each in (*arguments, *keywords.values())):
                raise InputError("it reads the bits of the values as another type")
            chain.reshape(blank.shape)
            if node.target in ("float", "double"):
                chain.cast(_type_name(blank))
        elif first and node.target in STEPS:
            STEPS[node.target](chain, *arguments[1:], **keywords)
        elif second and node.target in REVERSED_STEPS:
            REVERSED_STEPS[node.target](chain, arguments[0], *arguments[2:], **keywords)
        elif node.target in STEPS:
            raise InputError("the values must be its first argument, given by position")
        else:
            raise unsupported()
        dim = keywords.get("dim", (*arguments, None)[1])
        gives_indices = self._kind(node) in ("max", "min") and isinstance(dim, int)
        return (chain, None) if gives_indices or keywords.get("return_indices") else chain

    def _batch_norm(self, node: fx.Node) -> Any:
        part = self._root.get_submodule(str(node.target))
        return part if type(part) in _BATCH_NORMS and "forward" not in vars(part) else None

    def _kind(self, node: fx.Node) -> str:
        if node.op == "call_module":
            return type(self._root.get_submodule(str(node.target))).__name__
        return str(getattr(node.target, "__name__", node.target))

    @contextmanager
    def _at(self, node: fx.Node) -> Iterator[str]:
        path, _ = list(node.meta.get("nn_module_stack", {0: ("", None)}).values())[-1]
        path, kind = path.partition(".")[2], self._kind(node)  # Without the wrapper's name.
        where = _label(path, kind) if path else f"step {node.name!r} ({kind})"
        with place(where), _users_code("it cannot be read with these arguments"):
            yield where
