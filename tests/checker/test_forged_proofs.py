"""Well-formed bundles with a right digest, whose certificate does not prove their spec."""

from decimal import Decimal

import numpy as np
import pytest
from checker.forging import claimed, edited, linear, parts, proved, reworded

from ouroboros import (
    Histogram,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    SpecSet,
)
from ouroboros.bundles.writing import BY_SIGNS, BY_TREE, LEAF, SKIPPED_LEAF
from ouroboros.graph.sparse import Product
from ouroboros.verify.signs import holds_by_signs

UNPROVED = "the bounds over the leaf do not prove the claim"
FALLS = "exceed the stated tolerance"
SHORT = "do not make up the stated share"
DIGITS = Range(0, 9, integer=True)

SAME = linear([[1]])
# relu(x) - relu(x) is 0, but bounds on it are loose until a cut at x = 0.
CANCELLING = Network([Layer([[1], [1]], [0, 0], "relu"), Layer([[1, -1]], [0])])
# 0 at every whole number, and 1 at x = 4.5.
SPIKE = Network([Layer([[2], [2], [2]], [-8, -9, -10], "relu"), Layer([[1, -2, 1]], [0])])


def over(side, *specs, outputs=("y",)):
    return SpecSet({"x": side}, outputs, specs)


def comb(cuts, first=LEAF):
    """The nodes and cuts of a tree that cuts one slice after another off the low end of x."""
    return [0, first, *[0, LEAF] * (len(cuts) - 1), LEAF], cuts


@pytest.fixture(scope="module")
def searched():
    """A proof from the verifier, which had to split."""
    file = proved(
        CANCELLING, over([-1, 2], Reachability("y <= 0.01", name="flat")), engine="inputs"
    )
    assert len(parts(file)["proof.cuts"]) > 0
    return file


def test_a_changed_weight(checker, searched):
    checker.rejects(edited(searched, {"layer.1.weight": [[1, -0.99]]}), "proof", UNPROVED)


def test_a_changed_bias(checker, searched):
    checker.rejects(
        edited(searched, {"layer.1.bias": [0.011]}), "proof", "spec 1 ('flat'): at node"
    )


def test_a_changed_centre(checker):
    file = proved(SAME, over([0, 1], Reachability("y <= 1.5")))
    checker.rejects(edited(file, {"centre": [-1]}), "proof", UNPROVED)


def test_a_changed_activation(checker):
    file = proved(Network([Layer([[1]], [0], "relu")]), over([-1, 1], Reachability("y >= 0")))
    checker.rejects(
        edited(file, {"graph": '[{"op":"dense","activation":"linear"}]'}), "proof", UNPROVED
    )


def test_a_dropped_leaf(checker, searched):
    nodes = parts(searched)["proof.nodes"]
    checker.rejects(edited(searched, {"proof.nodes": nodes[:-1]}), "proof", "tree is cut short")


def test_a_dropped_cut(checker, searched):
    cuts = parts(searched)["proof.cuts"]
    checker.rejects(edited(searched, {"proof.cuts": cuts[:-1]}), "proof", "the split has no cut")


def test_a_tree_pruned_to_its_root(checker, searched):
    checker.rejects(edited(searched, {"proof.nodes": [LEAF], "proof.cuts": []}), "proof", UNPROVED)


@pytest.mark.parametrize("part", ["proof.nodes", "proof.cuts", "proof.hints"])
def test_something_left_over(checker, searched, part):
    longer = [*parts(searched)[part], -1]
    checker.rejects(edited(searched, {part: longer}), "proof", "goes on after its last proof")


def test_a_shifted_split(checker):
    specs = over([-1, 2], Reachability("y <= 0.01"))
    checker.accepts(claimed(CANCELLING, specs, *comb([0])))
    for cut in (-0.5, 0.5):
        checker.rejects(claimed(CANCELLING, specs, *comb([cut])), "proof", UNPROVED)


