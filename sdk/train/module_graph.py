"""Reads a torch module as dense nodes from which gradients reach its own parameters."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve
from ouroboros.graph.curves import CURVES
from ouroboros.train.torch_graph import Dense, is_linear

_ADVICE = (
    "The bound loss takes a chain of Linear layers, activations, and arithmetic with constants. "
    "The spec loss takes any module"
)
_PASSING = (nn.Identity, nn.Flatten, nn.Dropout)
_PASSING_CALLS = {"flatten", "dropout", "squeeze", "unsqueeze"}
# By the name of a function: the curve, and the names of its parameters with their defaults.
_CALLS: dict[str, tuple[str, dict[str, float]]] = {
    "leaky_relu": ("leaky-relu", {"negative_slope": 0.01}),
    "elu": ("elu", {"alpha": 1}),
    "gelu": ("gelu", {}),
    "hardtanh": ("clip", {"min_val": -1, "max_val": 1}),
    "relu6": ("clip", {"min_val": 0, "max_val": 6}),
    "clamp": ("clip", {"min": -torch.inf, "max": torch.inf}),
    **{
        kind.torch[1]: (name, {})
        for name, kind in CURVES.items()
        if kind.torch and not kind.parameter_count
    },
}
_MODULES: dict[type, str] = {
    nn.LeakyReLU: "leaky_relu",
    nn.ELU: "elu",
    nn.GELU: "gelu",
    nn.Hardtanh: "hardtanh",
    nn.ReLU6: "relu6",
    **{getattr(nn, kind.torch[0]): kind.torch[1] for kind in CURVES.values() if kind.torch},
}
# From a constant to a factor and a shift.
_ARITHMETIC: dict[object, Callable[[Tensor], tuple[Tensor | float, Tensor | float]]] = {
    operator.add: lambda constant: (1.0, constant),
    operator.sub: lambda constant: (1.0, -constant),
    operator.mul: lambda constant: (constant, 0.0),
    operator.truediv: lambda constant: (1 / constant, 0.0),
}


class Traced:
    """The steps of a module. Dropout and batch norm count as they are in eval mode."""

    def __init__(self, module: nn.Module) -> None:
        self.module, self._root = module, nn.Sequential(module)
        try:
            self._steps = list(fx.Tracer().trace(self._root).nodes)
        except Exception as error:
            raise InputError(f"cannot trace the module: {error}. {_ADVICE}") from error

    def nodes(self, inputs: int, like: Tensor) -> list[Dense]:
        """With its present parameters, in the type and on the device of `like`."""
        chain, latest = _Chain(inputs, like), self._steps[0]
        for step in self._steps[1:]:
            if step.op == "get_attr":
                continue
            read = [each for each in step.all_input_nodes if each.op != "get_attr"]
            if read != [latest] or (step.op != "output" and not self._add(chain, step)):
                what = self._get(step).__class__.__name__ if step.op == "call_module" else step.name
                raise InputError(f"there is no rule for the module's step {what!r}. {_ADVICE}")
            latest = step
        return chain.finished()

    def _get(self, value: Any) -> Any:
        """The part or the constant that a step names."""
        if isinstance(value, fx.Node) and value.op in ("get_attr", "call_module"):
            return reduce(getattr, str(value.target).split("."), self._root)
        return value

    def _add(self, chain: "_Chain", step: fx.Node) -> bool:
        if step.op == "call_module":
            return _add_module(chain, self._get(step))
        name = str(getattr(step.target, "__name__", step.target)).rstrip("_")
        first, *others = step.args
        if step.target in _ARITHMETIC:
            is_first = isinstance(first, fx.Node) and first.op != "get_attr"
            other = others[0] if is_first else first
            if other is first and step.target is operator.truediv:
                return False
            if not is_first and step.target is operator.sub:
                chain.scale(-1.0, chain.tensor(self._get(other)))
            elif isinstance(other, fx.Node) and other.op != "get_attr":
                return False
            else:
                chain.scale(*_ARITHMETIC[step.target](chain.tensor(self._get(other))))
        elif step.target is functional.linear:
            chain.dense(*map(self._get, [*others, step.kwargs.get("bias")][:2]))
        elif name in _CALLS:
            given = dict(zip(_CALLS[name][1], others, strict=False)) | dict(step.kwargs)
            chain.curve(_curve(name, lambda key: self._get(given.get(key))))
        else:
            return name in _PASSING_CALLS
        return True


def _curve(call: str, given: Callable[[str], Any]) -> Curve:
    name, defaults = _CALLS[call]
    name = "gelu-tanh" if name == "gelu" and given("approximate") == "tanh" else name
    return CURVES[name](*(float(v if given(k) is None else given(k)) for k, v in defaults.items()))


def _add_module(chain: "_Chain", part: nn.Module) -> bool:
    if isinstance(part, nn.Linear):
        chain.dense(part.weight, part.bias)
    elif isinstance(part, nn.BatchNorm1d) and part.running_var is not None:
        assert part.running_mean is not None
        factor = (part.running_var + part.eps).rsqrt()
        chain.scale(chain.tensor(factor), chain.tensor(-part.running_mean * factor))
        if part.affine:
            chain.scale(chain.tensor(part.weight), chain.tensor(part.bias))
    elif _MODULES.get(type(part)) in _CALLS:
        chain.curve(_curve(_MODULES[type(part)], lambda key: getattr(part, key)))
    else:
        return isinstance(part, _PASSING)
    return True


class _Chain:
    """Steps between two curves are multiplied out, into one node."""

    def __init__(self, inputs: int, like: Tensor) -> None:
        self._like, self._width = like, inputs
        self._nodes: list[Dense] = []

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values).to(self._like)

    def _is_open(self) -> bool:
        return bool(self._nodes) and is_linear(self._nodes[-1].curve)

    def _open(self) -> Dense:
        if self._is_open():
            return self._nodes.pop()
        return Dense(self.tensor(torch.eye(self._width)), self._like.new_zeros(self._width))

    def dense(self, weight: Tensor, bias: Tensor | None) -> None:
        if weight.shape[1] != self._width:
            raise InputError(f"a layer takes {weight.shape[1]} values, but gets {self._width}")
        weight, self._width = self.tensor(weight), len(weight)
        bias = weight.new_zeros(len(weight)) if bias is None else self.tensor(bias)
        if self._is_open():
            before = self._nodes.pop()
            weight, bias = weight @ before.weight, weight @ before.bias + bias
        self._nodes.append(Dense(weight, bias))

    def scale(self, factor: Tensor | float, shift: Tensor | float) -> None:
        node, factor, shift = (
            self._open(),
            self.tensor(factor).flatten(),
            self.tensor(shift).flatten(),
        )
        self._nodes.append(Dense(node.weight * factor[:, None], node.bias * factor + shift))

    def curve(self, curve: Curve) -> None:
        self._nodes.append(replace(self._open(), curve=curve))

    def finished(self) -> list[Dense]:
        return self._nodes or [self._open()]
