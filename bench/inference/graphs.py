"""Small Pensieve and MSCN, as their authors exported them, each with a domain and rows in it."""

import gzip
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from bench.common import shared, work
from ouroboros import load_spec
from ouroboros.arrays import Floats

_FOLDER = "data/competition/nn4sys_"


def graphs(count: int) -> Iterator[tuple[str, Path, Floats]]:
    random = np.random.default_rng(0)
    yield "Pensieve", _unpacked("pensieve/onnx/pensieve_small_simple"), random.random((count, 48))

    # Real queries, with a random value for each predicate.
    specs = load_spec(shared(f"{_FOLDER}mscn/vnnlib/cardinality_0_2120_128.vnnlib.gz"))
    boxes = np.array([row.split(",")[:308] for each in specs.tables for row in each.rows], float)
    picked = boxes[random.integers(len(boxes), size=count)]
    yield "MSCN", _unpacked("mscn/onnx/mscn_128d"), random.uniform(picked[:, ::2], picked[:, 1::2])


def _unpacked(name: str) -> Path:
    """With a batch of any size, in which a reshape keeps the first dimension as it is."""
    onnx = import_module("onnx")
    model = onnx.load_from_string(gzip.decompress(shared(f"{_FOLDER}{name}.onnx.gz").read_bytes()))
    for each in (model.graph.input[0], *model.graph.output):
        each.type.tensor_type.shape.dim[0].dim_param = "batch"
    shapes = {node.input[1] for node in model.graph.node if node.op_type == "Reshape"}
    constants = {
        node.output[0]: node.attribute[0].t
        for node in model.graph.node
        if node.op_type == "Constant"
    }
    for key, tensor in (constants | {each.name: each for each in model.graph.initializer}).items():
        if key in shapes:
            tensor.raw_data = np.r_[0, onnx.numpy_helper.to_array(tensor)[1:]].tobytes()
    del model.graph.value_info[:]
    onnx.save(model, path := work(f"{Path(name).name}.onnx"))
    return path
