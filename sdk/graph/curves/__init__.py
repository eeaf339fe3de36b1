"""The curves, by name. The runtime has the list, and each has a file here that defines CURVE."""

from importlib import import_module

from ouroboros import _runtime
from ouroboros.graph.curve import Curve

CURVES: dict[str, type[Curve]] = {
    name: import_module(f"{__name__}.{name.replace('-', '_')}").CURVE for name in _runtime.CURVES
}