@pytest.mark.parametrize("spec", [Reachability("y >= 0.25"), Monotonicity("y", increasing="x")])
def test_a_skipped_leaf(checker, spec):
    file = claimed(SAME, over([0, 1], spec), *comb([0.5], SKIPPED_LEAF))
    checker.rejects(file, "proof", "at node 2, a leaf is skipped")


@pytest.mark.parametrize("node", [1, 2**31 - 1, -(2**31), -100])
def test_a_split_of_no_input(checker, node):
    file = claimed(SAME, over([0, 1], Reachability("y <= 2")), [node, LEAF, LEAF], [0.5])
    checker.rejects(file, "proof", "the split names no input")


@pytest.mark.parametrize("cut", [np.nan, np.inf, -np.inf, 1e308, -5e-324, 1, 0.25])
def test_a_cut_outside_its_box(checker, cut):
    file = claimed(SAME, over([0, 1], Reachability("y <= 2")), *comb([0.5, cut]))
    checker.rejects(file, "proof", "at node 3, the cut is outside its box")


def test_an_integer_cut_at_a_fraction(checker):
    file = claimed(SAME, over(DIGITS, Reachability("y <= 10")), *comb([4.5]))
    checker.rejects(file, "proof", "an integer input is cut at a fraction")


def test_whole_numbers_do_not_cover_a_real_input(checker):
    file = claimed(SPIKE, over(DIGITS, Reachability("y <= 0.5")), *comb([4]))
    checker.accepts(file)
    checker.rejects(reworded(file, '"integer":true', '"integer":false'), "proof", UNPROVED)


@pytest.mark.parametrize("peak", [4, 5])
def test_an_integer_cut_covers_the_number_on_each_side(checker, peak):
    network = Network(SPIKE.layers, [peak - 4.5])
    file = claimed(network, over(DIGITS, Reachability("y <= 0.5")), *comb(range(9)))
    checker.rejects(file, "proof", f"at node {2 * peak + 2}, {UNPROVED}")


def test_each_box_needs_its_own_proof(checker):
    specs = over([0, 3], Reachability("y <= 1.5", when=[{"x": [0, 1]}, {"x": [2, 3]}]))
    checker.rejects(claimed(SAME, specs), "proof", "tree is cut short")
    checker.rejects(claimed(SAME, specs, [LEAF, LEAF]), "proof", f"at node 2, {UNPROVED}")


def test_each_spec_needs_its_own_proof(checker):
    file = claimed(SAME, over([0, 1], Reachability("y <= 2"), Reachability("y <= 0.5")))
    for methods in ([], [BY_TREE], [BY_TREE] * 3):
        checker.rejects(edited(file, {"proof.methods": methods}), "proof", "one proof for each")
    both = {"proof.methods": [BY_TREE] * 2, "proof.nodes": [LEAF] * 2}
    checker.rejects(edited(file, both), "proof", f"spec 2: at node 2, {UNPROVED}")


@pytest.mark.parametrize(
    ("spec", "method"),
    [
        (Reachability("y <= 0"), BY_SIGNS),
        (Probability("y <= 0", at_least=0.5), BY_SIGNS),
        (Monotonicity("y", increasing="x"), 255),
    ],
)
def test_a_wrong_method(checker, spec, method):
    file = claimed(SAME, over([0, 1], spec), [], method=method)
    checker.rejects(file, "proof", "does not suit this kind of spec")


