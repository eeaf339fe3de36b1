"""From any form in which a caller gives a model to the network that is searched."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ouroboros.bundles.model import Model, load
from ouroboros.bundles.writing import COURSE
from ouroboros.errors import InputError, Rejected, choice
from ouroboros.files import PathLike
from ouroboros.formats.networks import about, load_source
from ouroboros.graph.comparison import compare
from ouroboros.graph.deviation import covering
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork
from ouroboros.graph.network import Network
from ouroboros.graph.source import CONVERTED, Source
from ouroboros.specs.names import confirm_same_names
from ouroboros.specs.ranges import ends_of
from ouroboros.specs.spec_set import SpecSet

if TYPE_CHECKING:
    import torch

ModelLike: TypeAlias = "AnyNetwork | Model | Source | PathLike | torch.nn.Module"


class Opened(NamedTuple):
    network: AnyNetwork
    arithmetic: str
    notes: Mapping[str, object]  # For a bundle of it.
    source: Source | None  # Unless it was a bundle or a network already.


def loaded_if_bundle(model: ModelLike) -> ModelLike:
    if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".ouro":
        return load_given(model)
    return model


def opened(model: ModelLike, specs: SpecSet, arithmetic: str | None, convert: bool) -> Opened:
    if arithmetic is not None:
        arithmetic = choice("arithmetic", arithmetic, ["float32", "real", "int"])
    model, source = loaded_if_bundle(model), None
    if isinstance(model, Model):
        _confirm_same_interface(model, specs, arithmetic)
        network, arithmetic, notes = model.network, model.arithmetic, model.notes
        notes.pop(COURSE, None)  # It is about other specs.
    elif isinstance(model, IntegerNetwork):
        network, arithmetic, notes = model, arithmetic or "int", {}
    elif isinstance(model, Network):
        network, arithmetic, notes = model, arithmetic or "float32", {}
    else:
        arithmetic = arithmetic or "float32"
        widths = len(specs.inputs), len(specs.outputs)
        source = model if isinstance(model, Source) else load_source(model, widths=widths)
        with about(model):
            network = _imported(source, specs, arithmetic != "real", convert)
        notes = {"converted": CONVERTED} if convert else {}
    if (arithmetic == "int") != isinstance(network, IntegerNetwork):
        raise InputError("integer arithmetic is for a network that was trained in it, and no other")
    return Opened(network, arithmetic, notes, source)


def _imported(source: Source, specs: SpecSet, rounds: bool, convert: bool) -> Network:
    for what, given in (("inputs", list(specs.inputs)), ("outputs", specs.outputs)):
        confirm_same_names(f"the file's {what}", source.names.get(what, ()), given)
    if convert:  # Inside the domain the two may differ: that is what the caller has accepted.
        compare(source, None)
        return source.network
    source.confirm_unclamped(specs.inputs)
    network = covering(source, rounds)
    compare(source, ends_of(specs.inputs))
    return network


def load_given(path: PathLike) -> Model:
    try:
        return load(path, allow_real=True)
    except Rejected as rejection:  # Here it is a bad input, and no verdict.
        raise InputError(f"{path}: {rejection}") from None


def _confirm_same_interface(model: Model, specs: SpecSet, arithmetic: str | None) -> None:
    if arithmetic not in (None, model.arithmetic):
        raise InputError(f"a bundle keeps its own arithmetic, and this one's is {model.arithmetic}")
    confirm_same_names("the bundle's inputs", list(model.specs.inputs), list(specs.inputs))
    confirm_same_names("the bundle's outputs", model.specs.outputs, specs.outputs)
    for own, (name, side) in zip(model.specs.inputs.values(), specs.inputs.items(), strict=False):
        if own.categories and side.categories != own.categories[: max(len(side.categories), 1)]:
            raise InputError(f"{name}: the spec must list the bundle's categories, in order: {own}")
