"""A filter's answers in plain Python, from the format in contents.h and hash.h alone."""

import struct

from checker.forging import parts

WORD = 2**64
G, S = 0x9E3779B97F4A7C15, 0xD1342543DE82EF95
LANES = [int(prime**0.5 % 1 * 2**32) | 1 for prime in (2, 3, 5, 7, 11, 13, 17, 19)]


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % WORD
    x = (x ^ x >> 27) * 0x94D049BB133111EB % WORD
    return x ^ x >> 31


def hashed_has(words, probes, layout, segment_bits, attempt, h):
    bits, size = int.from_bytes(words.tobytes(), "little"), 64 * len(words)
    if layout == 1:
        g, segment = h * (mix(attempt) | 1) % WORD, 2**segment_bits
        first = g * ((size - 64) // probes // segment - 2) * segment >> 64
        cells = first, first + segment ^ (g >> 18) % segment, first + 2 * segment ^ g % segment
        residue = (g ^ g >> 32) * G % WORD >> 32
        for cell in cells:
            residue ^= bits >> cell * probes
        return residue % 2**probes == 0
    if layout == 2:
        block = h * (size // 256) >> 64
        places = [256 * block + 32 * k + (h * c % 2**32 >> 27) for k, c in enumerate(LANES)]
    else:
        places = []
        for _ in range(probes):
            places.append(h * size >> 64)
            h = (h * S + 1) % WORD
    return all(bits >> place & 1 for place in places)


def table_passes(found, key, numbers):
    run, weights, sums = int(found["table.run"][0]), found["table.weights"], []
    padded = bytes(max(run - 1, 0)) + key + bytes(8 - len(key) % 8)
    for first in range(len(padded) - run + 1) if run else ():
        product = int.from_bytes(padded[first : first + run], "little") * (G >> 64 - 8 * run | 1)
        sums.append((product << 64 - 8 * run) % WORD)
    moved = [x + origin for x, origin in zip(numbers, found["table.origins"], strict=True)]
    inputs = [struct.pack("<d", x) for x in moved] or [key]
    shifts = found["table.shifts"].tolist()
    for first in range(0, len(shifts), len(inputs)):
        cell = (first + 1) * S
        for word, shift in zip(inputs, shifts[first:], strict=False):
            cell = (cell + (int.from_bytes(word, "little") >> shift)) * G % WORD
        sums.append(cell)
    score = sum(int(weights[each * len(weights) >> 64]) - 128 for each in sums)
    return score > found["table.threshold"][0]


def answers(file, keys, numbers=None):
    """For a filter with no network and no inserted stage. `keys` are the bytes that are hashed."""
    found, result = parts(file), []
    probes = [*found["probes"].tolist(), *[0] * 6]
    for k, key in enumerate(keys):
        h = mix(int(found["seed"][0]) + len(key))
        for at in range(0, len(key), 8):
            h = mix(h ^ int.from_bytes(key[at : at + 8], "little"))
        passes = hashed_has(found["front.bits"], probes[0], *probes[2:5], h)
        if passes and len(found.get("table.weights", ())):
            passes = table_passes(found, key, () if numbers is None else numbers[k]) or hashed_has(
                found["backup.bits"], probes[1], *probes[5:8], mix((h + 1) % WORD)
            )
        result.append(bool(passes))
    return result
