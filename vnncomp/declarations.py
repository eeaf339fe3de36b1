"""What a VNN-LIB 2 file declares, which says whose model is whose and how a witness is written."""

import gzip
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

_DECLARATION = re.compile(
    r"""\(\s*(?:
        declare-network \s+ (?P<network>[^\s()]+)
      | equal-to \s+ (?P<original>[^\s()]+)
      | declare-(?P<side>input|output) \s+ (?P<name>[^\s()]+) \s+ (?P<element>\w+)
        \s* \[(?P<shape>[\d\s,]*)\]
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Tensor:
    name: str
    element: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Network:
    name: str
    original: str = ""  # The network that it is `equal-to`.
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)


def declared_networks(spec: Path) -> list[Network]:
    """There are none in version 1. Whether the file is valid is for the verifier to say."""
    lines = []
    with (gzip.open if spec.suffix.lower() == ".gz" else open)(spec, "rb") as file:
        for line in file:
            lines.append(re.sub(rb'"[^"]*"|;.*', b"", line))
            if re.search(rb"\(\s*assert\b", lines[-1]):
                break
    networks: list[Network] = []
    for found in _DECLARATION.finditer(b"".join(lines).decode(errors="replace")):
        if found["network"]:
            networks.append(Network(found["network"]))
        elif networks and found["original"]:
            networks[-1].original = found["original"]
        elif networks:
            shape = tuple(map(int, re.findall(r"\d+", found["shape"])))
            side = networks[-1].inputs if found["side"] == "input" else networks[-1].outputs
            side.append(Tensor(found["name"], found["element"], shape))
    return networks
