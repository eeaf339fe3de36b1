"""Controllers in the form that MATLAB exports: the input is an image, and layers are Conv."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from ouroboros.formats.networks import load_source
from ouroboros.verify import ClosedLoop, Goal, verify_loop


def saved(path, random):
    shapes = {"mean": (1, 1, 1, 2), "w1": (5, 1, 1, 2), "b1": 5, "w2": (1, 5, 1, 1), "b2": 1}
    nodes = [
        helper.make_node("Sub", ["in", "mean"], ["a"]),
        helper.make_node("Conv", ["a", "w1", "b1"], ["b"]),
        helper.make_node("Relu", ["b"], ["c"]),
        helper.make_node("Conv", ["c", "w2", "b2"], ["d"]),
        helper.make_node("Flatten", ["d"], ["out"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("in", [1, 1, 1, 2]), ("out", [1, 1]))
    ]
    numbers = [
        numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name)
        for name, shape in shapes.items()
    ]
    graph = helper.make_graph(nodes, "controller", *ends, numbers)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 8)], ir_version=4), path
    )
    return path


@pytest.mark.parametrize(("offset", "verdict"), [(0, "proved"), (3e-4, "violated")])
def test_convolutions_that_are_dense_in_effect(tmp_path, offset, verdict):
    path = saved(tmp_path / "n.onnx", np.random.default_rng(0))
    given = {"in": np.array([[[[0.5, -0.25]]]], np.float32)}
    u = onnxruntime.InferenceSession(path).run(None, given)[0].item()
    loop = ClosedLoop(
        load_source(path),
        period=1,
        initial={"x": 0.5, "y": -0.25},
        rates={"x": "u", "y": "0"},
        inputs=["x", "y"],
        outputs="u",
        goals=[Goal(f"abs(x - {0.5 + u + offset}) < 1e-4", at=1)],
    )
    assert verify_loop(loop).verdict == verdict
