"""Real keys, each with real non-members."""

import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.common import Skipped, shared
from ouroboros.arrays import Flags, Floats
from ouroboros.formats.tables.reader import read_table, read_texts
from ouroboros.formats.tables.table import Asked

# The bytes of each key, and of each non-member. A row is its doubles.
Pair = tuple[set[bytes], set[bytes]]

_WORDS = {
    "English": ("american-english-insane", "wamerican-insane"),
    "French": ("french", "wfrench"),
    "German": ("ngerman", "wngerman"),
}


def _words(language: str) -> set[bytes]:
    name, package = _WORDS[language]
    if not (path := Path("/usr/share/dict", name)).exists():
        raise Skipped(f"{path} is missing; install Debian's {package}")
    return set(path.read_bytes().splitlines())


def _against_english(language: str) -> Pair:
    keys = _words(language)
    return keys, _words("English") - keys


def _halves_of_english() -> Pair:
    words = sorted(_words("English"))
    return set(words[::2]), set(words[1::2])


def _library_packages() -> Pair:
    """The paths in Debian's pool of the packages in the sections libs and libdevel."""
    if shutil.which("apt-cache") is None:
        raise Skipped("apt-cache is missing")
    keys, others = set[bytes](), set[bytes]()
    for entry in subprocess.check_output(["apt-cache", "dumpavail"]).split(b"\n\n"):
        fields = dict(line.partition(b": ")[::2] for line in entry.splitlines())
        if b"Filename" in fields:
            is_library = fields.get(b"Section") in (b"libs", b"libdevel")
            (keys if is_library else others).add(fields[b"Filename"])
    if not keys:
        raise Skipped("apt has no lists of packages; run apt-get update")
    return keys, others - keys


def _american_networks() -> Pair:
    """The first addresses of the IPv4 ranges that IPFire's database places in the US."""
    if not (path := Path(os.environ.get("OURO_GEOIP", "/usr/share/tor/geoip"))).exists():
        raise Skipped(f"{path} is missing; set OURO_GEOIP to that file of Debian's tor-geoipdb")
    keys, others = set[bytes](), set[bytes]()
    for line in path.read_text().splitlines():
        if not line.startswith("#"):
            first, _, country = line.split(",")
            (keys if country == "US" else others).add(np.float64(first).tobytes())
    return keys, others


def _ranges_with_rows() -> Pair:
    """The paper's range queries on a Wikipedia table: those that find rows, and the rest."""
    ends = [f"page_{name}_{end}" for name in ("latest", "len") for end in ("low", "high")]
    table = read_table(shared("data/tables/wiki_cardinality.csv"), [*ends, "num_rows"])
    return _rows_where(table[:, :-1], table[:, -1] > 0)


def _slow_reads() -> Pair:
    """The last four queue lengths and latencies, before reads of over 800 µs and before others."""
    table = np.loadtxt(shared("data/tables/io_latency.csv"), delimiter=",")
    return _rows_where(table[:, 1:-1], table[:, -1] > 800)


def _rows_where(rows: Floats, are_keys: Flags) -> Pair:
    keys = {row.tobytes() for row in rows[are_keys]}
    return keys, {row.tobytes() for row in rows[~are_keys]} - keys


def _towns() -> Pair:
    """The only set whose non-members are made up: they are uniform over the towns' bounding box."""
    towns = read_table(shared("data/points/geonames_cities500.csv"), ["Lat", "Long"])
    others = np.random.default_rng(0).uniform(towns.min(axis=0), towns.max(axis=0), (2**19, 2))
    return _rows_where(np.r_[towns, others], np.arange(len(towns) + len(others)) < len(towns))


def _users_who_posted() -> Pair:
    columns = ["Id", "Reputation", "Views", "UpVotes"]
    users = read_table(shared("data/tables/stats/users.csv.gz"), columns)
    owners, _ = read_texts(shared("data/tables/stats/posts.csv.gz"), Asked(others=["OwnerUserId"]))
    posted = np.isin(users[:, 0], [float(each) for each in owners if each])
    return _rows_where(users, posted)


# For each, the kind of key.
SETS: dict[str, tuple[str, Callable[[], Pair]]] = {
    "German words, English queries": ("text", partial(_against_english, "German")),
    "French words, English queries": ("text", partial(_against_english, "French")),
    "Library packages, other packages": ("text", _library_packages),
    "Ranges with rows, empty ranges": ("rows", _ranges_with_rows),
    "Slow reads, fast reads": ("rows", _slow_reads),
    "US networks, other networks": ("rows", _american_networks),
    "Users who posted, other users": ("rows", _users_who_posted),
    "GeoNames, a sample of uniform points": ("rows", _towns),
    "Half of English, the other half": ("text", _halves_of_english),
}