# y = relu(x) and z = 2 - x.
PAIR = Network([Layer([[1], [-1]], [0, 2], "relu")])
LEFT = {"x": [-1, 0.5]}
STRONGER = {
    "bound": (Reachability("y <= 2.01"), Reachability("y <= 1.99"), UNPROVED),
    "lower bound": (Reachability("y + z >= 1.99"), Reachability("y + z >= 2.01"), UNPROVED),
    "coefficient": (Reachability("y <= 2.01"), Reachability("1.01*y <= 2.01"), UNPROVED),
    "strictness": (Reachability("y >= 0"), Reachability("y > 0"), UNPROVED),
    "box": (Reachability("y <= 1", when=LEFT), Reachability("y <= 1"), UNPROVED),
    "second claim": (Reachability("y >= 0"), Reachability(["y >= 0", "z <= 2"]), UNPROVED),
    "class": (Reachability(class_in="z", when=LEFT), Reachability(class_in="z"), UNPROVED),
    "tie": (
        Reachability(class_in="z", when=LEFT),
        Reachability(class_in="z", when={"x": [-1, 1]}),
        UNPROVED,
    ),
    "tolerance": (
        Monotonicity("z", increasing="x", tolerance=3.01),
        Monotonicity("z", increasing="x", tolerance=2.99),
        FALLS,
    ),
    "direction": (Monotonicity("y", increasing="x"), Monotonicity("y", decreasing="x"), "signs"),
    "output": (Monotonicity("y", increasing="x"), Monotonicity("z", increasing="x"), "signs"),
    "share": (
        Probability("y <= 1.25", at_least=0.7),
        Probability("y <= 1.25", at_least=0.76),
        SHORT,
    ),
    "distribution": (
        Probability("y <= 1.25", at_least=0.7),
        Probability("y <= 1.25", at_least=0.7, histograms=[Histogram({"x": [-1, 1, 2]}, [1, 1])]),
        SHORT,
    ),
}


@pytest.mark.parametrize("kind", STRONGER)
def test_a_stronger_spec(checker, kind):
    true, false, words = STRONGER[kind]
    file = proved(PAIR, over([-1, 2], true, outputs=["y", "z"]))
    checker.rejects(
        edited(file, {"spec": over([-1, 2], false, outputs=["y", "z"])}), "proof", words
    )


def test_a_wider_domain(checker):
    file = proved(SAME, over([0, 1], Reachability("y <= 1.5")))
    checker.rejects(reworded(file, "[0,1]", "[0,2]"), "proof", UNPROVED)


def either(bound, hints):
    """y = x and z = 1 - x: no single alternative holds everywhere, but their sum may prove one."""
    specs = over([0, 1], Reachability(f"y >= {bound} or z >= {bound}"), outputs=["y", "z"])
    return claimed(linear([[1], [-1]], [0, 1]), specs, hints=hints)


@pytest.mark.parametrize(
    ("hints", "words"),
    [
        ([], "lacks its hints"),
        ([1], "lacks its hints"),
        ([np.nan, 1], "a hint is not finite"),
        ([1, np.inf], "a hint is not finite"),
        ([-1, -1], "a multiplier is negative"),
        ([1, -1e-45], "a multiplier is negative"),
        ([0, 0], UNPROVED),
        ([-0.0, -0.0], UNPROVED),
        ([3e38, 1], UNPROVED),
    ],
)
def test_hostile_hints(checker, hints, words):
    checker.rejects(either(0.4, hints), "proof", words)
    checker.rejects(either(0.6, hints), "proof", words)


@pytest.mark.parametrize("scale", [1e-45, 1, 3e38])
def test_the_scale_of_the_hints_decides_nothing(checker, scale):
    checker.accepts(either(0.4999, [scale, scale]))
    checker.rejects(either(0.5001, [scale, scale]), "proof", UNPROVED)


def test_a_real_proof_needs_consent_and_cannot_be_relabelled(checker):
    # 2^24 swallows a small x.
    network = Network([Layer([[1]], [2**24]), Layer([[1]], [-(2**24)])])
    file = claimed(network, over([0.5, 0.75], Reachability("y >= 0.25")), arithmetic="real")
    assert network([[0.5]]) == 0
    checker.rejects(file, "arithmetic", "ignores rounding")
    assert checker.accepts(file, allow_real=True).arithmetic == "real"
    for consent in (False, True):
        relabelled = edited(file, {"arithmetic": "float32"})
        checker.rejects(relabelled, "proof", UNPROVED, allow_real=consent)


