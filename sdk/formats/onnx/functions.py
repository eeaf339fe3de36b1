"""Puts the bodies of a model's own functions in place of the nodes that call them."""

from collections.abc import Iterable
from functools import cache

from ouroboros.errors import InputError
from ouroboros.formats.onnx.schema import decode
from ouroboros.formats.onnx.tensors import Message

MAX_NODES = 10_000
_MOST_DEPTH = 32


def inlined(model: Message) -> Message:
    bodies: dict[tuple[str, str], list[Message]] = {}
    for function in model.functions:
        if function.domain in ("", "ai.onnx", "ai.onnx.ml"):  # Runtimes differ on which one counts.
            raise InputError(f"its function {function.name!r} takes the place of a standard node")
        bodies.setdefault((function.domain, function.name), []).extend(function.node)

    @cache
    def size_of(key: tuple[str, str], depth: int) -> int:
        if depth > _MOST_DEPTH:
            raise InputError(f"its functions call each other more than {_MOST_DEPTH} deep")
        return count(bodies[key], depth + 1) + 1 if key in bodies else 1

    def count(nodes: Iterable[Message], depth: int) -> int:
        nodes = list(nodes)
        if bodies and any(each.type in (5, 10) for node in nodes for each in node.attribute):
            raise InputError("it has a node with a graph of its own, such as If or Loop")
        return sum(size_of((node.domain, node.op_type), depth) for node in nodes)

    if count(model.graph.node, 0) > MAX_NODES:
        raise InputError(f"the graph has more nodes than the limit of {MAX_NODES}")
    if not bodies:
        return model
    import onnx.inliner  # It is slow to load.

    try:
        whole = onnx.ModelProto.FromString(model.SerializeToString())
        return decode(onnx.inliner.inline_local_functions(whole, True).SerializeToString())
    except Exception as error:  # Its C++ raises several kinds.
        raise InputError(f"its functions cannot be inlined: {str(error)[:300]}") from None
