"""Reads a torch module whose forward pass is one chain of dense steps, and refuses any other."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.formats.chain import Chain, unsupported
from ouroboros.formats.torch.steps import (
    LINEAR,
    MATMUL,
    RESHAPES,
    REVERSED_STEPS,
    STEPS,
    batch_norm,
)
from ouroboros.graph.curves import CURVES
from ouroboros.graph.source import Source

# These are read through the functions that they call, which also covers their subclasses.
_TRACED = (
    *(nn.Linear, nn.Identity, nn.Flatten, nn.Unflatten),
    *(nn.LeakyReLU, nn.PReLU, nn.Hardtanh),
    *(getattr(nn, kind.torch[0]) for kind in CURVES.values() if kind.torch),
    *(nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout),
)
_BRANCH = (
    "it is part of a branch or skip connection, and a module must be a chain of layers. "
    "An ONNX file may add two branches"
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


def read_module(module: nn.Module) -> Source:
    """Works on a copy, in eval mode on the CPU. The input has the shape (1, features)."""
    for name, part in module.named_modules():
        if part._forward_hooks or part._forward_pre_hooks:
            raise InputError(
                f"{_label(name, type(part).__name__)} has a forward hook, which may change what it "
                "computes; remove the hook first"
            )
    with _users_code("cannot copy the module to the CPU"):
        root = nn.Sequential(copy.deepcopy(module)).cpu().eval()
        stored = [each for each in root.state_dict().values() if each.is_floating_point()]
        types = {_type_name(each) for each in stored}
        if types - {"float32", "float64"}:  # No verdict is about this run; it checks the import.
            root.to(torch.float32)
        matrices = (each for each in root.state_dict().values() if each.ndim == 2)
        element = next(matrices, torch.zeros(())).dtype
    with torch.no_grad():
        with _users_code("forward must take one tensor, and no branch may depend on it"):
            graph = _Tracer().trace(root)
        source = _Walk(root, graph).source(types | {str(element).removeprefix("torch.")})

    @torch.no_grad()
    def run(rows: Floats) -> Floats:
        with _users_code(f"the module fails on an input of shape (1, {rows.shape[1]})"):
            outputs = [root(torch.tensor(row[None], dtype=element)) for row in rows]
            return np.array([each.double().numpy().ravel() for each in outputs])

    return replace(
        source, runner="torch", runs=[run], curves_stay_in_range=True, batch_matters=True
    )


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
        self._head = self._nodes[0]
        self._flowing = {self._head}

    def source(self, types: set[str]) -> Source:
        *nodes, output = self._nodes[1:]
        for node in nodes:  # The weights come first, since they tell the width of the input.
            if all(each in self._values for each in node.all_input_nodes):
                with self._at(node):
                    self._evaluate(node)
        constants = (each for each in self._values.values() if isinstance(each, torch.Tensor))
        types |= {_type_name(each) for each in constants if each.is_floating_point()}
        chain = Chain((1, self._width(nodes)), types)
        self._values[self._head] = torch.zeros(chain.shape)
        for node in nodes:
            if node not in self._values:
                with self._at(node):
                    self._visit(node, chain)
        if output.args[0] is not self._head:
            raise InputError("forward must return one tensor: the result of its last step")
        return chain.source()

    def _evaluate(self, node: fx.Node) -> None:
        if node.op != "get_attr" and self._kind(node).endswith("_"):
            raise InputError("it changes a constant in place")
        self._values[node] = self._interpreter.run_node(node)

    def _width(self, nodes: list[fx.Node]) -> int:
        for node in nodes:
            if node.target in LINEAR | MATMUL and node not in self._values:
                given = node.args[1] if len(node.args) > 1 else node.kwargs.get("weight")
                weight = self._values.get(given) if isinstance(given, fx.Node) else None
                if isinstance(weight, torch.Tensor) and weight.ndim:
                    return weight.shape[-1 if node.target in LINEAR else -min(weight.ndim, 2)]
        for node in nodes:
            if node.op == "call_module" and node not in self._values and not self._batch_norm(node):
                with self._at(node):
                    raise unsupported(self._kind(node))
        raise InputError("the module has no dense layer, so the width of its input is unknown")

    def _visit(self, node: fx.Node, chain: Chain) -> None:
        uses: list[fx.Node] = []
        fx.node.map_arg((node.args, node.kwargs), uses.append)
        flowing = [each for each in uses if each in self._flowing]
        asks_shape = node.target in ("size", "dim", "numel") and node.op == "call_method"
        asks_shape |= node.target is getattr and node.args[1] in (
            "shape",
            "ndim",
            "dtype",
            "device",
        )
        if asks_shape or not flowing:
            return self._evaluate(node)
        # A step whose result is unused counts too: it may work in place.
        if flowing != [self._head]:
            raise InputError(_BRANCH)
        arguments, keywords = self._interpreter.fetch_args_kwargs_from_env(node)
        first, second = (each is self._head for each in (*node.args, None, None)[:2])
        if node.op == "call_module":
            norm = self._batch_norm(node)
            if norm is None:
                raise unsupported(self._kind(node))
            statistics = (norm.running_mean, norm.running_var)
            batch_norm(chain, *statistics, norm.weight, norm.bias, norm.training, eps=norm.eps)
        elif first and node.target in RESHAPES:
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
            raise unsupported(self._kind(node))
        self._values[node], self._head = torch.zeros(chain.shape), node
        self._flowing.add(node)

    def _batch_norm(self, node: fx.Node) -> Any:
        part = self._root.get_submodule(str(node.target))
        return part if type(part) in _BATCH_NORMS and "forward" not in vars(part) else None

    def _kind(self, node: fx.Node) -> str:
        if node.op == "call_module":
            return type(self._root.get_submodule(str(node.target))).__name__
        return str(getattr(node.target, "__name__", node.target))

    @contextmanager
    def _at(self, node: fx.Node) -> Iterator[None]:
        path, _ = list(node.meta.get("nn_module_stack", {0: ("", None)}).values())[-1]
        path, kind = path.partition(".")[2], self._kind(node)  # Without the wrapper's name.
        where = _label(path, kind) if path else f"step {node.name!r} ({kind})"
        with place(where), _users_code("it cannot be read with these arguments"):
            yield