def test_a_box_is_covered_after_its_conversion_to_float32(checker):
    # The box holds no float32. Its one value becomes 0.100000001, or 7.45e-9 above the centre.
    network = linear([[1]], centre=[0.099999994])
    checker.accepts(claimed(network, over([0.1, 0.1], Reachability("y <= 8e-9"))))
    file = claimed(network, over([0.1, 0.1], Reachability("y <= 7e-9")))
    checker.rejects(file, "proof", UNPROVED)
    checker.accepts(edited(file, {"arithmetic": "real"}), allow_real=True)


def test_a_bound_is_compared_as_an_exact_decimal(checker):
    zero = Network([Layer([[0]], [-1], "relu")])
    checker.accepts(claimed(zero, over([0, 1], Reachability("0 <= y <= 0"))))
    checker.rejects(claimed(zero, over([0, 1], Reachability("y >= 1e-100"))), "proof", UNPROVED)


@pytest.mark.parametrize(
    ("network", "side", "place"),
    [
        (SAME, [0, 1e39], "an input"),
        (linear([[0]], centre=[-3e38]), [0, 1e38], "an input"),
        (linear([[1e30]]), [0, 1e9], "layer 0"),
        (Network([Layer([[1], [1]], [0, 0]), Layer([[3e38, -3e38]], [0])]), [0, 2], "layer 1"),
    ],
)
def test_overflow_even_outside_the_box_of_the_spec(checker, network, side, place):
    file = claimed(network, over(side, Reachability("y >= -1e99", when={"x": [0, 0]})))
    checker.rejects(file, "proof", f"overflow cannot be excluded in {place}")


def test_falls_add_up_across_leaves_and_inputs(checker):
    def file(tolerance):
        spec = Monotonicity("y", increasing="a", decreasing="b", tolerance=tolerance)
        specs = SpecSet({"a": [0, 1], "b": DIGITS, "c": [0, 1]}, ["y"], [spec])
        nodes = [2, 0, LEAF, 1, LEAF, LEAF, 1, 0, LEAF, LEAF, LEAF]
        return claimed(linear([[-1, 1, 5]]), specs, nodes, [0.5, 0.5, 4, 2, 0.25])

    assert checker.accepts(file(10.001)).proved[0] >= 10
    checker.rejects(file(9.999), "proof", FALLS)


def test_a_fall_between_two_whole_numbers(checker):
    step = Network([Layer([[4], [4]], [-17, -18], "relu"), Layer([[-1, 1]], [0])])
    specs = over(DIGITS, Monotonicity("y", increasing="x", tolerance=0.5))
    checker.rejects(claimed(step, specs, *comb([4])), "proof", FALLS)


def test_a_fall_that_only_rounding_makes(checker):
    network = Network([Layer([[1], [1]], [2**24, 0]), Layer([[1, -0.875]], [-(2**24)])])
    assert network([[0]]) - network([[1]]) > 0.8
    file = claimed(network, over([0, 1], Monotonicity("y", increasing="x", tolerance=0.8)))
    checker.accepts(edited(file, {"arithmetic": "real"}), allow_real=True)
    checker.rejects(file, "proof", FALLS)


def test_signs_follow_every_path(checker):
    def file(first, second, **directions):
        network = Network([Layer(first, [0, 0], "relu"), Layer([second], [0])])
        spec = Monotonicity("y", tolerance=0, **directions)
        return claimed(
            network, SpecSet({"a": [0, 1], "b": [0, 1]}, "y", [spec]), [], method=BY_SIGNS
        )

    first, wrong = [[1, -1], [-1, 1]], "let the output move the wrong way"
    assert checker.accepts(file(first, [1, -1], increasing="a", decreasing="b")).proved == (0,)
    checker.accepts(file(first, [1, -0.0], increasing="a"))
    checker.rejects(file(first, [1, 1e-45], increasing="a"), "proof", wrong)
    checker.rejects(file(first, [1, -1], increasing=["a", "b"]), "proof", wrong)


