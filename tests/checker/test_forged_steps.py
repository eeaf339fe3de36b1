"""Each reason to reject the steps of a reachability tree, a shared tree or a table."""

import numpy as np
import pytest
from checker.forging import (
    CASE,
    CUT_OFF,
    EMPTY_LEAF,
    HINTED_LEAF,
    REFRESH,
    SPLIT_NEURON,
    TIGHTEN,
    claimed,
    linear,
    reworded,
    table,
)
from checker.oracle import failure

from ouroboros import (
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Rejected,
    SpecSet,
)
from ouroboros.bundles.model import check_within
from ouroboros.bundles.writing import BY_SHARED_TREE, BY_TREE, LEAF, SKIPPED_LEAF, Proof, encode

UNPROVED = "the bounds over the leaf do not prove the claim"
SAME = linear([[1]])
ABSOLUTE = Network([Layer([[1], [-1]], [0, 0], "relu"), Layer([[1, 1]], [0])])
CANCELLING = Network([Layer([[1], [1]], [0, 0], "relu"), Layer([[1, -1]], [0])])
HINTED = [HINTED_LEAF, 0]


def over(*specs, side=(-1, 1), **rest):
    return SpecSet({"x": side}, "y", specs, **rest)


MALFORMED = {
    "a hinted leaf first": (HINTED, [], [], "before any bounds"),
    "a tightening first": ([TIGHTEN, 0, 0, LEAF], [], [], "before any bounds"),
    "a neuron split first": ([SPLIT_NEURON, 0, LEAF, LEAF], [0], [], "before any bounds"),
    "a sibling's refresh": ([0, REFRESH, *HINTED, 0, *HINTED], [0], [], "before any bounds"),
    "another case's refresh": ([CASE, 0, REFRESH, *HINTED, *HINTED], [], [], "before any bounds"),
    "a case past the last": ([CASE, 2, LEAF, LEAF], [], [], "names no clause"),
    "a negative case": ([CASE, -1, LEAF, LEAF], [], [], "names no clause"),
    "a case twice": ([CASE, 0, LEAF, CASE, 0, LEAF], [], [], "left to prove"),
    "a case inside another": ([CASE, 0, CASE, 1, LEAF, LEAF], [], [], "left to prove"),
    "nothing after a case": ([CASE, 0, LEAF], [], [], "cut short"),
    "a leaf after all cases": ([CASE, 0, LEAF, CASE, 1, LEAF, LEAF], [], [], "goes on after"),
    "only a refresh": ([REFRESH], [], [], "cut short"),
    "no operand": ([REFRESH, TIGHTEN], [], [], "cut short"),
    "an end past the last": ([REFRESH, TIGHTEN, 6, 0, LEAF], [], [], "step names no neuron"),
    "a negative end": ([REFRESH, TIGHTEN, -1, 0, LEAF], [], [], "step names no neuron"),
    "a split past the last": ([REFRESH, SPLIT_NEURON, 3], [0], [], "split names no neuron"),
    "a split with no cut": ([REFRESH, SPLIT_NEURON, 0, LEAF, LEAF], [], [], "has no cut"),
    "a split with one part": ([REFRESH, SPLIT_NEURON, 0, LEAF], [0], [], "cut short"),
    "a NaN cut": ([REFRESH, SPLIT_NEURON, 0, LEAF, LEAF], [np.nan], [], "cut is outside"),
    "a huge cut": ([REFRESH, SPLIT_NEURON, 0, LEAF, LEAF], [-(2.0**128)], [], "cut is outside"),
    "too many hints": ([REFRESH, HINTED_LEAF, 7], [], [], "more hints than neurons"),
    "a negative count": ([REFRESH, HINTED_LEAF, -1], [], [], "more hints than neurons"),
    "a hint past the last": ([REFRESH, HINTED_LEAF, 1, 3, 0], [], [0], "hint names no neuron"),
    "a slope past the last": ([REFRESH, HINTED_LEAF, 1, -4, 0], [], [0], "hint names no neuron"),
    "a missing hint": ([REFRESH, HINTED_LEAF, 1, 0, 0], [], [], "lacks its hints"),
    "an infinite hint": ([REFRESH, TIGHTEN, 0, 1, 0, LEAF], [], [np.inf], "not finite"),
    "a NaN hint": ([REFRESH, HINTED_LEAF, 1, 0, 0], [], [np.nan], "not finite"),
    "a skipped case": ([CASE, 0, SKIPPED_LEAF, LEAF], [], [], "leaf is skipped"),
    "a cut-off first": ([CUT_OFF, 0, LEAF, LEAF], [0], [], "before any bounds"),
    "a cut-off past the last": ([REFRESH, CUT_OFF, 6, LEAF, LEAF], [0], [], "step names no neuron"),
    "a cut-off at infinity": ([REFRESH, CUT_OFF, 0, LEAF, LEAF], [np.inf], [], "cut is outside"),
    "nothing after a cut-off": ([REFRESH, CUT_OFF, 0, LEAF], [0], [], "cut short"),
    "an empty leaf first": ([EMPTY_LEAF, 0], [], [], "before any bounds"),
    "an empty root": ([REFRESH, EMPTY_LEAF, 1, 0], [], [1], "that the leaf is empty"),
    "an unknown step": ([-11], [0], [], "names no input"),
    "features with no encoder": ([-8, -1], [], [], "no features"),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_tree_for_a_true_claim(checker, fault):
    *proof, words = MALFORMED[fault]
    specs = over(Reachability(["y <= 9", "y >= -9"]))
    checker.rejects(claimed(ABSOLUTE, specs, *proof), "proof", words)


@pytest.mark.parametrize("step", [REFRESH, TIGHTEN, CASE, SPLIT_NEURON, HINTED_LEAF, CUT_OFF])
def test_other_trees_have_only_splits_and_leaves(checker, step):
    for spec, method in [
        (Monotonicity("y", increasing="x"), BY_TREE),
        (Probability("y <= 9", at_least=0.5), BY_TREE),
        (Reachability("y <= 9"), BY_SHARED_TREE),
    ]:
        file = claimed(SAME, over(spec), [step, LEAF], method=method)
        checker.rejects(file, "proof", "names no input")


def test_a_neuron_split_proves_what_a_leaf_cannot(checker):
    specs = over(Reachability("y <= 0.01"), side=(-1, 2))
    checker.rejects(claimed(CANCELLING, specs), "proof", UNPROVED)
    nodes = [REFRESH, SPLIT_NEURON, 0, LEAF, SPLIT_NEURON, 1, HINTED_LEAF, 1, 1, LEAF]
    checker.accepts(claimed(CANCELLING, specs, nodes, [0, 0], [1]))


@pytest.mark.parametrize("high", [False, True])
def test_a_cut_off_part_needs_a_proof_and_the_rest_keeps_to_its_side(checker, high):
    sign = -1 if high else 1  # |x| - x and |x| + x reach 2, and intervals give them 3.
    layers = [Layer([[1], [-1], [1]], [0, 0, 1], "relu"), Layer([[1, 1, sign]], [-sign])]
    network = Network([*layers, Layer([[-sign]], [0])])
    claim = "y <= {}" if high else "y >= -{}"

    def file(cut, bound):
        nodes = [REFRESH, CUT_OFF, 2 * 4 + high, EMPTY_LEAF, 1, 4, *HINTED]
        specs = over(Reachability(claim.format(bound)))
        return claimed(network, specs, nodes, [-sign * cut], [sign])

    checker.accepts(file(2.01, 2.02))
    checker.rejects(file(1.99, 2.02), "proof", "that the leaf is empty")
    checker.rejects(file(2.01, 1.99), "proof", UNPROVED)


def test_a_cut_off_is_forgotten_outside_its_subtree(checker):
    specs = over(Reachability("y <= 0.5"))
    inner = [CUT_OFF, 1, EMPTY_LEAF, 1, 0, *HINTED]
    file = claimed(SAME, specs, [REFRESH, 0, *inner, *HINTED], [0, 0.25], [-1])
    checker.rejects(file, "proof", "at node 11, " + UNPROVED)


@pytest.mark.parametrize("hint", [-3e38, -1, -0.5, 0, 0.5, 1, 3e38])
def test_no_hint_hides_a_bend(checker, hint):
    nodes = [REFRESH, HINTED_LEAF, 2, 0, 1]
    file = claimed(ABSOLUTE, over(Reachability("y >= 0.1")), nodes, hints=[hint, hint])
    checker.rejects(file, "proof", UNPROVED)


@pytest.mark.parametrize("split", [[0], [SPLIT_NEURON, 0]])
@pytest.mark.parametrize("leaf", [[LEAF], HINTED, [TIGHTEN, 1, 0, *HINTED]])
def test_a_sibling_keeps_its_bounds(checker, split, leaf):
    file = claimed(SAME, over(Reachability("y <= 0.5")), [REFRESH, *split, LEAF, *leaf], [0])
    checker.rejects(file, "proof", UNPROVED)


def test_a_box_keeps_its_bounds(checker):
    specs = over(Reachability("y <= 0.5", when=[{"x": [-1, 0]}, {"x": [0, 1]}]))
    checker.rejects(claimed(SAME, specs, [LEAF, LEAF]), "proof", UNPROVED)
    checker.rejects(claimed(SAME, specs, [LEAF, *HINTED]), "proof", "before any bounds")


def test_a_spec_keeps_its_bounds(checker):
    specs = over(Probability("y <= 0.5", at_least=1, when={"x": [-1, 0]}), Reachability("y <= 0.5"))
    proofs = [Proof(BY_TREE, np.array([LEAF], np.int32))] * 2
    checker.rejects(encode(SAME, specs, proofs, "float32", {}), "proof", "spec 2")


@pytest.mark.parametrize("true", range(2))
def test_a_case_proves_its_own_clause_only(checker, true):
    then = ["y >= 0"]
    then.insert(true, "y <= 2")
    specs = over(Reachability(then))
    checker.rejects(claimed(SAME, specs, [CASE, true, LEAF, LEAF]), "proof", UNPROVED)
    checker.rejects(claimed(SAME, specs, [CASE, true, LEAF]), "proof", "cut short")


def test_cases_count_as_depth(checker):
    specs = over(Reachability("y <= 2"))
    checker.accepts(claimed(SAME, specs, [CASE, 0] * 512 + [LEAF]))
    checker.rejects(claimed(SAME, specs, [CASE, 0] * 513 + [LEAF]), "limit", "512")


@pytest.mark.parametrize("step", [[REFRESH], [TIGHTEN, 0, 0]])
def test_steps_count_as_work(checker, step):
    file = claimed(SAME, over(Reachability("y <= 2")), [REFRESH, *step * 5000, LEAF])
    checker.accepts(file)
    checker.rejects(file, "limit", "work limit", work_limit=1_000_000)


def many_neurons(pairs):
    pair = [Layer(np.zeros((4096, 1)), np.zeros(4096)), Layer(np.zeros((1, 4096)), [0])]
    return Network([*SAME.layers, *pair * pairs])


def test_the_bounds_kept_along_a_path_are_limited(checker):
    network, specs = many_neurons(4), over(Reachability("y <= 2"))
    checker.accepts(claimed(network, specs, [REFRESH, *[CASE, 0] * 300, LEAF]))  # They are shared.
    file = claimed(network, specs, [*[REFRESH, CASE, 0] * 300, LEAF])
    checker.rejects(file, "limit", "too much memory")


def test_a_multiple_near_overflow_does_not_empty_a_region(checker):
    """The output is 0 at the middle of the box, and 1 elsewhere. Between the splits, its slope is
    2^1023: a double, but twice that is none."""
    gains = [2.0**113] * 8 + [2.0**118]
    layers = [Layer([[2]], [-3 * 2.0**-10], "clip", (-1, 1))]
    layers += [Layer([[gain]], [0], "clip", (-1, 1)) for gain in gains]
    layers += [Layer([[1], [-1]], [0, 0], "clip", (0, 0.75)), Layer([[1, 1]], [0])]
    nodes, cuts = [REFRESH], []
    for neuron in range(1, len(gains) + 1):
        nodes += [SPLIT_NEURON, neuron, LEAF, SPLIT_NEURON, neuron]
        cuts += [-1, 1]
    nodes += [LEAF] * (len(gains) + 1)
    specs = over(Reachability("y >= 0.5"), side=(2.0**-10, 2.0**-9))
    file = claimed(Network(layers), specs, nodes, cuts)
    assert failure(file)
    checker.rejects(file, "proof", UNPROVED)


def shared(specs, nodes=(LEAF,), cuts=(), network=SAME):
    return claimed(network, specs, nodes, cuts, method=BY_SHARED_TREE)


@pytest.mark.parametrize(
    "spec", [Monotonicity("y", increasing="x"), Probability("y <= 2", at_least=0.5)]
)
def test_a_shared_tree_is_for_reachability(checker, spec):
    checker.rejects(shared(over(spec)), "proof", "does not suit")


def test_a_shared_tree_skips_no_leaf(checker):
    checker.rejects(shared(over(Reachability("y <= 2")), [SKIPPED_LEAF]), "proof", "names no input")


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("box", [(0, 4), (4, 4), (4, 5), (5, 5), (5, 9), (0, 9)])
@pytest.mark.parametrize("end", ["low", "high"])
def test_a_shared_tree_loses_no_box_at_a_cut(checker, integer, box, end):
    def file(slack):
        rows = [[0, 9, -1, 10], [*box, box[0] - 0.5, box[1] + 0.5], [0, 9, -1, 10]]
        rows[1][2 if end == "low" else 3] += slack if end == "low" else -slack
        specs = over(side=Range(0, 9, integer), tables=[table(["y >= 0", "y <= 0"], rows)])
        return shared(specs, [0, LEAF, LEAF], [4])

    checker.accepts(file(0))
    checker.rejects(file(0.75), "proof", "claim of box 2")


def test_the_sides_of_a_shared_tree_are_limited(checker):
    inputs = {f"x{i}": (0, 1) for i in range(4096)}
    specs = SpecSet(inputs, "y", [Reachability("y <= 1", when=[{}] * 4097)])
    checker.rejects(shared(specs, network=linear(np.zeros((1, 4096)))), "limit", "2^24")


def test_each_row_of_a_table_has_its_own_bounds(checker):
    specs = over(tables=[table("y <= 9", [[-1, 0, 0.5], [0, 1, 1.5]])])
    file = claimed(SAME, specs, [LEAF, LEAF])
    checker.accepts(file)
    checker.rejects(reworded(file, "1,1.5]", "1,0.5]"), "proof", UNPROVED)


PLAIN = '{"name":"","kind":"reachability","when":[{}],"then":[],"class_in":["y"]}'
BAD_TABLES = {
    "no row": ("[[-1,0,0.5]]", "[]", "no row"),
    "no bound": ("[-1,0,0.5]", "[-1,0]", "expected"),
    "a spare number": ("[-1,0,0.5]", "[-1,0,0.5,1]", "expected"),
    "an empty box": ("[-1,0,0.5]", "[0,-1,0.5]", "range is empty"),
    "a box outside": ("[-1,0,0.5]", "[-2,0,0.5]", "outside the domain"),
    "a fraction for an integer": ("[-1,0,0.5]", "[-0.5,0,0.5]", "whole numbers"),
    "classes": ('"class_in":[]', '"class_in":["y"]', "no class_in"),
    "a spec after it": ("0.5]]}", "0.5]]}," + PLAIN, "come after"),
}


@pytest.mark.parametrize("fault", BAD_TABLES)
def test_a_malformed_table(checker, fault):
    old, new, words = BAD_TABLES[fault]
    inputs = {"x": Range(-1, 1, integer=True)}
    specs = SpecSet(inputs, ["y", "z"], [], tables=[table("y <= 9", [[-1, 0, 0.5]])])
    checker.rejects(reworded(claimed(linear([[1], [1]]), specs), old, new), "format", words)


def test_a_shared_tree_may_not_keep_too_many_lines(checker):
    inputs = {f"x{k}": (0, 1) for k in range(4096)}
    specs = SpecSet(inputs, "y", [Reachability(["y < 1"] * 1025)])
    file = claimed(linear(np.zeros((1, 4096))), specs, method=BY_SHARED_TREE)
    checker.rejects(file, "limit", "claims times the inputs")


def test_the_check_of_a_new_proof_has_a_deadline():
    boxes = [{"x": (0, 1)}] * 2000
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y < 1", when=boxes)])
    wide = Network([Layer(np.zeros((4096, 1)), np.zeros(4096)), Layer(np.zeros((1, 4096)), [0])])
    with pytest.raises(Rejected, match="the time ran out"):
        check_within(claimed(wide, specs, nodes=[LEAF] * len(boxes)), 0)
