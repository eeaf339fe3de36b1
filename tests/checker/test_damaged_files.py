"""Files that are not well-formed bundles: one test for each reason."""

import json

import numpy as np
import pytest
from checker.forging import claimed, edited, linear, parts, proved, replaced, sealed, split

import ouroboros
from ouroboros import Layer, Network, Reachability, SpecSet

SPECS = SpecSet({"a": [0, 1], "b": [0, 1]}, ["y"], [Reachability("y <= 100")])


@pytest.fixture(scope="module")
def file():
    hidden = Layer([[1, 2], [3, -4], [-5, 6]], [0, 1, 2], "relu")
    return proved(Network([hidden, Layer([[1, -1, 1]], [0.5])]), SPECS)


def in_header(file, old, new):
    header, data = split(file)
    return sealed(replaced(header, old, new), data)


def with_entry(file, name, **fields):
    header, data = split(file)
    entries = json.loads(header)
    entries[name] |= fields
    return sealed(json.dumps(entries, separators=(",", ":")).encode(), data)


def test_the_helpers_alone_change_nothing(checker, file):
    assert edited(file, {}) == sealed(*split(file)) == file
    checker.accepts(with_entry(file, "centre"))


def test_the_sanitized_build_reads_every_file_of_these_tests(sanitized, file):
    if sanitized is None:
        pytest.skip("OURO_SANITIZED_BUILD is not set, so no file was loaded under the sanitizers")
    assert [sanitized.status(file), sanitized.status(file[:-1])] == ["accepted", "format"]


def test_truncated_at_every_length(checker, file):
    header_end = 8 + len(split(file)[0])
    for length in range(len(file)):
        inside = "inside its header" if length < header_end else "inside its tensors"
        checker.rejects(file[:length], "format", "not a bundle" if length <= 8 else inside)


def test_any_flipped_byte(checker, file):
    header_end = 8 + len(split(file)[0])
    for at in range(len(file)):
        for mask in (0x01, 0x20, 0x80):
            damaged = file[:at] + bytes([file[at] ^ mask]) + file[at + 1 :]
            possible = {"digest"} if at >= header_end else {"digest", "format", "version"}
            assert checker.verdict(damaged).status in possible, (at, mask)


def test_a_wrong_digest(checker, file):
    checker.rejects(file.replace(b":100}", b":101}"), "digest", "does not match its SHA-256")


def test_trailing_bytes(checker, file):
    header, data = split(file)
    checker.rejects(sealed(header, data + b"\0"), "format", "goes on after its last tensor")


def test_another_kind_of_file(checker):
    checker.rejects(b"a,b\n" + b"0.5,0.25\n" * 9, "format", "not a bundle")


def test_a_header_length_that_would_wrap_around(checker, file):
    for length in (2**63, 2**64 - 8, 2**64 - 1):
        checker.rejects(length.to_bytes(8, "little") + file[8:], "format", "cut short")


@pytest.mark.parametrize(
    ("size", "words"), [(2**30 + 1, "larger than the limit"), (10**8 + 9, "larger than 100 MB")]
)
def test_an_oversized_file_or_header(tmp_path, size, words):
    path = tmp_path / "sparse.ouro"
    with path.open("wb") as stream:
        stream.write((size - 8).to_bytes(8, "little") + b"{")
        stream.truncate(size)
    with pytest.raises(ouroboros.Rejected, match=words) as caught:
        ouroboros.load(path)
    path.unlink()
    assert caught.value.reason == "limit"


def test_a_later_version_whatever_else_it_holds(checker, file):
    later = edited(file, {"version": "3", "proof.nodes": None, "novelty": "?"})
    checker.rejects(later, "version", "format version '3'")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("name", "place"),
    [("centre", "the centre"), ("layer.0.weight", "layer 0"), ("layer.1.bias", "layer 1")],
)
def test_a_weight_that_is_not_finite(checker, file, name, place, value):
    tensor = parts(file)[name]
    tensor.flat[-1] = value
    checker.rejects(edited(file, {name: tensor}), "format", f"{place} holds a NaN or an infinity")


