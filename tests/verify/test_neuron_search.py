"""Branching on neurons, against the exact extremes of deep networks."""

import numpy as np
import pytest
from checker.forging import CUT_OFF, EMPTY_LEAF, SPLIT_NEURON
from nets import corners, exactly, random_net

from ouroboros import Reachability, SpecSet
from ouroboros.verify import verify


def at_least(inputs, bound, reach=1):
    domain = {f"x{k}": (-reach, reach) for k in range(inputs)}
    return SpecSet(domain, "y", [Reachability(f"y >= {bound:.9f}")])


@pytest.mark.parametrize("seed", range(6))
def test_the_least_output_is_found_from_both_sides(seed):
    network = random_net(np.random.default_rng(seed), [2, 12, 12, 12, 1], scale=2)
    least = float(min(exactly(network, point)[0] for point in corners(network, [(-1, 1)] * 2)))
    for margin, verdict in [(-1e-3, "proved"), (1e-3, "violated")]:
        result = verify(network, at_least(2, least + margin), arithmetic="real", engine="neurons")
        assert result.verdict == verdict


def test_trees_tighten_ranges_in_the_same_way_on_any_number_of_threads():
    random = np.random.default_rng(3)
    network = random_net(random, [40, 32, 32, 32, 32, 1], scale=1.5)
    outputs = network(random.choice([-0.3, 0.3], (4000, 40)))
    specs = at_least(40, outputs.min() - 2 * np.ptp(outputs), reach=0.3)
    one, three = (verify(network, specs, threads=threads) for threads in (1, 3))
    assert one.verdict == "proved" and bytes(one.model) == bytes(three.model)
    nodes = one.findings[0].proof.nodes
    starts = np.flatnonzero(nodes[:-2] == CUT_OFF)
    assert {SPLIT_NEURON, EMPTY_LEAF} <= set(nodes[starts + 2].tolist())
