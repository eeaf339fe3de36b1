"""Import of .nnet files."""

import gzip

import pytest

from ouroboros import InputError, Range
from ouroboros.formats.networks import load_network

# relu(a + 2b + 0.5) - 2 relu(3a - b) + 1
LAYERS = "1.0,2.0,\n3.0,-1.0,\n0.5,\n0.0,\n1.0,-2.0,\n1.0,\n"
PLAIN = "// A remark\n2,2,1,2,\n2,2,1,\n0,\n-9,-9,\n9,9,\n0,0,0,\n1,1,1,\n" + LAYERS
SCALED = PLAIN.replace("0,0,0,\n1,1,1,", "1,-2,10,\n2,4,3,")


@pytest.fixture
def read(tmp_path):
    def load(text, **options):
        (tmp_path / "n.nnet").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_network(tmp_path / "n.nnet", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",\n", "\n").replace(",", ", ").rstrip(),
        PLAIN.replace("\n", "\n\n"),
        "2\n2, 2, 1\n0\n0\n0\n0\n0\n" + LAYERS,
        "2, 1, 1, 2,\n1, 2, 1,\nThis line extraneous\n-6.55e4,\n6.55e4,\n0,0,\n1,1,\n" + LAYERS,
    ],
)
def test_dialects(text, read):
    assert read(text)([[1, 2], [-20, 20]]).tolist() == [[4.5], [21.5]]


def test_gzip(tmp_path):
    (tmp_path / "N.NNet.GZ").write_bytes(gzip.compress(PLAIN.encode()))
    assert load_network(tmp_path / "N.NNet.GZ").widths == (2, 2, 1)


def test_means_and_ranges_are_applied(read):
    network = read(SCALED)
    assert network.centre.tolist() == [1, -2]
    assert network([[3, 6]]) == 4.5 * 3 + 10


@pytest.mark.parametrize("text", [PLAIN, SCALED], ids=["plain", "scaled"])
def test_a_domain_must_be_within_the_limits_of_the_file(text, read):
    inside, outside = ({"a": Range(-9, 9), "b": Range(0, high)} for high in (9, 10))
    read(text, domain=inside)
    with pytest.raises(InputError, match=r"b in \[0, 10\], but the file clamps it to \[-9, 9\]"):
        read(text, domain=outside)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected the number of layers, but the file ends"),
        (PLAIN.removesuffix("1.0,\n"), "line 14: expected a bias of layer 2, but the file ends"),
        (PLAIN + "3,\n", "line 15: the network is complete"),
        (PLAIN.replace("3.0,-1.0", "3.0"), "line 10: expected 2 number"),
        (PLAIN.replace("3.0,-1.0", "3.0,,-1.0"), "line 10: .*'' is not a number"),
        (PLAIN.replace("0.5", "0,5"), "line 11: expected 1 number"),
        (PLAIN.replace("0.5", "nan"), "line 11: nan is not a finite"),
        (PLAIN.replace("0.5", "1e39"), "line 11: 1e39 is not a finite"),
        (PLAIN.replace(",", ";"), "line 2: .*by commas"),
        (PLAIN.replace("2,2,1,2", "65,2,1,2"), "line 2: a network has 1 to 64 layers"),
        (PLAIN.replace("\n2,2,1,\n", "\n2,1e9,1,\n"), "line 3: .*limit of 4096"),
        (SCALED.replace("2,4,3", "2,0,3"), "line 8: it divides by zero"),
        (SCALED.replace("1,-2,10", "1,-2"), "line 7: expected 3 number"),
        ("1," * 2**20, "line 1: .*longer than the limit"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_errors_name_the_line(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("2,1,1,\n0,\n0\n0\n0\n0\n", 7),  # The last size twice.
        ("2,1,\n0,\n-9,-9,\n9,9,\n1,1,\n2,2,\n", 2),  # Nothing for the output.
        ("2,1,\n0,\n-9,-9,0,\n9,9,1,\n1,1,5,10,\n2,2,7,3,\n", 16),  # An input too many.
    ],
)
def test_headers_that_other_tools_write(header, expected, tmp_path):
    (tmp_path / "m.nnet").write_text(f"1,2,1,2,\n{header}1,2,\n0,\n")
    assert load_network(tmp_path / "m.nnet")([[1, 3]]).item() == expected