def zeros(*shape):
    return np.zeros(shape, np.float32)


BAD_PARTS = {
    "other format": ({"format": "pt"}, "not an Ouroboros bundle"),
    "no format": ({"format": None}, "not an Ouroboros bundle"),
    "no version": ({"version": None}, "lacks 'version'"),
    "no spec": ({"spec": None}, "lacks 'spec'"),
    "unknown metadata": ({"extra": ""}, "unknown metadata 'extra'"),
    "unknown arithmetic": ({"arithmetic": "float16"}, "unknown arithmetic 'float16'"),
    "unknown activation": (
        {"graph": '[{"op":"dense","activation":"magic"}]'},
        "unknown activation 'magic'",
    ),
    "unknown operator": ({"graph": '[{"op":"fold"}]'}, "unknown operator 'fold'"),
    "a graph in format 1": ({"version": "1"}, "unknown metadata 'graph'"),
    "a format 1 name that ends its quotes": (
        {"version": "1", "graph": None, "layers": r'[{"activation":"relu\"},{\"op"}]'},
        "unknown activation",
    ),
    "no layer": ({"graph": "[]"}, "has no layer"),
    "layers not JSON": ({"graph": "relu"}, "the graph, byte 0"),
    "unlisted layer": (
        {"graph": '[{"op":"dense","activation":"relu"}]'},
        "unknown tensor 'layer.1.bias'",
    ),
    "missing weights": ({"layer.1.weight": None}, "'layer.1.weight' is missing"),
    "missing proof": ({"proof.nodes": None}, "'proof.nodes' is missing"),
    "wrong type": ({"centre": np.zeros(2)}, "'centre' must be F32"),
    "wrong rank": ({"layer.0.weight": zeros(6)}, "with 2 dimension(s)"),
    "transposed": ({"layer.0.weight": zeros(2, 3)}, "shape of layer 0 does not fit"),
    "short bias": ({"layer.0.bias": zeros(2)}, "shape of layer 0 does not fit"),
    "long centre": ({"centre": zeros(3)}, "shape of layer 0 does not fit"),
    "layers do not chain": ({"layer.1.weight": zeros(1, 4)}, "shape of layer 1 does not fit"),
    "no output": ({"layer.1.weight": zeros(0, 3), "layer.1.bias": zeros(0)}, "shape of layer 1"),
    "no input": ({"centre": zeros(0), "layer.0.weight": zeros(3, 0)}, "shape of layer 0"),
    "unnamed input": ({"centre": zeros(1), "layer.0.weight": zeros(3, 1)}, "differ in their"),
    "unnamed output": ({"layer.1.weight": zeros(2, 3), "layer.1.bias": zeros(2)}, "differ in"),
}


@pytest.mark.parametrize("fault", BAD_PARTS)
def test_a_bad_part(checker, file, fault):
    changes, words = BAD_PARTS[fault]
    checker.rejects(edited(file, changes), "format", words)


BAD_ENTRIES = {
    "shape too small": ({"shape": [3, 1]}, "does not fit its shape"),
    "shape too large": ({"shape": [3, 3]}, "does not fit its shape"),
    "size wraps around": ({"shape": [2**32, 2**32]}, "larger than the file"),
    "empty but huge": ({"shape": [0, 10**17]}, "larger than the file"),
    "negative size": ({"shape": [-3, -2]}, "expected a whole number"),
    "fractional size": ({"shape": [3.0, 2]}, "expected a whole number"),
    "size past 64 bits": ({"shape": [2**64 + 3, 2]}, "expected a whole number"),
    "nine dimensions": ({"shape": [1] * 9}, "too many dimensions"),
    "overlap": ({"data_offsets": [0, 24]}, "overlap, or leave a gap"),
    "backwards": ({"data_offsets": [32, 8]}, "overlap, or leave a gap"),
    "far outside": ({"data_offsets": [10**17, 10**17 + 24]}, "overlap, or leave a gap"),
    "one offset": ({"data_offsets": [8]}, "expected ','"),
    "extra key": ({"stride": 1}, "expected '}'"),
}