@pytest.mark.parametrize(
    ("curve", "second", "columns", "holds"),
    [
        (("relu",), 1, [2, 3], True),
        (("relu",), 1, [2, 2], True),
        (("relu",), -1, [2, 3], False),
        (("relu",), 1, [2, 1], False),
        (("linear",), 1, [2, 3], False),
        (("leaky-relu", [0.5]), 1, [2, 3], False),
        (("clip", [-1, 1]), 1, [2, 3], False),
        (("tanh",), 1, [2, 3], False),
    ],
)
def test_signs_pass_a_product_only_of_relus(checker, curve, second, columns, holds):
    factors = Layer([[1, 0], [0, second]], [0, 0], *curve)
    network = Network([factors, Product([], [0], columns=[columns])])
    spec = Monotonicity("y", increasing=["a", "b"], tolerance=0)
    specs = SpecSet({"a": [-1, 1], "b": [-1, 1]}, "y", [spec])
    grid = network(np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1).T).reshape(9, 9)
    assert holds == (min(np.diff(grid, axis=0).min(), np.diff(grid, axis=1).min()) >= 0)
    assert holds == holds_by_signs(network, specs, specs.specs[0])
    file = claimed(network, specs, [], method=BY_SIGNS)
    checker.accepts(file) if holds else checker.rejects(file, "proof", "the wrong way")


def test_a_share_counts_whole_numbers_exactly(checker):
    def file(at_least):
        spec = Probability("y >= 0.5", at_least=Decimal(at_least))
        return claimed(SAME, over(DIGITS, spec), *comb([0], SKIPPED_LEAF))

    checker.accepts(file("0.9"))
    checker.rejects(file("0.9000000000000000000000001"), "proof", SHORT)


def test_a_leaf_that_counts_must_be_proved(checker):
    file = claimed(SAME, over([0, 1], Probability("y >= 0.5", at_least=0.1)), *comb([0.25]))
    checker.rejects(file, "proof", UNPROVED)


@pytest.mark.parametrize("side", [[0, 1], [0.1, 0.1], [1, 1 + Decimal("1e-25")], DIGITS])
def test_nothing_proved_is_no_share(checker, side):
    specs = over(side, Probability("y >= 100", at_least=1e-100))
    checker.rejects(claimed(SAME, specs, [SKIPPED_LEAF]), "proof", SHORT)


def test_a_histogram_with_no_weight_proves_no_share(checker):
    spec = Probability("y >= 100", at_least=0.5, histograms=[Histogram({"x": [0, 1]}, [7])])
    file = reworded(claimed(SAME, over([0, 1], spec), [SKIPPED_LEAF]), "[7]", "[0]")
    assert checker.verdict(file).status in ("format", "proof")


@pytest.mark.parametrize("width", [1e-30, 1e30])
def test_a_volume_beyond_the_range_of_a_double(checker, width):
    def file(at_least):
        inputs = {f"x{k}": [0, width] for k in range(40)}
        specs = SpecSet(inputs, "y", [Probability("y <= 1", at_least=at_least)])
        return claimed(linear(np.zeros((1, 40))), specs, *comb([width / 4], SKIPPED_LEAF))

    checker.accepts(file(0.7499))
    checker.rejects(file(0.7501), "proof", SHORT)


def test_too_deep_a_tree(checker):
    def file(depth):
        return claimed(SAME, over([0, 1], Reachability("y <= 2")), *comb([0.5] * depth))

    checker.accepts(file(512))
    for depth in (513, 100_000):
        checker.rejects(file(depth), "limit", "more than 512 splits deep")


@pytest.mark.parametrize(
    "spec",
    [
        Reachability("y <= 2"),
        Monotonicity("y", increasing="x"),
        Probability("y <= 2", at_least=0.5),
    ],
)
def test_the_work_limit_grows_with_the_proof(checker, spec):
    long = claimed(SAME, over([0, 1], spec), *comb([0.5] * 500))
    checker.accepts(claimed(SAME, over([0, 1], spec)), work_limit=20_000)
    checker.rejects(long, "limit", "more than the work limit of 20000", work_limit=20_000)
    checker.accepts(long, work_limit=2**64 - 1)