@pytest.mark.parametrize("fault", BAD_ENTRIES)
def test_a_bad_tensor_entry(checker, file, fault):
    fields, words = BAD_ENTRIES[fault]
    checker.rejects(with_entry(file, "layer.0.weight", **fields), "format", words)


NOTES = b'"notes":"{}"'
BAD_JSON = {
    "repeated key": (NOTES, NOTES + b"," + NOTES, "'notes' appears twice"),
    "repeated tensor": (b'"layer.0.bias"', b'"centre"', "'centre' appears twice"),
    "trailing comma": (NOTES, NOTES + b",", "expected '\"'"),
    "not a string": (NOTES, b'"notes":1', "expected '\"'"),
    "deep nesting": (NOTES, b'"notes":' + b"[" * 100_000, "expected '\"'"),
    "raw UTF-8": (NOTES, '"notes":"\u00b5"'.encode(), "outside printable ASCII"),
    "raw newline": (NOTES, b'"notes":"\n"', "outside printable ASCII"),
    "unknown escape": (NOTES, rb'"notes":"\x41"', "unknown escape"),
    "short escape": (NOTES, rb'"notes":"\u41"', "four hexadecimal digits"),
    "null character": (NOTES, rb'"notes":"\u0000"', "a null character"),
    "high surrogate": (NOTES, rb'"notes":"\ud800\u0041"', "half of a surrogate pair"),
    "low surrogate": (NOTES, rb'"notes":"\udc00"', "half of a surrogate pair"),
    "leading zero": (b'"shape":[2]', b'"shape":[02]', "expected a whole number"),
    "two metadata tables": (NOTES + b",", NOTES + b'},"__metadata__":{', "appears twice"),
    "keys out of order": (b'"dtype"', b'"shape"', "expected the key 'dtype'"),
    "text after the end": (b"]}}", b"]}}{}", "unexpected text after the end"),
    "no digest": (b'"sha256"', b'"sha255"', "lacks 'sha256'"),
    "long digest": (b'"sha256":"', b'"sha256":"x', "not 64 hexadecimal digits"),
}


@pytest.mark.parametrize("fault", BAD_JSON)
def test_a_bad_header(checker, file, fault):
    old, new, words = BAD_JSON[fault]
    checker.rejects(in_header(file, old, new), "format", words)


def test_a_header_that_ends_anywhere(checker, file):
    header, data = split(in_header(file, NOTES, rb'"notes":"\ud83d\ude00"'))
    for length in range(1, len(header.rstrip())):
        checker.rejects(sealed(header[:length], data), "format", "the header, byte")


def test_too_many_entries(checker, file):
    checker.rejects(edited(file, dict.fromkeys(map(str, range(8193)), "")), "limit", "8192 entries")


def test_too_wide_a_layer(checker, file):
    def widened(width):
        layer = {"layer.0.weight": zeros(width, 2), "layer.0.bias": zeros(width)}
        return edited(file, layer | {"layer.1.weight": zeros(1, width)})

    checker.accepts(widened(4096))
    checker.rejects(widened(4097), "limit", "layer 0 is more than 4096 wide")


def test_too_many_layers(checker):
    deepest = claimed(Network([*linear([[1, 1]]).layers, *[Layer([[1]], [0])] * 63]), SPECS)
    checker.accepts(deepest)
    one_more = {"layer.64.weight": zeros(1, 1), "layer.64.bias": zeros(1)}
    one_more["graph"] = json.dumps([{"op": "dense", "activation": "linear"}] * 65)
    checker.rejects(edited(deepest, one_more), "limit", "more than 64 layers")


def test_a_message_tames_a_name_from_the_file(checker, file):
    message = checker.verdict(edited(file, {"\x1b[2J\n" + "\u00b5" * 500: ""})).message
    assert message.isprintable() and message.endswith("\u00b5...'") and len(message) < 100
